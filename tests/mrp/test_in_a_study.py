"""Entries under `mrp`, before any sampling. tests/study runs the default study's chain."""

import pandas as pd
import pytest

import surveytao
from surveytao.mrp.adjusting import adjusted_counts

PEOPLE = "q,sex,nation,when\n" + "".join(
    f"{q},{sex},{place}\n" for q in "123" for sex in "12" for place in ("Peru,2000", "Chile,2004")
)
CENSUS = "country,sex,n\nPE,f,1\nPE,m,1\nCHL,f,2\nCHL,m,1\nKenya,f,3\nKenya,m,3"
ENTRY = "formula: ~ sex + (1 | country), census: census.csv"


@pytest.fixture
def check(write, tmp_path):
    def check(entry=ENTRY, marked="mend", census=CENSUS):
        write("a.csv", PEOPLE)
        write("census.csv", census)
        write("config/config.yaml", f"mrp:\n  mend: {{{entry}}}")
        write(
            "config/surveys.csv",
            f"survey,path,country_column,year_column,mrp\na,a.csv,nation,when,{marked}",
        )
        write("config/items.csv", "survey,item,variable,values\na,trust / 4,q,1..4")
        write("config/demographics.csv", "survey,demographic,variable,levels\na,sex,sex,1=m; 2=f")
        findings = surveytao.check(tmp_path, cores=1)
        return findings[findings["check"].str.startswith("mrp")]

    return check


def test_a_census_may_name_countries_in_any_way(check):
    findings = check()
    assert set(findings["level"]) == {"note"}
    assert not findings["message"].str.contains("Kenya").any()
    own = check("formula: '`trust / 4` ~ sex + (1 | country)', census: census.csv, by: country", "")
    assert own["message"].str.contains("No respondent has country 'Kenya'").any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"marked": "mends"}, "row 2: .* no entry 'mends' under mrp. Did you mean 'mend'"),
        ({"marked": ""}, "give the formula an outcome, or name this entry"),
        ({"entry": ENTRY.replace("~", "y ~")}, "start its formula with ~"),
        ({"entry": ENTRY + ", by: sex"}, "by needs a formula with an outcome"),
        ({"entry": ENTRY.replace(" + (1 | country)", "")}, "differ in country, so the formula"),
        ({"census": CENSUS.replace("CHL", "Japan")}, "the census has no country 'Chile'"),
        ({"census": "country,sex,n\nPE,f,1\nPE,m,1"}, "Chile 2004 cannot be adjusted"),
    ],
)
def test_check_names_the_fault(check, changes, message):
    assert check(**changes).query("level == 'error'")["message"].str.contains(message).any()


def test_adjusted_counts_keep_the_rate_of_nonresponse():
    question = {"source": "a", "item": "q", "country": "Peru", "year": 2000, "r": [1, 2]}
    old = {"n": [20.0, 80], "n_effective": 90.0, "n_nonresponse": 10.0, "n_not_asked": 0.0}
    counts = pd.DataFrame(question | old)
    new = counts[["country", "year", "r"]].assign(n=[25.0, 15], n_effective=40.0)
    expected = counts.assign(n=new["n"], n_effective=40.0, n_nonresponse=4.0)
    pd.testing.assert_frame_equal(adjusted_counts(counts, "a", "q", new), expected)
