import numpy as np
import pytest

from surveytao.errors import InputError
from surveytao.sem.api import invariance
from tests.sem.simulated_surveys import CUTS, factor_model, simulate_countries, true_means

MODEL = factor_model(1, 6)
CLEAN, ORDINAL = simulate_countries(), simulate_countries(cuts=CUTS, seed=3)


def changed(data, country, items, change):
    data, rows = data.copy(), data.country == country
    data.loc[rows, items] = change(data.loc[rows, items])
    return data


def found(result):
    return sorted(result.pairs[["group", "item", "differs_in"]].itertuples(False, None))


def check_means(result, countries=6):
    means = result.means.query("factor == 'f1'")
    assert means.comparable.all()
    np.testing.assert_allclose(means.std_mean, true_means(countries), atol=0.2)


@pytest.mark.parametrize(("data", "estimator"), [(CLEAN, "ML"), (CLEAN, "MLR"), (ORDINAL, "WLSMV")])
def test_invariant_items_pass(data, estimator):
    result = invariance(MODEL, data, estimator=estimator)
    assert set(result.levels.values()) == {"full"} and not found(result)
    assert "Factor means may be compared: scalar invariance holds." in result.verdict
    check_means(result)


@pytest.mark.parametrize("cuts", [None, CUTS], ids=["continuous", "ordinal"])
def test_planted_faults_are_named_even_in_the_marker_and_the_reference_group(cuts):
    data = simulate_countries(
        loadings=[(3, 1, -0.45)], shifts=[(1, 2, 0.5), (5, 6, -0.5)], cuts=cuts, seed=3
    )
    result = invariance(MODEL, data, ordered=cuts is not None, alignment=True)
    assert found(result) == [
        ("C1", "q2", "intercepts"),
        ("C3", "q1", "loadings"),
        ("C5", "q6", "intercepts"),
    ]
    assert (result.levels["metric"], result.levels["scalar"]) == ("partial", "partial")
    assert "the loading of q1 in C3" in result.verdict
    differences = result.pairs.sort_values("group").difference
    np.testing.assert_allclose(differences, [0.48, -0.43, -0.54], atol=0.15)
    table = result.table.set_index("model")
    assert table.df["scalar"] - table.df["partial scalar"] == 4
    assert not table.holds["scalar"] and table.holds["partial scalar"]
    check_means(result)
    np.testing.assert_allclose(result.alignment["mean"], true_means(6), atol=0.25)


def test_forty_countries():
    shifts = [(g, g % 12 + 1, 0.5) for g in range(2, 40, 3)]
    result = invariance(
        factor_model(3, 4), simulate_countries(40, 800, 3, 4, shifts=shifts), strict=False
    )
    assert found(result) == sorted((f"C{g}", f"q{item}", "intercepts") for g, item, _ in shifts)
    check_means(result, 40)


def test_a_reversed_marker_is_found():
    result = invariance(MODEL, changed(CLEAN, "C4", ["q1"], lambda x: -x))
    assert found(result) == [("C4", "q1", "loadings")]
    check_means(result)


def test_a_moved_threshold_is_found():
    is_moved = np.arange(600)[:, None] % 3 > 0
    data = changed(ORDINAL, "C1", ["q2"], lambda x: x.mask((x == 3) & is_moved, 4))
    result = invariance(MODEL, data, ordered=True)
    assert found(result) == [("C1", "q2", "thresholds")]
    check_means(result)


@pytest.mark.parametrize("data", [CLEAN, ORDINAL], ids=["continuous", "ordinal"])
def test_the_reference_group_may_lack_the_marker(data):
    result = invariance(
        MODEL, changed(data, "C1", ["q1"], lambda x: np.nan), ordered=data is ORDINAL
    )
    assert result.notes == ["q1 has no answers in C1, which is fitted without it."]
    assert set(result.levels.values()) == {"full"} and result.groups.n.tolist() == [600] * 6
    assert result.table.set_index("model").df_diff["metric"] == 5 * 5 - 1
    check_means(result)


@pytest.mark.parametrize(
    ("country", "merge", "lost"),
    [("C1", {5: 4}, 1), ("C2", {1: 2}, 1), ("C2", {3: 2}, 2), ("C1", {1: 2, 4: 3, 5: 3}, 2)],
)
def test_a_country_may_lack_categories(country, merge, lost):
    result = invariance(
        MODEL, changed(ORDINAL, country, ["q2"], lambda x: x.replace(merge)), ordered=True
    )
    assert result.notes[0].startswith(f"Nobody in {country} gave q2 the answer")
    assert result.table.df_diff[1] == 5 * 6 * 2 - lost
    assert result.levels["scalar"] == "full"
    check_means(result)


def test_binary_items():
    result = invariance(
        MODEL, simulate_countries(size=900, cuts=[0.2], shifts=[(2, 3, 0.7)]), ordered=True
    )
    assert result.levels["thresholds"] == "untestable"
    assert found(result) == [("C2", "q3", "intercepts")]
    check_means(result)


def test_a_country_where_most_items_differ_does_not_spoil_the_rest():
    data = changed(
        CLEAN, "C1", [f"q{k}" for k in range(1, 7)], lambda x: x + np.linspace(-1.5, 1.5, 6)
    )
    result = invariance(MODEL, data)
    assert "Leave out C1, where too many items differ." in result.verdict
    assert result.groups.compare_means.tolist() == [False] + [True] * 5
    assert result.groups.compare_slopes.all()
    truth = true_means(6)[1:] - true_means(6)[1]
    np.testing.assert_allclose(result.means.std_mean, truth / (1 + 0.15 * np.sin(2)), atol=0.2)
    pair = invariance(MODEL, data[:1200])
    assert "Factor means may not be compared" in pair.verdict and not pair.means.comparable.any()


def test_countries_without_a_fit_are_left_out_and_named():
    data = changed(CLEAN[:3003], "C3", ["q1", "q2", "q3", "q4"], lambda x: np.nan)
    result = invariance(MODEL, data)
    assert result.groups.group.tolist() == ["C1", "C2", "C4", "C5"]
    assert "too few" in result.left_out["C6"] and "not identified" in result.left_out["C3"]
    assert "This says nothing of C6, C3" in result.verdict


def test_a_wrong_structure_licenses_nothing():
    result = invariance(factor_model(1, 8), simulate_countries(3, 500, 2, 4))
    assert result.verdict.startswith("Nothing may be compared")
    assert set(result.levels.values()) == {"fails"} and not result.table.holds.any()


def test_one_group_is_refused():
    with pytest.raises(InputError, match="needs two groups, and country has only C1"):
        invariance(MODEL, CLEAN[:600])


@pytest.mark.parametrize(("country", "item"), [("C1", "q1"), ("C4", "q3")])
def test_an_item_coded_backwards_in_one_country_is_pointed_out(country, item):
    result = invariance(MODEL, changed(CLEAN, country, [item], lambda answers: -answers))
    assert [note.partition(".")[0] for note in result.notes] == [
        f"{item} runs the other way in {country}"
    ]
