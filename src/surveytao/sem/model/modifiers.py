"""What may stand before a name: a value or a label, for all groups or for each."""

import math
from collections.abc import Iterator

from surveytao.sem.model.expressions import FUNCTIONS, Cursor, parse_fraction

type Value = float | str  # a number, NaN for NA, or a label

_MAX_VALUES, _MAX_DEPTH = 1000, 5


def parse_modifiers(cursor: Cursor) -> Iterator[tuple[str, tuple[Value, ...]]]:
    while cursor.sees("-", "(") or cursor.sees("*", "?", "(", "/", "^", ahead=1):
        kind = "value"
        if cursor.peek().text in ("start", "label", "equal", "lower", "upper") and cursor.sees(
            "(", ahead=1
        ):
            kind = cursor.next().text
            cursor.expect("(")
            values = _values(cursor)
            cursor.expect(")")
        else:
            values = _values(cursor)
        if cursor.takes("?"):
            kind = "start"
        else:
            cursor.expect("*")
        if kind in ("start", "lower", "upper") and any(isinstance(v, str) for v in values):
            cursor.fail(f"{kind} needs a number.")
        yield "value" if kind in ("label", "equal") else kind, values


def _values(cursor: Cursor, depth: int = 0) -> tuple[Value, ...]:
    kind, name, _ = cursor.peek()
    if kind != "name" or not cursor.sees("(", ahead=1) or name in FUNCTIONS:
        return (_value(cursor),)
    cursor.next()
    if name not in ("c", "rep"):
        cursor.fail(
            f"there is no modifier {name[:40]}(). Use c, rep, start, label, lower or upper."
        )
    if depth > _MAX_DEPTH:
        cursor.fail("the modifier is nested too deeply.")
    cursor.expect("(")
    values = _values(cursor, depth + 1)
    if name == "rep":
        cursor.expect(",")
        if not cursor.peek().text.isdecimal() or not float(cursor.peek().text):
            cursor.miss("the number of times")
        values *= int(min(float(cursor.next().text), _MAX_VALUES + 1))
    while name == "c" and len(values) <= _MAX_VALUES and cursor.takes(","):
        values += _values(cursor, depth + 1)
    if len(values) > _MAX_VALUES:
        cursor.fail(f"a modifier may have {_MAX_VALUES:,} values.")
    cursor.expect(")")
    return values


def _value(cursor: Cursor) -> Value:
    if cursor.peek().kind in ("name", "text") and not cursor.sees("(", ahead=1):
        token = cursor.next()
        return math.nan if token[:2] == ("name", "NA") else "".join(token.text.split())
    expression = parse_fraction(cursor)
    if expression.labels or not math.isfinite(number := float(expression.at({}))):
        cursor.fail("a fixed value must be a finite number.")
    return number
