"""What a regression's formula means: its outcome, terms and fixed effects, and what they read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surveytao.formula.syntax import Call, Literal, Name, Node, Operation, parse_formula
from surveytao.formula.terms import expand

MAX_LAG, MAX_READS = 400, 5_000
_FUNCTIONS: dict[str, Any] = {"log": np.log, "sqrt": np.sqrt, "exp": np.exp, "I": np.positive}
_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}


class Variable(NamedTuple):
    """A column as it stood `lag` years earlier."""

    name: str
    lag: int = 0
    is_factor: bool = False

    def __str__(self) -> str:
        return f"lag({self.name}, {self.lag})" if self.lag else self.name


# Each is a pd.Categorical, or numbers by row, or numbers by draw and row.
type Values = Mapping[Variable, Any]
type Expression = Callable[[Values], Any]


class Model:
    """`outcome ~ terms | fixed effects`, with errors clustered by the column `cluster`."""

    def __init__(self, text: str, cluster: str | None = None) -> None:
        self.formula = formula = parse_formula(text)
        if formula.left is None:
            raise formula.fault(Node(), "it needs an outcome, as in y ~ opinion")
        if isinstance(formula.left, Operation):
            raise formula.fault(formula.left, "there is one outcome. For arithmetic, use I()")
        self.outcome, right, effects = formula.left, formula.right, []
        if isinstance(right, Operation) and right.operator == "|":
            effects = expand(formula, right.operands[1]).terms
            right = right.operands[0]
        terms, intercept = expand(formula, right)
        if (self.outcome,) in terms:
            raise formula.fault(self.outcome, "the outcome is also among the terms")
        self.terms = sorted(terms, key=len)
        self.has_intercept = intercept is not False and not effects
        if not (terms or self.has_intercept):
            raise formula.fault(right, "there are no terms to estimate")

        self._reads: list[Variable] = []
        parts = dict.fromkeys([self.outcome, *(node for term in terms for node in term)])
        self.expressions = {node: self._compile(node, 0) for node in parts}
        self.effects = {
            ":".join(map(str, term)): [self._compile(node, 0, is_factor=True) for node in term]
            for term in effects
        }
        self.cluster = self._compile(Name(cluster), 0, is_factor=True) if cluster else None
        self.variables = list(dict.fromkeys(self._reads))

    def _compile(self, node: Node, lag: int, is_factor: bool = False) -> Expression:
        """Lags are pushed down to the names, so that each is one look-up by calendar year."""
        match node:
            case Name(name):
                if len(self._reads) == MAX_READS:
                    raise self.formula.fault(node, "there are too many differences of differences")
                self._reads.append(variable := Variable(name, lag, is_factor))
                return lambda values: values[variable]
            case Call("factor"):
                return self._compile(self.formula.bind(node, ["x"], 1)["x"], lag, is_factor=True)
            case Call("lag"):
                inner, years = self._lagged(node)
                return self._compile(inner, lag + years, is_factor)
            case Operation("|" | "||"):
                cause = "there are no random effects. Fixed ones follow one |, as in y ~ x | a + b"
                raise self.formula.fault(node, cause)
            case _ if is_factor:
                raise self.formula.fault(node, "a factor must be a column, or the lag of one")
            case Call("diff"):
                inner, years = self._lagged(node)
                return self._apply(np.subtract, (inner, lag), (inner, lag + years))
            case Call(name) if name in _FUNCTIONS:
                inner = self.formula.bind(node, ["x"], 1)["x"]
                return self._apply(_FUNCTIONS[name], (inner, lag))
            case Operation("(" | "+" | "-" as sign, (inner,)):
                return self._apply(np.negative if sign == "-" else np.positive, (inner, lag))
            case Operation(operator, (left, right)) if operator in _ARITHMETIC:
                return self._apply(_ARITHMETIC[operator], (left, lag), (right, lag))
            case Literal(float(number)):
                return lambda values: np.float64(number)
            case Call(name):
                known = ", ".join(["lag", "diff", "factor", *_FUNCTIONS])
                raise self.formula.fault(node, f"there is no function {name}; there are {known}")
        raise self.formula.fault(node, "this is not a column, a number or arithmetic")

    def _lagged(self, call: Call) -> tuple[Node, int]:
        bound = self.formula.bind(call, ["x", "k"], 1)
        years = str(bound.get("k", 1))
        if not years.removeprefix("-").isdecimal() or abs(int(years)) > MAX_LAG:
            raise self.formula.fault(bound["k"], f"k must be a whole number up to {MAX_LAG}")
        return bound["x"], int(years)

    def _apply(self, function: Any, *operands: tuple[Node, int]) -> Expression:
        expressions = [self._compile(node, lag) for node, lag in operands]

        def apply(values: Values) -> Any:
            found = [expression(values) for expression in expressions]
            for (node, _), value in zip(operands, found, strict=True):
                if isinstance(value, pd.Categorical):
                    raise self.formula.fault(node, f"{node} holds categories, not numbers")
            with np.errstate(all="ignore"):  # the design names the rows that are not finite
                return function(*found)

        return apply
