"""Time every verb, rule and public function, each in a process of its own.

A module of this package has `cases(folder, scale)`, which writes its inputs to `folder` and yields
a `Case` at a time. `scale` is "small", or "large" for ten times the usual size.
"""

import sys
from typing import NamedTuple


class Case(NamedTuple):
    """`command` runs in the folder."""

    name: str
    interface: str
    size: str
    command: list[str]


def verb(name, size, *arguments):
    return Case(name, "command", size, [sys.executable, "-m", "surveytao", *map(str, arguments)])


def rule(name, size, *arguments):
    return verb(name, size, "run", *arguments)._replace(interface="rule")


def function(name, size, code):
    return Case(name, "Python", size, [sys.executable, "-c", f"import surveytao\n{code}"])
