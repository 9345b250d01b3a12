"""Parse the R in one cell into a tree. An operator is a call named by its sign."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from surveytao.errors import InputError

MAX_CHARACTERS = 20_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""[^\S\n]*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?)L?
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\u201c[^\u201c\u201d]*\u201d)
      | (?P<name>(?:[^\W\d_]|\.)[\w.]*(?:::[\w.]+)?|`[^`]+`)
      | (?P<sign><-|[=!<>]=|%[^%\s]*%|\|>|[-\u2013\u2212+*/:<>=!&|$,;()\[\]\n])
      | (?P<unknown>\S)
    )""",
    re.VERBOSE,
)
# R's operators, from the loosest to the tightest.
_LEVELS = ["<-", "|", "&", "not", "== != < <= > >=", "+ -", "* /", "%>% |> %in%", ":", "minus", "$"]
_BINDING = {sign: k for k, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_PREFIXES = {"!": "not", "-": "minus"}


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Node", ...] = ()
    named: tuple[tuple[str, "Node"], ...] = ()
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        inner = (*self.arguments, *(node for _, node in self.named))
        depth = 1 + max((node.depth for node in inner if isinstance(node, Call)), default=0)
        object.__setattr__(self, "depth", _within_depth(depth))


type Node = float | str | Name | Call


def parse_statements(code: str) -> list[Node]:
    if len(code) > MAX_CHARACTERS:
        raise InputError(f"a cell of R may have at most {MAX_CHARACTERS:,} characters")
    return _Parser(code).statements()


@lru_cache(2**10)
def parse(code: str) -> Node:
    if len(statements := parse_statements(code)) != 1:
        raise InputError("it must be one R expression")
    return statements[0]


def describe(node: Node) -> str:
    """A few words that point to a node, for messages."""
    match node:
        case Call(function):
            return f"{function[:60]}()" if function[0].isalpha() else f"this use of {function[:60]}"
        case Name(name):
            return f"the name {name[:60]}"
    return repr(node)[:60] if isinstance(node, str) else f"{node:g}"


def _within_depth(depth: int) -> int:
    if depth > MAX_DEPTH:
        raise InputError(f"R may be nested at most {MAX_DEPTH} deep")
    return depth


def _unquote(token: str) -> str:
    if escape := next((e for e in re.findall(r"\\(.)", token) if e not in "\\\"'"), None):
        raise InputError(f"write the character itself in place of \\{escape}")
    return re.sub(r"\\(.)", r"\1", token[1:-1])


class _Parser:
    def __init__(self, code: str) -> None:
        self.tokens: list[tuple[str, str]] = []
        brackets = 0
        for found in _TOKEN.finditer(code):
            kind = found.lastgroup or ""
            # Spreadsheets and word processors turn a minus into a dash.
            token = "-" if found[kind] in ("\u2013", "\u2212") else found[kind]
            brackets += (token in ("(", "[")) - (token in (")", "]"))
            # A line break ends a statement only where one can end.
            if token != "\n":
                self.tokens.append((kind, token))
            elif not brackets and self.tokens and not self._is_operator(self.tokens[-1]):
                self.tokens.append((kind, ";"))
        self.tokens = [("end", ""), *reversed(self.tokens)]

    @staticmethod
    def _is_operator(token: tuple[str, str]) -> bool:
        return token[0] == "sign" and token[1] in _BINDING

    def _take(self, sign: str) -> bool:
        return self.tokens[-1] == ("sign", sign) and bool(self.tokens.pop())

    def _unexpected(self) -> InputError:
        token = self.tokens[-1][1]
        return InputError(f"{token[:40]!r} is out of place" if token else "the R ends too soon")

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected()

    def statements(self) -> list[Node]:
        nodes = []
        while len(self.tokens) > 1:
            if not self._take(";"):
                nodes.append(self._expression(0, 0))
                if len(self.tokens) > 1:
                    self._expect(";")
        return nodes

    def _expression(self, looser: int, depth: int) -> Node:
        node = self._operand(depth := _within_depth(depth + 1))
        while True:
            sign = self.tokens[-1][1]
            if looser < _BINDING["$"] and self._take("["):
                node = Call("[", (node, self._expression(0, depth)))
                self._expect("]")
            elif self._is_operator(self.tokens[-1]) and _BINDING[sign] > looser:
                self.tokens.pop()
                node = _join(sign, node, self._expression(_BINDING[sign], depth))
            else:
                return node

    def _operand(self, depth: int) -> Node:
        for sign, level in _PREFIXES.items():
            if self._take(sign):
                return Call(sign, (self._expression(_BINDING[level], depth),))
        if self._take("("):
            node = self._expression(0, depth)
            self._expect(")")
            return node
        if self.tokens[-1][0] not in ("number", "text", "name"):
            raise self._unexpected()
        kind, token = self.tokens.pop()
        if kind != "name":
            return float(token) if kind == "number" else _unquote(token)
        name = token[1:-1] if token[0] == "`" else token.rpartition("::")[2]
        return self._call(name, depth) if self._take("(") else Name(name)

    def _call(self, function: str, depth: int) -> Call:
        arguments: list[Node] = []
        named: list[tuple[str, Node]] = []
        while not self._take(")"):
            if arguments or named:
                self._expect(",")
            node = self._expression(0, depth)
            if isinstance(node, str | Name) and self._take("="):
                name = node.name if isinstance(node, Name) else node
                named.append((name, self._expression(0, depth)))
            else:
                arguments.append(node)
        return Call(function, tuple(arguments), tuple(named))


def _join(sign: str, left: Node, right: Node) -> Call:
    match sign, right:
        case "%>%" | "|>", Call(function, arguments, named):
            return Call(function, (left, *arguments), named)
        case "%>%", Name(function):
            return Call(function, (left,))
    return Call(sign, (left, right))
