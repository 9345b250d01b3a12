import numpy as np
import pandas as pd
import pytest

from surveytao.tables.repeats import find_repeats


def polls(n, years):
    """Counts from an array of countries by polls by responses."""
    index = pd.MultiIndex.from_product(map(range, n.shape), names=["country", "survey", "r"])
    counts = pd.DataFrame({"n": n.ravel()}, index).reset_index()
    return counts.assign(item="q", r=counts["r"] + 1, year=np.array(years)[counts["survey"]])


@pytest.mark.parametrize("size", [2, 3, 4, 10])
@pytest.mark.parametrize("as_percentages", [False, True])
def test_a_steady_series_of_equal_sized_polls_is_not_refused(size, as_percentages):
    """The hardest honest case: 9,500 pairs of polls of one unchanging population."""
    n = np.random.default_rng(size).multinomial(1000, np.full(size, 1 / size), (50, 20))
    pairs = find_repeats(polls(np.round(n, -1) if as_percentages else n, range(2000, 2020)))
    assert not pairs["is_certain"].any()
    assert len(pairs) <= 1


def test_copies_and_near_copies_are_found():
    n = (
        np.random.default_rng(1)
        .multinomial(1537, [0.1, 0.2, 0.3, 0.25, 0.15], (3, 3))
        .astype(float)
    )
    n[0, 2], n[1, 1] = n[0, 0], 1.013 * n[1, 0]
    pairs = find_repeats(polls(n, [2000, 2002, 2004]))
    assert pairs[["country_a", "year_a", "year_b", "is_certain"]].to_numpy().tolist() == [
        [0, 2000, 2004, True],
        [1, 2000, 2002, False],
    ]
