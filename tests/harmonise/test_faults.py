"""Plant each fault known from other tools and from published data, and see it caught."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from surveytao import InputError

AGREE = {1: "Strongly agree", 2: "Agree", 3: "Disagree", 4: "Strongly disagree", 9: "Don't know"}
COUNTRIES = "Chile", "Ghana", "Japan", "Norway", "Peru", "Spain", "India", "Kenya"


def people(seed, countries=COUNTRIES, size=500):
    """Three items of one construct, on which code 1 is the highest response."""
    rng = np.random.default_rng(seed)
    level = np.repeat(np.linspace(-0.2, 1.6, len(COUNTRIES))[: len(countries)], size)
    trait = level + rng.normal(size=len(level))
    table = pd.DataFrame({"c": np.repeat(countries, size), "w": rng.lognormal(0, 0.3, len(level))})
    for name in "q1", "q2", "q3":
        code = 4.0 - np.digitize(trait + rng.normal(size=len(level)), [-1, 0, 1])
        table[name] = np.where(rng.random(len(level)) < 0.04, 9, code)
    return table


class Plot:
    """Three clean surveys, a, b and c, for a test to spoil."""

    def __init__(self, study):
        self.study = study
        self.data = {name: people(k) for k, name in enumerate("abc")}
        self.labels = {name: dict.fromkeys(["q1", "q2", "q3"], AGREE) for name in "abc"}
        self.surveys = {
            name: {"path": f"{name}.sav", "country_column": "c", "year": 2000 + k, "weight": "w"}
            for k, name in enumerate("abc")
        }
        self.items = {
            (name, f"q{k}"): {"item": f"item{k}", "values": "4..1", "nonresponse": "9"}
            for name in "abc"
            for k in (1, 2, 3)
        }

    def save(self):
        for name, table in self.data.items():
            titles = {"when": "Year of interview"} if "when" in table else None
            pyreadstat.write_sav(
                table, f"{name}.sav", variable_value_labels=self.labels[name], column_labels=titles
            )
        return self.study.set(
            [{"survey": name, **row} for name, row in self.surveys.items()],
            [{"survey": s, "variable": v, **row} for (s, v), row in self.items.items()],
        )

    def finds(self, level, check, text=""):
        found = self.save().check()
        rows = found[(found["level"] == level) & (found["check"] == check)]
        rows = rows[rows["message"].str.contains(text)]
        assert len(rows), found.to_string()
        return rows

    def ready(self, counts):
        counts.to_csv("ready.csv", index=False)
        self.surveys["ready"] = {"path": "ready.csv", "format": "counts"}


@pytest.fixture
def plot(study):
    return Plot(study)


def test_a_clean_study_has_no_findings(plot, cli):
    plot.save()
    result = cli("check", "--strict", "--json")
    assert json.loads(result.stdout) == {"errors": 0, "warnings": 0, "notes": 0, "findings": []}
    assert result.exit_code == 0


def test_all_problems_show_in_one_pass(plot, cli, tmp_path):
    plot.items["a", "q1"]["nonresponse"] = plot.items["a", "q2"]["nonresponse"] = ""
    plot.data["a"].loc[3, "w"] = -1
    plot.items["b", "q1"]["values"] = "1"
    plot.items["c", "q3"]["values"] = "1..4"
    for name in "de":
        plot.surveys[name] = plot.surveys["a"] | {
            "path": f"{name}.sav",
            "get_from": f"archive {name}",
        }
        plot.items[name, "q1"] = plot.items["c", "q1"]
    plot.save()
    result = cli("check", "--json")
    found = pd.DataFrame(json.loads(result.stdout)["findings"])
    errors = found.query("level == 'error'")
    assert errors["check"].value_counts().to_dict() == {
        "codes": 2,
        "missing file": 2,
        "sheets": 1,
        "weights": 1,
    }
    assert errors["message"].str.contains("archive e").sum() == 1
    assert ("c", "item3") in set(
        found.query("check == 'reversed'")[["survey", "item"]].itertuples(index=False)
    )
    assert result.exit_code == 1
    assert not (tmp_path / "results/harmonised").exists()


@pytest.mark.parametrize("change", ["nothing", "weights", "release"])
def test_one_sample_in_two_files(plot, change):
    copy = plot.data["a"].copy()
    if change == "weights":
        copy["w"] = plot.data["b"]["w"]
    if change == "release":
        copy = copy.drop(copy.index[::100])
    plot.data["b"], plot.surveys["b"]["year"] = copy, 2000
    assert set(plot.finds("error", "repeat", "a and b hold the same sample")["country"]) == set(
        COUNTRIES
    )
    with pytest.raises(InputError, match="overlaps column"):
        plot.study.run()

    plot.surveys["a"]["overlaps"] = "b"
    assert set(plot.save().run()["survey"]) == {"a", "c"}
    assert set(pd.read_parquet("results/respondents.parquet")["survey"]) == {"a", "c"}


def test_one_sample_filed_under_two_years(plot):
    plot.data["b"] = pd.concat(
        [plot.data["a"].query("c == 'Peru'"), plot.data["b"].query("c != 'Peru'")]
    )
    (row,) = plot.finds("error", "repeat", r"a \(2000\) and b \(2001\)").itertuples()
    assert "exclude one, as with `country = Peru and year = 2001` for b" in row.message
    plot.surveys["b"]["keep_repeats"] = "country = Peru and year = 2001"
    plot.finds("note", "repeat", "kept, as declared")
    assert len(plot.study.run().query("country == 'Peru'")) == 36


def test_ready_counts_that_pool_a_survey_of_the_study(plot):
    counts = plot.save().run().query("survey == 'a' and country == 'Peru'")
    plot.ready(
        counts.assign(survey="other, a", n=counts["n"] + 200)[
            ["survey", "country", "year", "item", "r", "n"]
        ]
    )
    plot.finds("error", "repeat", "a and ready hold the same sample twice")


def test_an_unmatched_code_does_not_become_a_country(plot):
    plot.data["a"]["c"] = plot.data["a"]["c"].replace("Peru", "10")
    plot.finds("error", "file", "unknown country label:\n  '10'")


def test_a_mistyped_country_column_is_not_a_country(plot):
    plot.surveys["a"]["country_column"] = "cc"
    plot.finds("error", "file", "no variable 'cc'")


def test_an_unlisted_code_does_not_become_missing(plot):
    plot.items["a", "q1"]["nonresponse"] = ""
    total = (plot.data["a"]["q1"] == 9).sum()
    plot.finds("error", "codes", rf"code 9 \(Don't know\) x {total}")
    plot.items["a", "q1"]["nonresponse"] = "other"
    plot.save().run()
    taken = plot.study.table("audit")["taken_by_other"].dropna()
    assert taken.str.removeprefix("code 9 (Don't know) x ").astype(int).sum() == total


def test_five_categories_filed_under_a_four_point_item(plot):
    plot.data["a"].loc[::5, "q1"] = 5
    plot.items["a", "q1"]["values"] = "4,3,5,2,1"
    plot.finds("error", "sheets", "item1 has 4 values, but 5")
    plot.items["a", "q1"] |= {"values": "4..1", "nonresponse": "other"}
    plot.finds("warning", "categories", "code 5 x 800 is a non-response, but looks like an answer")


def test_five_categories_among_ready_counts(plot):
    counts = (
        plot.save().run().query("item == 'item1'")[["survey", "country", "year", "item", "r", "n"]]
    )
    plot.ready(pd.concat([counts, counts.query("survey == 'b' and r == 4").assign(r=5)]))
    plot.surveys = {"ready": plot.surveys["ready"]}
    assert plot.finds("warning", "categories", "go up to 5, but to 4")["survey"].tolist() == ["b"]


def test_a_middle_category_left_at_the_end_or_a_dont_know_among_the_values(plot):
    plot.labels["a"] = {"q1": AGREE | {5: "Neither agree nor disagree"}, "q2": AGREE}
    plot.items["a", "q1"] |= {"item": "five", "values": "5..1"}
    plot.items["a", "q2"] |= {"item": "also_five", "values": "9,4..1", "nonresponse": ""}
    plot.finds("warning", "order", "Neither agree nor disagree < Strongly disagree")
    plot.finds("warning", "categories", r"9 \(Don't know\), which is no response")


def test_people_never_asked_are_not_nonresponses(plot):
    plot.data["a"].loc[::2, "q1"] = np.nan
    plot.data["a"].loc[plot.data["a"]["c"] == "Peru", "q2"] = 9
    counts = plot.save().run().query("survey == 'a'")
    assert counts.query("item == 'item2' and country == 'Peru'").empty
    audit = plot.study.table("audit").query("survey == 'a'")
    assert audit.groupby("item")["not_asked"].sum().tolist() == [2000, 500, 0]


def test_a_half_sample_coded_as_nonresponse(plot):
    plot.data["a"].loc[:499:2, "q1"] = 9
    assert plot.finds("warning", "nonresponse", "half sample")["country"].tolist() == ["Chile"]


def test_a_share_survives_the_scaling_of_weights(plot):
    whole = plot.save().run().query("survey == 'a'")
    plot.surveys["a"] |= {"share": "0,279", "coverage": "East"}
    part = plot.save().run().query("survey == 'a'")
    assert part["n"].to_numpy() == pytest.approx(0.279 * whole["n"])


def test_weights_on_any_scale_keep_the_sample_size(plot):
    before = plot.save().run()
    plot.data["a"]["w"] *= np.where(plot.data["a"]["c"] == "Peru", 25_000, 0.01)
    after = plot.save().run()
    assert after["n"].to_numpy() == pytest.approx(before["n"])
    questions = after.groupby(["survey", "country", "item"])
    answered = questions["n"].sum()
    assert (answered + questions["n_nonresponse"].first()).to_numpy() == pytest.approx(500)
    assert (questions["n_effective"].first() < 0.97 * answered).all()


@pytest.mark.parametrize(
    ("weight", "level", "text"),
    [
        (np.nan, "error", "row 8: w is empty"),
        (np.inf, "error", "row 8: w is "),
        (999, "warning", "times their mean"),
    ],
)
def test_bad_weights(plot, weight, level, text):
    plot.data["a"].loc[7, "w"] = weight
    plot.finds(level, "weights", text)


def test_a_forgotten_weight(plot):
    plot.data["a"] = plot.data["a"].rename(columns={"w": "WEIGHT"})
    del plot.surveys["a"]["weight"]
    plot.finds("warning", "weights", "the file has WEIGHT")


def test_yearless_rows_do_not_vanish(plot):
    plot.data["a"]["when"] = np.where(plot.data["a"].index == 2, 9999, 2000)
    plot.surveys["a"] |= {"year": "", "year_column": "when"}
    plot.finds("error", "file", "row 3: when is 9999")
    plot.surveys["a"]["exclude"] = "year is empty"
    plot.save().run()
    assert plot.study.table("audit").groupby("item")["excluded"].sum().tolist() == [1, 1, 1]


def test_a_wave_year_in_place_of_the_fieldwork_year(plot):
    plot.data["a"]["when"] = np.where(plot.data["a"]["c"] == "Peru", 1999, 2000)
    assert plot.finds("warning", "fieldwork", "in 1999, not 2000")["country"].tolist() == ["Peru"]


def test_another_file_under_the_same_name(plot):
    plot.surveys["a"]["sha256"] = "0" * 64
    plot.finds("error", "checksum")


def test_a_cell_is_never_code(plot, tmp_path):
    plot.items["a", "__import__('os').mkdir('ran')"] = plot.items.pop(("a", "q1"))
    plot.finds("error", "file", "no variable")
    assert not (tmp_path / "ran").exists()


def test_one_items_subset_does_not_carry_into_the_next(plot):
    before = plot.save().run().query("item != 'item1'")
    plot.items["a", "q1"]["when"] = "country = Peru"
    after = plot.save().run()
    assert set(after.query("survey == 'a' and item == 'item1'")["country"]) == {"Peru"}
    assert after.query("item != 'item1'")["n"].tolist() == before["n"].tolist()


def test_an_item_twice_in_a_survey_must_be_a_split_ballot(plot):
    whole = plot.save().run()["n"].tolist()
    table, is_odd = plot.data["a"], plot.data["a"].index % 2 == 1
    table["q1b"], plot.items["a", "q1b"] = table["q1"], dict(plot.items["a", "q1"])
    plot.finds("error", "sheets", "name each version under `ballot`")
    plot.items["a", "q1"]["ballot"], plot.items["a", "q1b"]["ballot"] = "A", "B"
    plot.finds("error", "codes", "would count twice")
    table["q1"], table["q1b"] = table["q1"].mask(is_odd), table["q1b"].where(is_odd)
    assert plot.save().run()["n"].tolist() == whole


def test_an_empty_category_is_a_row(plot):
    plot.data["a"]["q1"] = plot.data["a"]["q1"].replace(1, 2)
    assert (
        plot.save().run().query("survey == 'a' and item == 'item1' and r == 4")["n"].tolist()
        == [0] * 8
    )


def test_reversed_coding_shows_in_labels_correlations_and_series(plot):
    plot.items["b", "q1"]["values"] = "1..4"
    for text in "run the other way", "the survey's other items in 8 of 8", "Over 8 countries":
        rows = plot.finds("warning", "reversed", text)
        assert rows[["survey", "item"]].to_numpy().tolist() == [["b", "item1"]]
    plot.finds("warning", "jump", "Reversing one of them")


def test_coding_reversed_in_one_country(plot):
    table = plot.data["b"]
    table.loc[(table["c"] == "Peru") & (table["q1"] < 9), "q1"] = 5 - table["q1"]
    plot.finds("warning", "reversed", r"1 of 8 samples \(Peru 2001\)")


def test_a_wave_coded_one_category_off(plot):
    plot.data["c"]["q1"] = plot.data["c"]["q1"].replace({2: 1, 3: 2, 4: 3})
    assert plot.finds("warning", "jump", "All 8 countries")["survey"].tolist() == ["c"]


def test_one_wording_under_two_items(plot):
    plot.items["a", "q1"]["wording"] = "Is democracy good?"
    plot.items["b", "q2"]["wording"] = "is democracy  good"
    plot.finds("warning", "wording", "as item1 in a")
    plot.data["c"]["q3"] = plot.data["c"]["q1"]
    plot.finds("warning", "repeat", "those of item1 in c, Chile 2002. The same holds in 7 more")


def test_urban_samples_are_left_out(plot):
    plot.surveys["a"]["coverage"] = "India=urban"
    assert plot.finds("warning", "coverage", "left out")["country"].tolist() == ["India"]
    assert plot.study.run().query("survey == 'a' and country == 'India'").empty
    assert "excluded as coverage is urban x 500" in set(plot.study.table("audit")["note"])
    plot.study.write("config/config.yaml", "keep_subnational: true")
    assert len(plot.study.run().query("survey == 'a' and country == 'India'")) == 12


def test_an_urban_sample_aliased_to_its_country(plot):
    plot.data["a"]["c"] = plot.data["a"]["c"].replace("India", "India (urban)")
    plot.surveys["a"]["aliases"] = "India (urban)=India"
    plot.finds("warning", "coverage", "stands for all of India")


def test_a_models_settings_are_checked_before_sampling(plot):
    plot.study.write("config/config.yaml", "opinion:\n  main: {anchor: 'item9:2'}")
    plot.finds("error", "opinion.main", "not among the items")


def test_one_file_under_two_rows_must_part_its_respondents(plot):
    plot.surveys["d"] = plot.surveys["a"] | {"year": 2010, "country_column": "", "country": "Fiji"}
    plot.items["d", "q1"] = plot.items["a", "q1"]
    plot.finds("error", "repeat", "a and d are one file")
    plot.surveys["a"]["exclude"], plot.surveys["d"]["exclude"] = "Peru", "c != Peru"
    assert len(plot.save().run().query("survey == 'd'")) == 4


def test_an_overlap_that_misses_part_or_all_of_its_sample(plot):
    plot.data["b"] = plot.data["a"].assign(when=np.where(plot.data["a"].index % 5, 2000, 2001))
    plot.surveys["b"] |= {"year": "", "year_column": "when"}
    plot.surveys["a"]["overlaps"] = "b; c"
    plot.finds("error", "overlaps", "the rest of that sample")
    plot.finds("warning", "overlaps", "no country, year and item with c")
    plot.surveys["b"]["year_rule"] = "mean"
    assert set(plot.save().run()["survey"]) == {"a", "c"}


def test_a_weighted_copy_among_ready_counts(plot):
    counts = plot.save().run().query("survey == 'a'")
    plot.ready(counts[["country", "year", "item", "r", "n"]])
    del plot.surveys["a"]["weight"]
    assert len(plot.finds("warning", "repeat", "a and ready may hold the same sample")) >= 4


def test_a_share_leaves_the_files_national_samples_whole(plot):
    plot.surveys["a"] |= {"share": 0.5, "coverage": "India=urban; Peru=nationwide"}
    counts = plot.save().run().query("survey == 'a' and item == 'item1'")
    people = pd.read_parquet("results/respondents.parquet").query("survey == 'a'")
    assert people.groupby("country")["weight"].sum()[["India", "Peru"]].tolist() == pytest.approx(
        [250, 500]
    )
    answered = people.dropna(subset="item1").groupby("country")["weight"].sum()
    assert counts.groupby("country")["n"].sum().to_numpy() == pytest.approx(answered)
