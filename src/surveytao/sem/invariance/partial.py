"""Find the item-group pairs that break a level of invariance, and free them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surveytao.config.sem import Invariance
from surveytao.sem.inference.estimates import standardisers
from surveytao.sem.inference.fit import Fit, p_value
from surveytao.sem.inference.score_tests import releases
from surveytao.sem.model.table import Key, Parameter
from surveytao.sem.model.ties import Ties
from surveytao.sem.specification import Specification

_ORDER = "thresholds", "loadings", "intercepts", "residuals"
_GROUPS_PER_RELEASE = 4  # with many groups, freeing a pair hardly moves the others' tests


@dataclass(frozen=True)
class Pair:
    """`difference` is from the other groups' common value, in the item's standard deviations."""

    item: str
    group: int
    kind: str
    chisq: float
    df: int
    difference: float
    is_freed: bool = True

    @property
    def pvalue(self) -> float:
        return p_value(self.chisq, self.df)


def _item(row: Parameter) -> str:
    return row.rhs if row.op == "=~" else row.lhs


def released_by(pairs: Iterable[Pair], rows: Sequence[Parameter]) -> frozenset[tuple[int, Key]]:
    """An item with a loading of its own has an intercept of its own too, and so on."""
    first: dict[tuple[int, str], int] = {}
    for pair in pairs:
        if pair.is_freed:
            first.setdefault((pair.group, pair.item), _ORDER.index(pair.kind))
    return frozenset(
        (row.group, row.key)
        for row in rows
        if (row.group, _item(row)) in first and row.kind in _ORDER[first[row.group, _item(row)] :]
    )


def offenders(fit: Fit, kind: str, ties: Ties, settings: Invariance) -> list[Pair]:
    """The pairs whose score tests are significant and whose differences matter, worst first."""
    layout, slots = fit.layout, defaultdict(list)
    for row, slot in zip(layout.rows, layout.slots.tolist(), strict=True):
        is_ours = (row.is_free or row.is_convention) and not row.label
        is_tied = not layout.freedom.is_local[row.group, slot]
        if row.kind == kind and is_ours and is_tied and (row.group, row.key) not in ties.released:
            slots[_item(row), row.group].append(slot)
    # Of only two groups neither is the odd one out, so the later stands for both.
    members = Counter(item for item, _ in slots)
    firsts = {item: group for item, group in reversed(slots)}
    tests, units, found = releases(fit), np.nan_to_num(standardisers(fit.point, True)), []
    index, change = tests.single()[1:]
    for (item, g), own in slots.items():
        if members[item] == 1 or (members[item] == 2 and firsts[item] == g):
            continue
        if len(own) == 1:
            chisq, df, changes = index[g, own[0]], 1, change[g, own]
        else:
            chisq, df, changes = tests.joint(g, np.array(own))
        if df and chisq >= 0:
            changes = changes * units[g, own]
            found.append(Pair(item, g, kind, chisq, df, changes[np.abs(changes).argmax()]))
    level = settings.alpha / max(len(found), 1)
    found = [p for p in found if abs(p.difference) >= settings.min_effect and p.pvalue < level]
    return sorted(found, key=lambda pair: (pair.df - pair.chisq) / np.sqrt(pair.df))


def _can_spare(pair: Pair, freed: Sequence[Pair], specification: Specification) -> bool:
    """A group keeps at least two of each factor's items in common, and at least half."""
    sample = specification.sample
    gone = {each.item for each in freed if each.group == pair.group} | {pair.item}
    lacked = set(np.array(sample.names)[~sample.present[pair.group]])
    return all(
        len(set(items) - lacked - gone) >= max(2, len(set(items) - lacked) / 2)
        for items in specification.roles[0].indicators.values()
        if pair.item in items
    )


def search(
    specification: Specification,
    fit: Fit,
    kind: str,
    ties: Ties,
    pairs: Sequence[Pair],
    settings: Invariance,
) -> tuple[Fit, list[Pair]]:
    """Free the worst pairs and refit, until none is left. Also list those that cannot be freed."""
    pairs, refused = list(pairs), set()
    most = max(len(specification.sample.labels) // _GROUPS_PER_RELEASE, 1)
    while True:
        freed = [pair for pair in pairs if pair.is_freed]
        ties = replace(ties, released=released_by(freed, fit.layout.rows))
        worst, chosen = offenders(fit, kind, ties, settings), []
        items: Counter[str] = Counter()
        groups: set[int] = set()
        for pair in worst:
            if (pair.item, pair.group) in refused or not _can_spare(pair, freed, specification):
                continue
            # A pair may look bad only because of a worse one in its group or item.
            if pair.group not in groups and items[pair.item] <= most // 4 and len(chosen) < most:
                chosen.append(pair)
            groups.add(pair.group)
            items[pair.item] += 1
        if not chosen:
            return fit, pairs + [replace(pair, is_freed=False) for pair in worst]
        wider = replace(ties, released=released_by([*freed, *chosen], fit.layout.rows))
        trial = specification.fit(wider, start=fit.point.values)
        if trial.is_usable:
            fit, pairs = trial, pairs + chosen
        elif len(chosen) > 1:
            most = len(chosen) // 2
        else:
            refused.add((chosen[0].item, chosen[0].group))
