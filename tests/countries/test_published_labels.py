"""Every country label in other people's tables and survey files."""

import re

import pandas as pd
import pyreadstat
import pytest

from surveytao.countries.registry import Registry

COUNTRY_COLUMN = re.compile(r"country|iso3(_\d)?|iso_code|exporter|importer", re.IGNORECASE)
WVS_REGIONS = {"Andalusia", "Basque Country", "Galicia", "Moscow", "Tambov", "Valencia"}


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def ids(labels, codes=None):
    return [country.iso3 for country in Registry().resolve(labels, "file", codes)]


@pytest.mark.parametrize("folder", ["opinion", "inequality", "networks", "surveys/expected"])
def test_tables(shared, folder):
    seen = set()
    for path in (shared / "data" / folder).glob("*.csv*"):
        for _, column in read(path, usecols=COUNTRY_COLUMN.fullmatch).items():
            labels = set(column) - {"", "Bosnia and Hercegovina"}  # spelt two ways
            if path.name.endswith("_counts.csv"):  # a few surveys' own codes were left in these
                labels = {label for label in labels if not label.isdecimal()}
            assert len(set(ids(labels))) == len(labels), path
            seen |= labels
    assert len(seen) > 10


def test_cow_codes_agree_with_the_state_system_list(shared):
    states = read(shared / "data/networks/country_nodes.csv")
    assert ids(states["ccode"]) == ids(states["cow_abbrev"], "cow")
    states = states.assign(by_code=ids(states["ccode"]), by_name=ids(states["name"]))
    assert list(states.query("by_code != by_name")["ccode"]) == ["345"]
    # That table files West Germany and North Yemen under their successors, and gives two no id.
    assert list(states.query("by_code != iso3")["ccode"]) == ["260", "511", "678", "817"]


def test_claassens_codes_and_names_agree(shared):
    table = read(shared / "data/opinion/claassen_supdem_marginals.csv")
    assert ids(table["Country"]) == ids(table["COWCode"]) == ids(table["CAbb"], "cow")


def test_the_catalogues_countries(shared):
    table = read(shared / "data/opinion/surveys_data.csv")
    labels = {name for name in table["country_var"] if name[0].isupper()}
    labels |= set(re.findall(r'=\s*"([^"]*)"', " ".join(table["cc_match"])))
    for cell in table["cc_dict"]:
        labels |= set(re.findall(r'"([^"]*)"', cell.partition("dest")[2]))
    assert len(ids(labels)) > 100


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("arabbarometer1.sav", "country"),
        ("ESS9GB.sav", "cntry"),
        ("lapop2019_ecuador.dta", "pais"),
        ("wvs1.dta", "V2"),
    ],
)
def test_value_labels(shared, name, variable):
    reader = pyreadstat.read_sav if name.endswith("sav") else pyreadstat.read_dta
    _, about = reader(shared / "data/surveys" / name, metadataonly=True, encoding="latin1")
    labels = {
        code: label
        for code, label in about.variable_value_labels[variable].items()
        if label not in WVS_REGIONS and not str(code).startswith("-")
    }
    assert all(ids(labels.values()))
    if variable in ("cntry", "V2"):  # their values are ISO codes, with a few of WVS's own
        coded = {label: Registry().find(str(code), "iso") for code, label in labels.items()}
        assert all(unit in (None, Registry().find(label)) for label, unit in coded.items())
