"""Parse R's formula notation into a tree. What a name or a call means is for each model to say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surveytao.errors import InputError, listing

MAX_CHARACTERS, MAX_TOKENS, MAX_DEPTH = 10_000, 500, 30
_SHOWN = 40  # characters on each side of a fault

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{_NAME}|`[^`]+`)
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<mark>\|\||[-+*/:^|~(),=])
    |(?P<stray>\S)""",
    re.VERBOSE,
)
# How tightly each operator binds, as in R. A sign comes between : and ^.
_POWERS = {"|": 1, "||": 1, "+": 2, "-": 2, "*": 3, "/": 3, ":": 4, "^": 6}
_SIGN_POWER = 5
_TRUTHS = {"TRUE": True, "FALSE": False}


@dataclass(frozen=True)
class Node:
    """Nodes are equal if they read the same, wherever they stand. `str` spells one."""

    at: int = field(compare=False, repr=False, kw_only=True, default=0)


@dataclass(frozen=True)
class Name(Node):
    name: str

    def __str__(self) -> str:
        is_plain = re.fullmatch(_NAME, self.name) and self.name not in _TRUTHS
        return self.name if is_plain else f"`{self.name}`"


@dataclass(frozen=True)
class Literal(Node):
    value: bool | float | str

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'
        return str(self.value).upper() if isinstance(self.value, bool) else f"{self.value:.15g}"


@dataclass(frozen=True)
class Call(Node):
    name: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()

    def __str__(self) -> str:
        named = [f"{Name(key)} = {value}" for key, value in self.keywords]
        return f"{Name(self.name)}({', '.join([*map(str, self.arguments), *named])})"


@dataclass(frozen=True)
class Operation(Node):
    """Two operands, or one for a sign. As in R, brackets are the operator `(`."""

    operator: str
    operands: tuple[Node, ...]

    def __str__(self) -> str:
        if len(self.operands) == 1:
            return f"{self.operator}{self.operands[0]}" + ")" * (self.operator == "(")
        between = self.operator if self.operator in ":^/" else f" {self.operator} "
        return between.join(map(str, self.operands))


@dataclass(frozen=True)
class Formula:
    """`left ~ right`. With no `~`, or nothing before it, `left` is None."""

    text: str
    left: Node | None
    right: Node

    def fault(self, node: Node, cause: str) -> InputError:
        return _fault(self.text, node.at, cause)

    def bind(self, call: Call, names: Sequence[str], required: int = 0) -> dict[str, Node]:
        """A call's arguments by name. Those without one take the names that are left, in order."""
        bound: dict[str, Node] = {}
        takes = f"{call.name}() takes {listing(names) or 'no arguments'}"
        for key, value in call.keywords:
            if key not in names or key in bound:
                raise self.fault(value, f"{key} is given twice" if key in bound else takes)
            bound[key] = value
        free = [name for name in names if name not in bound]
        if len(call.arguments) > len(free):
            raise self.fault(call.arguments[len(free)], takes)
        bound |= zip(free, call.arguments, strict=False)
        if absent := [name for name in names[:required] if name not in bound]:
            raise self.fault(call, f"{call.name}() needs {listing(absent)}")
        return bound


def parse_formula(text: str, is_nested: bool = False) -> Formula:
    """If it `is_nested`, a call's argument may be a formula: the operator `~` with one operand."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have at most {MAX_CHARACTERS:,} characters.")
    parser = _Parser(text, is_nested)
    left = None if parser.next.word == "~" else parser.expression()
    if parser.accept("~") or left is None:
        formula = Formula(text, left, parser.expression())
    else:
        formula = Formula(text, None, left)
    if parser.next.kind != "end":
        raise parser.expected("an operator, such as +,")
    return formula


def _fault(text: str, at: int, cause: str) -> InputError:
    start = max(0, at - _SHOWN)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : at + _SHOWN])
    return InputError(
        f"The formula, at character {at + 1}: {cause}.\n  {excerpt}\n  {' ' * (at - start)}^"
    )


class _Token(NamedTuple):
    kind: str
    word: str
    at: int


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str, is_nested: bool) -> None:
        self._text, self._is_nested, self._depth = text, is_nested, 0
        tokens = [_Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
        if len(tokens) > MAX_TOKENS:
            cause = f"it may have at most {MAX_TOKENS} names, numbers and operators"
            raise _fault(text, tokens[MAX_TOKENS].at, cause)
        self._tokens = [_Token("end", "", len(text)), *reversed(tokens)]

    @property
    def next(self) -> _Token:
        return self._tokens[-1]

    def accept(self, word: str) -> bool:
        return self.next.word == word and bool(self._tokens.pop())

    def expected(self, what: str) -> InputError:
        kind, word, at = self.next
        cause = f"{what} should come here, not {'the end' if kind == 'end' else repr(word[:30])}"
        if kind == "stray":
            hint = ". Put a name with other marks in `backticks`"
            cause = f"this {word} is not closed" if word in "`'\"" else cause + hint
        return _fault(self._text, at, cause)

    def expression(self, above: int = 0) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _fault(self._text, self.next.at, f"it is nested more than {MAX_DEPTH} deep")
        node = self._operand()
        while (power := _POWERS.get(self.next.word, 0)) > above:
            _, word, at = self._tokens.pop()
            right = self.expression(power - (word == "^"))
            node = Operation(word, (node, right), at=at)
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        kind, word, at = self.next
        if self.accept("("):
            node = Operation("(", (self.expression(),), at=at)
            if not self.accept(")"):
                raise self.expected("an operator or )")
            return node
        if self.accept("-") or self.accept("+"):
            return Operation(word, (self.expression(_SIGN_POWER),), at=at)
        if kind not in ("number", "name", "text"):
            raise self.expected("a term")
        self._tokens.pop()
        if kind != "name":
            return Literal(float(word) if kind == "number" else word[1:-1], at=at)
        if word in _TRUTHS:
            return Literal(_TRUTHS[word], at=at)
        return self._call(word.strip("`"), at) if self.accept("(") else Name(word.strip("`"), at=at)

    def _call(self, name: str, at: int) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while not self.accept(")"):
            if (arguments or keywords) and not self.accept(","):
                raise self.expected("a comma or )")
            argument = self._argument()
            if isinstance(argument, Name) and self.accept("="):
                keywords.append((argument.name, self._argument()))
            else:
                arguments.append(argument)
        return Call(name, tuple(arguments), tuple(keywords), at=at)

    def _argument(self) -> Node:
        at = self.next.at
        if self._is_nested and self.accept("~"):
            return Operation("~", (self.expression(),), at=at)
        return self.expression()
