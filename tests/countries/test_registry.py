import pytest

from surveytao import InputError
from surveytao.countries import names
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
        ("Sud Sudan", "SSD"),
        ("Çin", "CHN"),
        ("İRLANDA", "IRL"),
        ("Federación de Rusia", "RUS"),
        ("대한민국", "KOR"),
        ("the US", "USA"),
        ("U.S.A.", "USA"),
        ("D-E", "DDR"),
        ("DE-W Germany West", "XWG"),
        ("DE-W - Germany - West", "XWG"),
        ("Germany (East) (DE-E)", "DDR"),
        ("GB-GBN Great Britain", "GBR"),
        ("NIRL- Northern Ireland", "XNI"),
        ("CY-TCC - Cyprus TCC", "XNC"),
        ("CY - Cyprus (Republic)", "CYP"),
        ("MK - Makedonia/FYROM", "MKD"),
        ("AT - Austria", "AUT"),
        ("AU-Australia", "AUS"),
        ("Austria - A", "AUT"),
        ("CG Congo", "COG"),
        ("36. AU-Australia", "AUS"),
        ("27601. DE-W-Germany-West", "XWG"),
        ("4. Jordan", "JOR"),
        ("840 United States", "USA"),
        ("[%214%] Rep. Dominicana", "DOM"),
        ("Burma/Myanmar", "MMR"),
        ("Egypt, Arab Rep.", "EGY"),
        ("Congo, Dem. Rep.", "COD"),
        ("Congo, Rep.", "COG"),
        ("Korea, Dem. People's Rep.", "PRK"),
        ("Bahamas, The", "BHS"),
        ("Palest. ter.", "PSE"),
    ],
)
def test_aliases(label, iso3):
    assert Registry().find(label).iso3 == iso3


@pytest.mark.parametrize(
    "label",
    [
        *(
            "New Mexico",
            "New Jersey",
            "10",
            "840",
            "Congo",
            "",
            "?",
            "The",
            "N/A",
            "n.a.",
            "TAI",
            "A",
        ),
        *("China (urban)", "Urban China", "Sud Soudan", "N. Norway", "Bavaria", "Guinea Peru"),
        *(
            "AT - Australia",
            "DE Germany West",
            "840. Canada",
            "40 Australia",
            "Canada 20",
            "-1 Peru",
        ),
        "Peru " * 10_000,
    ],
    ids=lambda label: label[:20],
)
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


def test_a_missing_code_is_not_the_country_with_the_same_digits():
    assert Registry({"1": "Albania"}).find("-1") is None


def test_two_aliases_that_look_alike_may_not_differ():
    with pytest.raises(InputError, match="both Peru and Chile"):
        Registry({"Sample A": "Peru", "sample-a": "Chile"})


def test_a_studys_own_unit_is_found_behind_its_value():
    assert Registry(units=["Georgia"]).find("11. Georgia") == Country("Georgia", "")


@pytest.mark.parametrize(
    ("label", "offer"),
    [("Deutchland", "Germany"), ("Swasiland!x", "Eswatini"), ("Qebec", "Quebec")],
)
def test_suggestions_draw_on_aliases(label, offer):
    with pytest.raises(InputError, match=f"Did you mean '{offer}'"):
        Registry(units=["Quebec"]).resolve([label], "file")


def test_congo_is_brazzaville_only_beside_kinshasa(caplog):
    assert [c.iso3 for c in Registry().resolve(["Congo", "Zaire"], "file")] == ["COG", "COD"]
    assert "Brazzaville" in caplog.text
    for labels in ["Congo", "Peru"], ["Congo", "Zaire", "Congo-Brazzaville"]:
        with pytest.raises(InputError, match="'Congo - Kinshasa' or 'Congo - Brazzaville'"):
            Registry().resolve(labels, "file")


def test_no_name_is_lost_to_another_countrys():
    listed = [*names._listed("aliases"), *((i, unit.name) for i, unit in names.units().items())]
    listed += [pair for tongue in ("en", *names.LANGUAGES) for pair in names._cldr_names(tongue)]
    listed += names._iso_names()
    lost = {name for iso3, name in listed if Registry().find(name) != names.units()[iso3]}
    assert {name for name in lost if len(name) > 3} == {"Congo", "Kongo"}
    assert not lost & {name for _, name in names._listed("aliases")}
    assert all(ids == names.CONGOS for ids in names.all_names().values() if len(ids) > 1)


def test_english_labels_load_no_other_language(monkeypatch):
    monkeypatch.setattr("surveytao.countries.matching.all_names", None)
    labels = ["SURINAME", "SR - Suriname", "740. SR-Suriname"]
    assert len(set(Registry().resolve(labels, "file"))) == 1


def test_a_column_of_ids_is_refused_at_once():
    with pytest.raises(InputError, match="the right column"):
        Registry().resolve(map(str, range(30_000)), "file")
