"""Expand file names on Windows, whose shells leave that to the program."""

import glob
import os
import sys
from collections.abc import Iterable


def command_line() -> list[str]:
    return expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]


def expanded(words: Iterable[str]) -> list[str]:
    """Click's own expansion would take the `~` of the formula `~ edges` for a home folder."""
    result = []
    for word in words:
        if word.startswith(("~/", "~\\")):
            word = os.path.expanduser(word)  # noqa: PTH111, which keeps the rest as it is
        # To Windows, brackets are ordinary letters of a name.
        matches = glob.glob(word.replace("[", "[[]")) if "*" in word or "?" in word else []  # noqa: PTH207
        result += sorted(matches) or [word]
    return result
