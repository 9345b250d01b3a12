"""What the quantities that have not converged have in common, in a user's terms."""

import re

import pandas as pd

from surveytao.errors import listing

_MOST_NAMED = 5
_FAR_APART = 1.05  # an R-hat below it is what a short run gives by chance
_WIDESPREAD = 15  # countries: more than this share a cause that is none of them
_OF_AN_ITEM = re.compile(r"(?:alpha|beta|phi)\[(?P<item>.+?)(?::\d+)?\]")
_OF_A_YEAR = re.compile(r"(?:opinion|polarisation)\[(?P<country>.+) (?P<year>\d{4})\]")


def cause(slow: pd.DataFrame) -> str:
    """`slow` has the failing rows of a `rank_table`."""
    names = slow.sort_values("rhat", ascending=False).index.to_series()
    items = names.str.extract(f"^{_OF_AN_ITEM.pattern}$")["item"].dropna().unique()
    years = names.str.extract(f"^{_OF_A_YEAR.pattern}$").dropna()
    spans = years.groupby("country", sort=False)["year"].agg(["min", "max"])
    places = [
        f"{country} {first}" if first == last else f"{country} {first}-{last}"
        for country, first, last in spans.itertuples()
    ]

    slowest = []
    if places:
        slowest.append(listing(places, _MOST_NAMED))
    if len(items):
        slowest.append(f"the items {listing(items, _MOST_NAMED)}")
    named = ", and on ".join(slowest) or listing(names, _MOST_NAMED)

    if slow["rhat"].max() < _FAR_APART:
        return f"The chains are slowest on {named}."
    if len(places) > _WIDESPREAD:
        why = "The data say little of the scale itself: few countries may share items."
    elif places:
        why = "Surveys there may contradict each other, share few items or have shares near 0 or 1."
    else:
        why = "The data say little of those, or contradict each other."
    return f"The chains do not yet agree on {named}. {why}"
