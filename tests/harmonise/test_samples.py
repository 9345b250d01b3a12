"""Countries, years, weights and conditions, against answers worked out exactly."""

import pandas as pd
import pytest

import surveytao
from surveytao import InputError
from surveytao.countries.registry import Registry

PEOPLE = """\
iso,cow,own,date,w1,w3,age,region,q
DE-E,265,1,21/04/2015,1,1,17,"Korea, North",1
DE-W,260,2,2015-12-30,1,3,40,North,2
NA,565,3,2.1.2016,2,,50,South,1
NA,565,3,20160103,6,,,South,2
TT,52,4,Jan 2016,,,70,,2
"""
DEFAULTS = {"country_column": "iso", "year": 2015}
GERMANY = {"aliases": "DE-E=Germany; DE-W=Germany"}


@pytest.fixture
def tabulate(write):
    def run(**options):
        counts = surveytao.tabulate(write("a.csv", PEOPLE), "q", "1,2", **DEFAULTS | options)
        return counts.groupby(["country", "year"])["n"].agg(list).to_dict()

    return run


def test_code_schemes_and_aliases_agree(tabulate):
    expected = tabulate()
    assert [country for country, _ in expected] == [
        "East Germany",
        "Namibia",
        "Trinidad & Tobago",
        "West Germany",
    ]
    assert tabulate(country_column="cow", country_codes="cow") == expected
    assert tabulate(country_column="own", aliases="1=GDR; 02=DE-W; 3=Namibia; 4=TTO") == expected
    with pytest.raises(InputError, match="4 unknown country labels"):
        tabulate(country_column="own")


def test_an_alias_of_a_unit_holds_for_all_its_spellings(tabulate):
    assert tabulate(aliases="East Germany=Germany; West Germany=DE") == tabulate(**GERMANY)
    registry = Registry({"West Germany": "Germany"})
    assert {c.iso3 for c in registry.resolve(["DE-W", "Germany (West)", "DE"], "")} == {"DEU"}


def test_years_from_dates_and_a_table(tabulate):
    assert [y for _, y in tabulate(year=None, year_column="date")] == [2015, 2016, 2016, 2015]
    assert [y for _, y in tabulate(years="Namibia=2014; Peru=2000")] == [2015, 2014, 2015, 2015]
    split = tabulate(years="DE-E=1991; Germany=1990", **GERMANY)
    assert (split["Germany", 1990], split["Germany", 1991]) == ([0, 1], [1, 0])
    with pytest.raises(InputError, match="Did you mean 'Namibia'"):
        tabulate(years="Nambia=2014")
    with pytest.raises(InputError, match="years has no entry for DE-E, DE-W, TT"):
        tabulate(year=None, years="NA=2014")


def test_the_last_override_wins_and_weights_average_one(tabulate):
    overrides = "1 if w1 is empty; w3 if iso contains DE-; 9 if country = DE-W and age >= 18"
    counts = tabulate(weight="w1", weight_overrides=overrides, **GERMANY)
    assert list(counts.values()) == [pytest.approx(n) for n in ([0.2, 1.8], [0.5, 1.5], [0, 1])]
    with pytest.raises(InputError, match="row 4: w3 is empty"):
        tabulate(weight_overrides="w3 if country = Namibia")


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("Trinidad and Tobago", 4),
        ("country = Trinidad and Tobago and age > 18", 4),
        ("Namibia, TT", 2),
        ("country != Namibia", 2),
        ("age < 18; age is empty", 3),
        ("own = 1..2, 4", 2),
        ("region = Korea, North", 4),
        ("region = north, SOUTH", 2),
        ("region is present AND year = 2015", 1),
    ],
)
def test_exclusions(tabulate, exclude, left):
    assert sum(map(sum, tabulate(exclude=exclude).values())) == left


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        ("Peru", "true of nobody"),
        ("iso is empty", "true of nobody"),
        ("Namibia, Trinidda", "unknown country"),
        ("region = North, Suoth", "neither a code nor a label"),
        ("region > 3", "must be a number"),
        ("year = last", "with numbers"),
    ],
)
def test_an_exclusion_that_would_miss_its_mark_is_refused(tabulate, exclude, message):
    with pytest.raises(InputError, match=message):
        tabulate(exclude=exclude)


def test_the_excluded_need_no_country_or_weight(tabulate):
    counts = tabulate(country_column="own", aliases="3=Peru", weight="w1", exclude="own != 3")
    assert counts == {("Peru", 2015): [0.5, 1.5]}


def test_respondents_carry_harmonised_demographics(study):
    study.write("a.csv", PEOPLE)
    study.write("b.csv", "years,trust\n33,yes\n999,no\n")
    surveys = [
        {"survey": "a", "path": "a.csv", **DEFAULTS, "exclude": "TT"},
        {"survey": "b", "path": "b.csv", "country": "Peru", "year": 2000},
    ]
    items = [
        {"survey": "a", "item": "vote", "variable": "q", "values": "2,1"},
        {"survey": "b", "item": "trust", "variable": "trust", "values": "no,yes"},
    ]
    demographics = [
        {
            "survey": "a",
            "demographic": "cohort",
            "variable": "age",
            "levels": "15..44=young; 45..60=old",
        },
        {"survey": "a", "demographic": "region", "variable": "REGION", "levels": "labels"},
        {"survey": "a", "demographic": "age", "variable": "age"},
        {"survey": "b", "demographic": "Age", "variable": "years", "nonresponse": 999},
    ]
    study.set(surveys, items, demographics).run()
    table = pd.read_parquet("results/respondents.parquet")
    columns = ["survey", "row", "iso3", "cohort", "region", "age", "trust", "vote"]
    assert table[columns].astype(object).fillna("").to_numpy().tolist() == [
        ["a", 2, "DDR", "young", "Korea, North", 17, "", 2],
        ["a", 3, "XWG", "young", "North", 40, "", 1],
        ["a", 4, "NAM", "old", "South", 50, "", 2],
        ["a", 5, "NAM", "", "South", "", "", 1],
        ["b", 2, "PER", "", "", 33, 2, ""],
        ["b", 3, "PER", "", "", "", 1, ""],
    ]
    demographics[0]["levels"] = "18..60=adult"
    with pytest.raises(InputError, match="first in row 2: nothing accounts for code 17 x 1"):
        study.set(surveys, items, demographics).run()


def test_a_constant_weight_must_suit_the_scale_of_the_rest(write):
    def counts(override):
        path = write("a.csv", "w,q\n20000,1\n40000,1\n,2\n")
        return surveytao.tabulate(
            path, "q", "1,2", country="Peru", year=2000, weight="w", weight_overrides=override
        )["n"].tolist()

    assert counts("mean if w is empty") == pytest.approx([2, 1])
    for override, message in ("1", "average 30000"), ("-1", "cannot be -1"):
        with pytest.raises(InputError, match=message):
            counts(f"{override} if w is empty")


def test_a_files_own_year_is_named_in_brackets(write):
    def counts(**options):
        path = write("a.csv", "year,q\n2004,1\n2010,1\n2011,2\n2011,2\n")
        return surveytao.tabulate(path, "q", "1-2", country="Peru", **options)["n"].tolist()

    assert counts(year=2010, when="[year] = 2011") == [0, 2]
    assert counts(year_column="year", year_rule="mean", exclude="[year] = 2004") == [1, 2]
    for when, message in ("year = 2011", r"Write `\[year\]`"), ("[year] = 2012", "true of nobody"):
        with pytest.raises(InputError, match=message):
            counts(year=2010, when=when)


def test_a_band_is_a_code_in_text_and_a_range_among_numbers(write):
    path = write("a.csv", "band,q\n18-24,1\n25-34,2\n25-34,97\n")

    def counts(variable, values, nonresponse=""):
        return surveytao.tabulate(
            path, variable, values, nonresponse=nonresponse, country="Peru", year=2000
        )["n"].tolist()

    assert (counts("band", "18-24,25-34"), counts("q", "1-2", "95-99")) == ([1, 2], [1, 1])
    with pytest.raises(InputError, match="two dots"):
        counts("q", "1,2-3", "other")


def test_states_beside_declared_states_do_not_become_countries(write):
    path = write("a.csv", "state,q\nTX,1\nNY,2\nCA,1\n")
    with pytest.raises(InputError, match="1 unknown country label:\n  'CA'"):
        surveytao.tabulate(path, "q", "1,2", country_column="state", year=2000, units=["TX", "NY"])
