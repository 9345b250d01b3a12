"""Expand `+ - : * /`, `0` and `1` into a list of terms, as R's `terms` does."""

from collections.abc import Iterable
from typing import NamedTuple

from surveytao.formula.syntax import Formula, Literal, Node, Operation

MAX_TERMS = 500

type Term = tuple[Node, ...]


class Terms(NamedTuple):
    """Each term is a product of names, calls and bracketed `|` parts, in the order written."""

    terms: list[Term]
    intercept: bool | None = None  # None where the formula does not say


def expand(formula: Formula, node: Node) -> Terms:
    if isinstance(node, Literal):
        if isinstance(node.value, bool) or node.value not in (0, 1):
            raise formula.fault(node, "a term must be a name, a call, 0 or 1")
        return Terms([], node.value == 1)
    if not isinstance(node, Operation) or node.operator in ("|", "||"):
        return Terms([(node,)])
    if node.operator == "^":
        raise formula.fault(node, "write a power as I(x^2), and an interaction as a:b")

    sides = []
    for operand in node.operands:
        sides.append(expand(formula, operand))
    left, right = sides if len(sides) == 2 else (Terms([]), sides[0])
    if node.operator == "-":
        removed = set(map(frozenset, right.terms))
        kept = [term for term in left.terms if frozenset(term) not in removed]
        return Terms(kept, left.intercept if right.intercept is None else not right.intercept)

    terms = [] if node.operator == ":" else left.terms
    if node.operator not in (":", "/"):
        terms = terms + right.terms
    if node.operator in (":", "*", "/"):
        if not (left.terms and right.terms):
            raise formula.fault(node, f"{node.operator} joins terms. For arithmetic, use I()")
        outer = [sum(left.terms, ())] if node.operator == "/" else left.terms
        terms = terms + [a + b for a in outer for b in right.terms]
    if len(terms) > MAX_TERMS:
        raise formula.fault(node, f"it expands to more than {MAX_TERMS} terms")
    return Terms(_distinct(terms), left.intercept if right.intercept is None else right.intercept)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    first: dict[frozenset[Node], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(first.values())
