import pandas as pd
import pytest

from surveytao import InputError
from surveytao.countries.registry import Country, Registry


@pytest.mark.parametrize(
    ("label", "iso3"),
    [
        ("NA", "NAM"),
        ("N. Ireland", "XNI"),
        ("cote d'ivoire", "CIV"),
        ("Estados Unidos", "USA"),
        ("Россия", "RUS"),
        ("Saint Lucia", "LCA"),
        ("Kosovo", "XKX"),
        ("Niger", "NER"),
        ("Czechoslovakia", "CSK"),
    ],
)
def test_aliases(label, iso3):
    assert Registry().find(label).iso3 == iso3


@pytest.mark.parametrize("label", ["New Mexico", "10", "Congo", "", "?"])
def test_nothing_is_guessed(label):
    assert Registry().find(label) is None


def test_all_unknown_labels_are_named_with_suggestions():
    with pytest.raises(
        InputError, match=r"(?s)2 unknown.*'Grmany'\. Did you mean 'Germany'.*Atlantis"
    ):
        Registry().resolve(["Grmany", "Peru", "Atlantis"], "file")


def test_a_studys_own_labels_come_first():
    registry = Registry({"GA": "Georgia", "10": "Peru"}, ["Georgia"])
    assert registry.resolve(["ga", "10"], "file") == [
        Country("Georgia", ""),
        Country("Peru", "PER"),
    ]


@pytest.mark.parametrize("name", ["all_data_demsupport.csv", "gayrights_dcpo_input_raw.csv"])
def test_every_published_label_resolves(shared, name):
    labels = pd.read_csv(shared / "data/opinion" / name)["country"].unique()
    countries = Registry().resolve(labels, name)
    assert len(set(countries)) == len(set(labels) - {"Bosnia and Hercegovina"})


def test_a_missing_code_is_not_the_country_with_the_same_digits():
    assert Registry({"1": "Albania"}).find("-1") is None
