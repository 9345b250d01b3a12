"""Real files against counts made in R with haven, through the command and through a study."""

import io

import pandas as pd
import pytest

import surveytao
from surveytao.countries.registry import Registry

US = {"country": "United States"}
NES = [
    ("rentcontrol4", "V480010", "4:1", "other"),
    ("pricecontrol5", "V480011", "5:1", "other"),
    ("truman2", "V480018", "2,1", "other"),
]
NHANES = (
    US | {"year": 2015, "weight": "WTINT2YR"},
    [("educ5", "DMDEDUC2", "1:5", "7,9"), ("citizen2", "DMDCITZN", "2,1", "7,9")],
)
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
    "arabbarometer1.sav": (
        {
            "country_column": "country",
            "year": 2006,
            "years": "Morocco=2007; Yemen=2007",
            "exclude": "Kuwait",
        },
        [
            ("church_21", "q2324", "4:1", "other"),
            ("strong_38", "q2452", "1:4", "95..99"),
            ("evdemoc_4", "q2451", "4:1", "other"),
        ],
    ),
    "NES1948.POR": (US | {"year": 1948}, NES),
    "NES1948.DAT": (US | {"year": 1948, "setup": "NES1948.SPS"}, NES),
    "NES1948.DAT-SAS": (US | {"year": 1948, "setup": "NES1948.SAS"}, NES),
    "DEMO_I.XPT": NHANES,
    "demo_i.sas7bdat": NHANES,
    "2011_2013_MaleData.dat.gz": (
        US
        | {
            "year_column": "INTVWYEAR",
            "weight": "WGT2011_2013",
            "setup": "2011_2013_MaleSetup.dct",
        },
        [
            ("samesex5", "SAMESEX", "4,3,5,2,1", "8,9"),
            ("gayadopt5", "GAYADOPT", "4,3,5,2,1", "8,9"),
        ],
    ),
}
KEY = ["country", "year", "item", "r"]


def located(shared, name):
    """The survey's file and layout."""
    folder, layout = shared / "data/surveys", dict(SURVEYS[name][0])
    if "setup" in layout:
        layout["setup"] = folder / layout["setup"]
    return folder / name.removesuffix("-SAS"), layout


def assert_expected(counts, shared, name):
    stem = name.split(".")[0].removesuffix("Data").replace("demo_i", "DEMO_I")
    expected = pd.read_csv(shared / "data/surveys/expected" / f"{stem}.csv")
    expected["country"] = [c.name for c in Registry().resolve(expected["country"], name)]
    for column in "n", "n_unweighted":
        if column in counts:
            pd.testing.assert_series_equal(
                counts[counts["n"] > 0].set_index(KEY)[column].sort_index(),
                expected.set_index(KEY)[column].sort_index(),
                rtol=1e-9,
                check_dtype=False,
            )


@pytest.mark.parametrize("name", SURVEYS)
def test_tabulate(cli, shared, name):
    (path, layout), questions = located(shared, name), SURVEYS[name][1]
    options = [f"--{key.replace('_', '-')}={value}" for key, value in layout.items()]
    tables = []
    for item, variable, values, nonresponse in questions:
        result = cli(
            "tabulate",
            path,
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
        {"survey": name, "path": path, **layout, "keep_repeats": "year = 1948, 2015"}
        for name in SURVEYS
        for path, layout in [located(shared, name)]
    ]
    items = [
        (name, *question) for name, (_, questions) in SURVEYS.items() for question in questions
    ]
    write("config/config.yaml", "")
    write("config/surveys.csv", pd.DataFrame(surveys, dtype=object).to_csv(index=False))
    write(
        "config/items.csv",
        pd.DataFrame(items, columns=["survey", "item", "variable", "values", "nonresponse"]).to_csv(
            index=False
        ),
    )
    surveytao.run(tmp_path, "harmonise")

    counts, audit = (
        pd.read_csv(tmp_path / f"results/harmonised/{name}.csv") for name in ("counts", "audit")
    )
    for name in SURVEYS:
        assert_expected(counts[counts["survey"] == name], shared, name)
    assert (
        audit["respondents"] == audit[["used", "nonresponse", "not_asked", "excluded"]].sum(axis=1)
    ).all()
    assert audit.query("item == 'trust2'")["respondents"].sum() == 13_586
    ingested = pd.read_parquet(tmp_path / "results/ingested/ESS9GB.sav.parquet")
    assert (len(ingested), ingested.attrs["labels"]["freehms"]["1"]) == (2_204, "Agree strongly")
    people = pd.read_parquet(tmp_path / "results/respondents.parquet").query("survey == 'wvs1.dta'")
    n = people.groupby(["country", "year", "just10"])["weight"].sum()
    assert n.to_numpy() == pytest.approx(counts.query("item == 'just10' and n > 0")["n"])


def test_a_wrong_encoding_says_so(shared):
    with pytest.raises(surveytao.InputError, match=r"wvs1\.dta.*encoding: try utf-8"):
        surveytao.tabulate(
            shared / "data/surveys/wvs1.dta", "v27", "2,1", country="Japan", year=1981
        )


def test_an_undeclared_code_is_named_with_its_label_and_count(shared):
    with pytest.raises(surveytao.InputError, match=r"code 9 \(.*Refused.*\) x \d+"):
        surveytao.tabulate(
            shared / "data/surveys/pew_march2016.sav", "q1", "2,1", country="US", year=2016
        )


def test_years_come_from_dates_and_expose_a_wave_year(shared, study):
    folder = shared / "data/surveys"
    for name, variable, options, year in [
        ("afrobarometer6_tunisia.sav", "q30", {"year_column": "DATEINTR"}, 2015),
        ("pew_march2016.sav", "q1", {"year_column": "int_date", "date_format": "YYMMDD"}, 2016),
    ]:
        counts = surveytao.tabulate(
            folder / name, variable, "1,2", nonresponse="other", **US, **options
        )
        assert set(counts["year"]) == {year}
    lapop = {"path": folder / "lapop2019_ecuador.dta", "country": "Ecuador", "year_column": "wave"}
    item = {"item": "marry10", "variable": "d6", "values": "1..10"}
    found = study.set([{"survey": "a", **lapop}], [{"survey": "a", **item}]).check()
    (message,) = found.query("check == 'fieldwork'")["message"]
    assert "100% of the interviews took place in 2019, not 2018" in message


def test_the_published_gay_rights_counts_repeat_samples_and_spellings(shared, study):
    row = {
        "survey": "gm",
        "format": "counts",
        "path": shared / "data/opinion/gayrights_dcpo_input_raw.csv",
    }
    found = study.set([row]).check()
    repeats = found.query("check == 'repeat'")[["level", "country", "year"]].to_numpy().tolist()
    assert repeats == [
        ["error", "Australia", 1991],
        ["error", "Macao SAR China", 2020],
        ["warning", "United Kingdom", 1989],
    ]
    assert "Bosnia & Herzegovina" in set(found.query("check == 'spellings'")["country"])
    partly = found[found["message"].str.contains("only some responses")]
    assert (partly["survey"].str.contains("wvs7").sum(), len(partly)) == (14, 16)
