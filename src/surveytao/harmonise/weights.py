"""Each respondent's weight: chosen by the sheet, validated, and scaled within the sample."""

import numpy as np

from surveytao.arrays import Bools, Floats, Ints
from surveytao.config.rows import Layout
from surveytao.harmonise.findings import Finding
from surveytao.harmonise.selection import Selector
from surveytao.harmonise.variables import present
from surveytao.tables.codes import is_number, to_code
from surveytao.tables.numbers import refuse, to_numbers

MAX_WEIGHT = 1e12


def weight_variables(layout: Layout) -> list[str]:
    names = [layout.weight, *(override.weight for override in layout.weight_overrides)]
    return [name for name in names if name and not is_number(name)]


def stated_weights(
    layout: Layout, selector: Selector, is_kept: Bools, findings: list[Finding]
) -> Floats:
    """Weights as the file has them, and 0 for the excluded. The last override that holds wins."""
    names = [layout.weight or "1", *(override.weight for override in layout.weight_overrides)]
    choice = np.where(is_kept, 0, -1)
    for k, override in enumerate(layout.weight_overrides, 1):
        applies = selector.holds(override.condition)
        choice[applies & is_kept] = k
        if not applies.any():
            message = f"The weight override `{override}` applies to nobody."
            findings.append(Finding("warning", "weights", message))
    weights = np.zeros(len(choice))
    for k, name in enumerate(names):
        rows = choice == k
        if is_number(name):
            weights[rows] = float(to_code(name))
            continue
        column = present(selector.data, name)
        column = column if rows.all() else column[rows]
        weights[rows] = found = to_numbers(column).to_numpy()
        if (is_bad := ~((found >= 0) & (found <= MAX_WEIGHT))).any():
            refuse(
                column,
                is_bad,
                f"a weight must be a number from 0 to {MAX_WEIGHT:g}. Exclude such respondents, or "
                f"give them a weight with an override such as `1 if {name} is empty`",
            )
    return weights


def normalise(weights: Floats, sample: Ints, is_kept: Bools) -> Floats:
    """Average 1 over those kept in each sample, whether or not they answered."""
    total, people = np.bincount(sample, weights), np.bincount(sample, is_kept)
    return weights * (people / np.where(total > 0, total, 1))[sample]
