"""What a network analysis returns."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from textwrap import fill
from typing import Any

import pandas as pd

from surveytao.config.network import ANALYSES
from surveytao.network.graph import Network
from surveytao.tables.writing import staged, to_json, write_csv

DIGITS = 10


@dataclass(frozen=True, repr=False)
class NetworkResult:
    """Attributes:
    analysis: Its name, which is also its figure's.
    tables: By the name of their file, the main one first.
    findings: The figures that describe the network as a whole.
    network: With what was found as attributes of its nodes.
    printout: The summary in the form that the method's users know, if there is one.
    """

    analysis: str
    tables: dict[str, pd.DataFrame]
    findings: dict[str, Any]
    network: Network | None = None
    printout: str = ""

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self.tables.values()))

    @property
    def summary(self) -> dict[str, Any]:
        about: dict[str, Any] = {"analysis": self.analysis}
        if network := self.network:
            about |= {"size": network.size, "ties": network.ties, "directed": network.is_directed}
            about["notes"] = list(network.notes)
        return about | self.findings

    @property
    def files(self) -> list[str]:
        figures = [f"{self.analysis}.{kind}" for kind in ("png", "pdf")]
        graph = ["network.graphml"] if self.network else []
        text = ["summary.txt"] if self.printout else []
        return [*(f"{name}.csv" for name in self.tables), "summary.json", *figures, *graph, *text]

    def __repr__(self) -> str:
        plain = {k: v for k, v in self.summary.items() if not isinstance(v, dict | list)}
        body = self.printout or f"{pd.Series(plain).to_string()}\n\n{self.table}"
        return "\n\n".join([body, *(fill(text, 100) for text in self.findings.get("caveats", ()))])

    def to_dict(self) -> dict[str, Any]:
        return self.summary | {name: t.to_dict("records") for name, t in self.tables.items()}

    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        """Write the tables, summary.json, the figure and network.graphml."""
        from surveytao.network.reading.graphml import write_graphml

        plots = import_module(f"surveytao.network.plots.{ANALYSES[self.analysis].plots}")
        summary = self.summary | {"files": self.files}
        with staged(Path(folder)) as staging:
            for name, table in self.tables.items():
                write_csv(table, staging / f"{name}.csv", DIGITS)
            (staging / "summary.json").write_text(to_json(summary), encoding="utf-8")
            if self.printout:
                (staging / "summary.txt").write_text(f"{self!r}\n", encoding="utf-8")
            if self.network:
                write_graphml(self.network, staging / "network.graphml")
            getattr(plots, f"draw_{self.analysis}")(self, staging / self.analysis, is_simulated)
