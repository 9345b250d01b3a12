"""Keep single answers, this machine's paths and credentials out of what is sent to others."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from surveytao.remote.urls import without_secrets

FEWEST = 5  # the mean of fewer respondents is close to being their answers
_URL = re.compile(r"\b[a-zA-Z][\w+.-]{1,15}://\S*[^\s.,;)]")
_PATH = re.compile(
    r"""(?<![^\s'"(=,;])(?:(?:~|file://)?(?:/[^\s/<>]+)+/|(?:[A-Za-z]:|\\)[\\/](?:[^\s\\/]+[\\/])*)"""
    r"(?=[^\s/\\])"
)


def sample_means(estimates: pd.DataFrame) -> list[str]:
    """The columns of an MRP's estimates that are its respondents' own, and not the model's."""
    after_groups = list(estimates)[list(estimates).index("mean") :]
    return [name for name in after_groups if name.startswith(("raw_", "weighted_"))]


def paths_in(settings: Any) -> Iterator[Path]:
    """Every path in a dump of settings, however deep."""
    if isinstance(settings, Path):
        yield settings
    elif isinstance(settings, dict | list | tuple):
        for inner in settings.values() if isinstance(settings, dict) else settings:
            yield from paths_in(inner)


class Scrubber:
    """Shortens an absolute path to its last name. Those in `known` may hold spaces."""

    def __init__(self, known: Iterable[Path]) -> None:
        whole = {str(p) for p in known if p.is_absolute() and len(p.parts) > 2}
        self._known = sorted(whole, key=lambda path: (-len(path), path))

    def __call__(self, text: str) -> str:
        if "/" not in text and "\\" not in text:
            return text
        for path in self._known:
            if path in text:
                text = text.replace(path, PureWindowsPath(path).name)
        return _URL.sub(lambda url: without_secrets(url[0]), _PATH.sub("", text))

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy(deep=False)
        for name in table.select_dtypes(["str", "object"]):
            found = {text: self(text) for text in table[name].unique() if isinstance(text, str)}
            if changed := {text: new for text, new in found.items() if new != text}:
                table[name] = table[name].replace(changed)
        return table
