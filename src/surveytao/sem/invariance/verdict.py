"""What may be compared across groups, in plain words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from surveytao.errors import listing
from surveytao.sem.invariance.partial import Pair
from surveytao.sem.invariance.steps import LEAST_CFI, MOST_RMSEA, Step
from surveytao.sem.summary import grade, p_text

_NOUNS = {"thresholds": "thresholds", "loadings": "loading", "intercepts": "intercept"}
# What a level permits, and the kinds of difference that stand in its way.
_USES = {
    "metric": ("Correlations and regression slopes of the factors", ("thresholds", "loadings")),
    "scalar": ("Factor means", ("thresholds", "loadings", "intercepts")),
}


def stranded(pairs: Sequence[Pair], level: str) -> set[int]:
    """The groups with more differing items than partial invariance can carry."""
    return {pair.group for pair in pairs if not pair.is_freed and pair.kind in _USES[level][1]}


def standing(
    full: Mapping[str, Step], partial: Mapping[str, Step], pairs: Sequence[Pair], groups: int
) -> dict[str, str]:
    """Each level is `full`, `partial`, `fails` or `untestable`, and is no better than the last."""
    found, before = {}, "full"
    for name, step in full.items():
        is_whole = partial[name] is step
        lost = len(stranded(pairs, name)) if name in _USES else 0
        if before == "fails" or groups - lost < 2 or not (partial[name].holds or step.holds):
            found[name] = before = "fails"
        elif step.row["holds"] is None:
            found[name] = "untestable"
        else:
            found[name] = before = (
                "full" if is_whole and before == "full" and not lost else "partial"
            )
    return found


def explain(
    levels: Mapping[str, str],
    steps: Mapping[str, Step],
    pairs: Sequence[Pair],
    labels: Sequence[str],
    inadmissible: Sequence[str],
) -> list[str]:
    """`steps` are the best models of each level."""
    row = steps["configural"].row
    indices = f"CFI {row['cfi']:.3f}, RMSEA {row['rmsea']:.3f}"
    if levels["configural"] == "fails":
        return [
            f"Nothing may be compared yet. The model fits poorly even with every group's "
            f"parameters free ({indices}; the limits are {LEAST_CFI:.2f} and {MOST_RMSEA:.2f}). "
            "Revise it, starting from the groups with the largest SRMR."
        ]
    lines = [
        "The model has too few items for its structure to be tested within a group."
        if not row["df"]
        else f"The same factor structure fits the {len(labels)} groups"
        + (
            ", though only roughly"
            if grade("cfi", row["cfi"]) or grade("rmsea", row["rmsea"]) == 2
            else ""
        )
        + f" ({indices})."
    ]
    failed = next((name for name, level in levels.items() if level == "fails"), "")
    for name, (what, kinds) in _USES.items():
        level = levels[name]
        if level == "fails":
            lines.append(f"{what} may not be compared: {_failure(failed, steps[failed])}.")
        elif level == "untestable":
            lines.append(f"{what} can be compared only on trust: the items are too few to test it.")
        elif level == "full":
            lines.append(f"{what} may be compared: {name} invariance holds.")
        else:
            own = [pair for pair in pairs if pair.is_freed and pair.kind in kinds]
            lost = listing(labels[g] for g in sorted(stranded(pairs, name)))
            lines.append(
                f"{what} may be compared, using the {steps[name].name} model"
                + (f", which frees {_named(own, labels)}." if own else ".")
                + (f" Leave out {lost}, where too many items differ." if lost else "")
            )
    if levels["scalar"] == "partial":
        lines.append("Sums or averages of the items would be biased by those differences.")
    elif levels.get("strict") == "full":
        lines.append(
            "Sums of the items may be compared too, and are equally precise: strict invariance holds."
        )
    elif levels["scalar"] == "full" and levels.get("strict") == "fails":
        lines.append(
            "Strict invariance fails, so the items' noise differs: the means of their sums may be "
            "compared, but not the sums' variances or correlations."
        )
    if inadmissible:
        lines.append(
            f"Treat this as provisional: the solution is inadmissible in {listing(inadmissible)}. "
            "See the warnings."
        )
    return lines


def _failure(name: str, step: Step) -> str:
    row = step.row
    level = "threshold" if name == "thresholds" else name
    if not step.fit.is_usable:
        return f"the {step.name} model has no solution"
    if step.holds:
        return f"too many items differ for even partial {level} invariance"
    return (
        f"{level} invariance fails{', even in part' * (step.name != name)} "
        f"({p_text(row['pvalue_diff'])}; CFI {row['cfi_change']:+.3f}, RMSEA {row['rmsea_change']:+.3f})"
    )


def _named(pairs: Sequence[Pair], labels: Sequence[str]) -> str:
    places = defaultdict(list)
    for pair in pairs:
        places[pair.kind, pair.item].append(labels[pair.group])
    if len(places) > 6:
        items, groups = len({pair.item for pair in pairs}), len({pair.group for pair in pairs})
        return f"{len(pairs)} item-group pairs, in {items} items and {groups} groups"
    return "; ".join(
        f"the {_NOUNS[kind]} of {item} in {listing(groups, 5)}"
        for (kind, item), groups in places.items()
    )
