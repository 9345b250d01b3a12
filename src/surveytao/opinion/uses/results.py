"""What an analysis of fits returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.tables.result import Result


@dataclass(repr=False)
class Analysis(Result):
    """`summary` has the settings, the sample and what was left out of it."""

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    _draw: Callable[[Path, bool], None]

    def _write_more(self, folder: Path, is_simulated: bool) -> None:
        self._draw(folder, is_simulated)
