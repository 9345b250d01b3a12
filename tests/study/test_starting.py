import os
import subprocess

import pandas as pd
import pyreadstat
import pytest

import surveytao
from surveytao import InputError

SETUP = "DATA LIST / q1 1 year 2-5.\nVARIABLE LABELS q1 'Trust in the news'."


def sheet(study):
    return pd.read_csv(study / "config/surveys.csv", dtype=str, index_col="survey").fillna("")


def save(path, **labels):
    path.parent.mkdir(exist_ok=True)
    table = pd.DataFrame(dict.fromkeys(labels, (1.0, 2.0)))
    pyreadstat.write_sav(table, path, column_labels=list(labels.values()))


def test_the_draft_fills_in_only_what_is_beyond_doubt(write, tmp_path):
    save(tmp_path / "data/sure.sav", v1="País", v2="Year of interview", v3="Weight", wt2="Other")
    save(tmp_path / "data/unsure.sav", country="Country of birth", dweight="Design", pweight="Size")
    write("data/PollData.dat", "12001\n22001\n")
    write("data/PollSetup.sps", SETUP)
    write("data/login.sav", "<html>")
    study = surveytao.init(tmp_path, data=tmp_path / "data")
    rows, design = sheet(tmp_path), ["country_column", "year_column", "weight"]
    assert rows.loc["sure", ["path", *design]].tolist() == ["data/sure.sav", "v1", "v2", "v3"]
    assert rows.loc["unsure", design].tolist() == ["", "", ""]
    assert rows.loc["PollData", ["setup", "year_column"]].tolist() == ["data/PollSetup.sps", "year"]
    assert "Choose the weight: dweight, pweight" in study.notes["unsure"]
    assert "web page" in study.notes["login"] and "sure" not in study.notes
    assert study.to_dict()["files"] == [
        f"config/{n}" for n in ("config.yaml", "items.csv", "surveys.csv")
    ]
    # The rows are not complete yet, and can be searched.
    assert surveytao.search("news", directory=tmp_path)["variable"].tolist() == ["q1"]
    assert surveytao.search("news", [tmp_path / "data"])["variable"].tolist() == ["q1"]


def test_real_files_get_the_variables_that_their_codebooks_name(shared, tmp_path):
    surveytao.init(tmp_path, data=list((shared / "data/surveys").glob("*.dta")))
    rows = sheet(tmp_path)[["country_column", "year_column", "weight"]]
    assert rows.loc["wvs1"].tolist() == ["V2", "V237", "V236"]
    assert rows.loc["lapop2019_ecuador"].tolist() == ["pais", "fecha", "wt"]


def test_raw_files_stay_out_of_git_wherever_they_lie(write, tmp_path):
    write(".gitignore", "*.log")
    files = [write(name, "q1\n1\n") for name in ("raw [2020]/a.csv", "b.tsv")]
    surveytao.init(tmp_path, data=files)
    for name in "results/respondents.parquet", "raw [2020]/notes.md", "run.log":
        write(name, "")
    command = "git init -q && git ls-files --others --exclude-standard"
    found = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    kept = [name for name in found.stdout.splitlines() if not name.startswith("config/")]
    assert kept == [".gitignore", "raw [2020]/notes.md"]


def test_a_folder_without_surveys_starts_nothing(tmp_path):
    with pytest.raises(InputError, match="There is no survey file in"):
        surveytao.init(tmp_path / "study", data=tmp_path)
    assert not (tmp_path / "study").exists()
    with pytest.raises(InputError, match="is a file"):
        surveytao.init(__file__)


@pytest.fixture
def study(write, tmp_path):
    write("data/poll.csv", "country,year,q1,q2\n" + "Peru,2001,1,2\nPeru,2001,2,1\n" * 40)
    surveytao.init(tmp_path, data=tmp_path / "data")
    return tmp_path


def test_searches_can_be_added_to_the_items_sheet_with_their_headers(study, cli):
    assert "surveytao search" in surveytao.check(study)["message"][0]
    with (study / "config/items.csv").open("a") as stream:
        for name in "q1", "q2":
            stream.write(cli("search", name, "--directory", study).stdout)
    assert surveytao.check(study).query("level == 'error'").empty


def test_a_workbook_stands_in_for_an_absent_sheet_and_is_not_silently_passed_over(study):
    row = {"survey": "poll", "item": "trust", "variable": "q1", "values": "1..2"}
    pd.DataFrame([row]).to_excel(study / "config/items.xlsx", index=False)
    os.utime(study / "config/items.csv", (0, 0))
    assert surveytao.check(study)["message"].str.contains("items.xlsx is newer").any()
    (study / "config/items.csv").unlink()
    assert surveytao.check(study)["level"].tolist() == ["note"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, ["."]) for name in ("init", "run", "check", "search", "import_dcpotools")),
        *((name, ["a", "b"]) for name in ("compare_coders", "compare_marginals")),
        ("tabulate", ["a", "q1", "1,2"]),
    ],
)
def test_an_unknown_keyword_is_bad_input(name, arguments):
    with pytest.raises(InputError, match="colour: there is no such setting"):
        getattr(surveytao, name)(*arguments, colour=1)


@pytest.mark.parametrize("name", ["run", "check"])
def test_cores_must_be_a_count(name):
    with pytest.raises(InputError, match="cores: it should be a whole number"):
        getattr(surveytao, name)(cores=0)


def test_check_names_the_missing_tables_of_later_stages(study):
    with (study / "config/config.yaml").open("a") as stream:
        stream.write(
            "network: {n: {edges: ties.csv}}\ncorrelation: {c: {data: gdp.csv, indicators: x}}"
        )
    found = surveytao.check(study).set_index("check")["message"]
    assert found["network.n"] == "There is no file ties.csv."
    assert found["correlation.c"] == "There is no file gdp.csv."
