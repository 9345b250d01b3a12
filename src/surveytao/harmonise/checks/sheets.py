"""Checks that need only the sheets."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from surveytao.config.sheets import Survey
from surveytao.harmonise.findings import Finding


def check_sheets(used: Sequence[Survey], unused: Sequence[Survey]) -> Iterator[Finding]:
    for survey in unused:
        message = "The items sheet has no rows for it, so it is not read."
        yield Finding("warning", "unused", message, survey.row.survey)
    # One wording, with as many categories, should be one item.
    items: dict[tuple[str, int], dict[str, str]] = {}
    for survey in used:
        for row in survey.items:
            if wording := " ".join(re.findall(r"\w+", row.wording.casefold())):
                first_in = items.setdefault((wording, len(row.values)), {})
                first_in.setdefault(row.item, survey.row.survey)
    for first_in in items.values():
        for (first, where), (second, name) in combinations(first_in.items(), 2):
            message = f"It has the same wording and number of categories as {first} in {where}."
            yield Finding("warning", "wording", message, name, item=second)
