"""Real files against counts made in R with haven, through the command and through a study."""

import io

import pandas as pd
import pytest

import surveytao

SURVEYS = {
    "ESS9GB.sav": (
        {
            "country_column": "cntry",
            "year_column": "inwyys",
            "year_rule": "mean",
            "weight": "dweight",
        },
        [
            ("free5", "freehms", "5:1", ""),
            ("adopt5", "hmsacld", "5:1", ""),
            ("ashamed5", "hmsfmlsh", "1:5", ""),
        ],
    ),
    "wvs1.dta": (
        {"country_column": "V2", "year_column": "V237", "weight": "V236", "encoding": "latin-1"},
        [
            ("just10", "v197", "1:10", "-5:-1"),
            ("trust2", "v27", "2,1", "other"),
            ("happy4", "v10", "4:1", "other"),
        ],
    ),
    "pew_march2016.sav": (
        {"country": "United States", "year": 2016, "weight": "weight"},
        [("marry4a", "q76", "4,3,2,1", "9"), ("approve_obama2", "q1", "2,1", "9")],
    ),
    "lapop2019_ecuador.dta": (
        {"country": "Ecuador", "year": 2019, "weight": "wt"},
        [("run10", "d5", "1:10", ""), ("marry10", "d6", "1:10", "")],
    ),
    "afrobarometer6_tunisia.sav": (
        {"country": "Tunisia", "year": 2015, "weight": "withinwt"},
        [
            ("threestate_11", "q30", "2,1,3", "other"),
            ("strong_34", "q28c", "5:1", "other"),
            ("neigh5", "q89c", "1:5", "other"),
        ],
    ),
}
KEY = ["country", "year", "item", "r"]


def assert_expected(counts, shared, name):
    expected = pd.read_csv(shared / "data/surveys/expected" / f"{name.split('.')[0]}.csv")
    ours = counts[counts["n"] > 0].set_index(KEY)["n"].sort_index()
    pd.testing.assert_series_equal(
        ours, expected.set_index(KEY)["n"].sort_index(), rtol=1e-9, check_dtype=False
    )


@pytest.mark.parametrize("name", SURVEYS)
def test_tabulate(cli, shared, name):
    layout, questions = SURVEYS[name]
    options = [f"--{key.replace('_', '-')}={value}" for key, value in layout.items()]
    tables = []
    for item, variable, values, nonresponse in questions:
        result = cli(
            "tabulate",
            shared / "data/surveys" / name,
            "--item",
            item,
            "--variable",
            variable,
            "--values",
            values,
            "--nonresponse",
            nonresponse,
            *options,
        )
        assert result.exit_code == 0, result.stderr
        tables.append(pd.read_csv(io.StringIO(result.stdout)))
    assert list(tables[0]) == [*KEY, "n"]
    assert_expected(pd.concat(tables), shared, name)


def test_pipeline(shared, write, tmp_path):
    surveys = [
        {"survey": name, "path": shared / "data/surveys" / name, **layout}
        for name, (layout, _) in SURVEYS.items()
    ]
    items = [
        (name, *question) for name, (_, questions) in SURVEYS.items() for question in questions
    ]
    write("config/config.yaml", "")
    write("config/surveys.csv", pd.DataFrame(surveys).to_csv(index=False))
    write(
        "config/items.csv",
        pd.DataFrame(items, columns=["survey", "item", "variable", "values", "nonresponse"]).to_csv(
            index=False
        ),
    )
    surveytao.run(tmp_path)

    counts, audit = (
        pd.read_csv(tmp_path / f"results/harmonised/{name}.csv") for name in ("counts", "audit")
    )
    for name in SURVEYS:
        assert_expected(counts[counts["survey"] == name], shared, name)
    assert (
        audit["respondents"] == audit[["used", "nonresponse", "not_asked", "excluded"]].sum(axis=1)
    ).all()
    assert audit.query("item == 'trust2'")["respondents"].sum() == 13_586
    assert len(pd.read_parquet(tmp_path / "results/ingested/ESS9GB.sav.parquet")) == 2_204


def test_a_wrong_encoding_says_so(shared):
    with pytest.raises(surveytao.InputError, match=r"wvs1\.dta.*encoding, such as latin1"):
        surveytao.tabulate(
            shared / "data/surveys/wvs1.dta", "v27", "2,1", country="Japan", year=1981
        )


def test_an_undeclared_code_is_named_with_its_label_and_count(shared):
    with pytest.raises(surveytao.InputError, match=r"code 9 \(.*Refused.*\) x \d+"):
        surveytao.tabulate(
            shared / "data/surveys/pew_march2016.sav", "q1", "2,1", country="US", year=2016
        )
