"""What a section of the report is made of. The template renders each block by its class's name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from surveytao.report.charts import Chart, Picker

type Status = Literal["caution", "pass", "untested"]


@dataclass
class Heading:
    stem: str
    text: str


@dataclass
class Text:
    text: str
    tone: Literal["plain", "lead", "aside"] = "plain"


@dataclass
class Notes:
    title: str
    texts: list[str]
    is_warning: bool = False


@dataclass
class Facts:
    """Figures by their names."""

    values: dict[str, str]
    is_large: bool = True


@dataclass
class Table:
    """`data` is the CSV file. The page has the `most` first rows of `shown`, or else of `data`."""

    stem: str
    title: str
    data: pd.DataFrame
    caption: str = ""
    shown: pd.DataFrame | None = None
    is_folded: bool = False
    most: int = 200


@dataclass
class Figure:
    """`source` is a stage's own PNG and PDF, without the suffix. Lacking one, `chart` is drawn."""

    stem: str
    title: str
    caption: str = ""
    chart: Chart | None = None
    source: Path | None = None
    is_folded: bool = False


type Block = Heading | Text | Notes | Facts | Table | Figure | Picker


@dataclass
class Check:
    """An answer to "can it be trusted?", and the stem of the heading that has the evidence."""

    status: Status
    title: str
    text: str
    stem: str = ""
    has_more: bool = False  # than `text` says


@dataclass
class Section:
    """`key` starts its anchors and file names. The fields after `blocks` go to the summary."""

    key: str
    kind: str
    name: str = ""
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    glimpse: Chart | None = None  # a few rows of its main figure
    gloss: str = ""  # what its findings' numbers mean
    caveat: str = ""

    def add(self, *blocks: Block | None) -> None:
        """Blocks with nothing to show are passed over."""
        for block in blocks:
            match block:
                case None | Notes(texts=[]) | Text(text=""):
                    pass
                case Table(data=data) if data.empty:
                    pass
                case Figure(chart=None, source=Path() as stem) if not Path(f"{stem}.png").exists():
                    pass
                case _:
                    self.blocks.append(block)

    def check(self, is_sound: bool, title: str, text: str, stem: str = "") -> None:
        self.checks.append(Check("pass" if is_sound else "caution", title, text, stem))
