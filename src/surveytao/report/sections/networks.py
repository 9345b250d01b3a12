"""A section for each network entry, made from its summary.json whatever the analysis."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.countries.registry import Registry
from surveytao.report.blocks import Facts, Figure, Notes, Section, Table, Text
from surveytao.report.results import Results, read_heading, read_json, read_table
from surveytao.report.wording import cell, counted, heading, joined, shortened

_NOT_FINDINGS = {"notes", "caveats", "files", "verdict"}
_HEADLINES = "communities groups modularity transitivity transitivity_undirected"
_HEADLINES += " mean_distance accuracy baseline_accuracy"
_NODE_COLUMNS = {"id", "source", "target", "node", "ego", "alter", "members", "row"}
_MOST_FACTS, _MOST_ROWS, _SHORT_TABLE, _MOST_COUNTRIES = 48, 50, 15, 1000
_LEAST_KNOWN = 0.9


def network_section(results: Results, name: str) -> Section:
    settings, folder = results.study.network[name], results.folder / "network" / name
    section, summary = (
        Section(f"network-{name}", "Network", name),
        read_json(folder / "summary.json"),
    )
    nodes = _Nodes(results, name, folder, summary.get("size"))
    files = [file for file in summary["files"] if re.fullmatch(r"\w[\w.-]*", file)]
    tables = {
        re.sub(r"\W", "_", file[:-4]): read_table(folder / file)
        for file in files
        if file.endswith(".csv")
    }
    shown = {stem: table for stem, table in tables.items() if not nodes.are_in(table)}
    caveats = [nodes.unnamed(str(text)) for text in summary.get("caveats") or []]
    purpose = " ".join((type(settings).__doc__ or "").split())
    finding = nodes.unnamed(summary.get("verdict") or _headline(summary, shown))
    figures = [file[:-4] for file in files if file.endswith(".png") and not nodes.are_private]
    if figures and (title := read_heading(folder / figures[0])[0]):
        finding = (
            f"{title}: {finding}" if finding and not summary.get("verdict") else finding or title
        )
    if finding:
        section.findings.append(finding)
    if caveats:
        more = f" It has {counted(len(caveats) - 1, 'more caveat')}." * (len(caveats) > 1)
        section.check(False, "Caveats", caveats[0] + more)
    if summary.get("converged") is False:
        section.check(False, "Convergence", "The analysis did not converge.")
    section.add(
        Text(finding, "lead"),
        Text(purpose, "aside"),
        Notes("Caveats", caveats, is_warning=True),
        Facts(dict(list(_findings(summary, nodes))[:_MOST_FACTS]), is_large=False),
    )
    if nodes.are_private:
        text = (
            "Its nodes may be people, so its figure and any table of nodes or ties are left out. "
            f"They are in network/{name} among the study's results."
        )
        section.add(Text(text, "aside"))
    for stem in figures:
        section.add(Figure(re.sub(r"\W", "_", stem), heading(stem), source=folder / stem))
    for stem, table in shown.items():
        is_main = stem == next(iter(tables))
        rows, caption = table, ""
        if len(table) > _MOST_ROWS and "probability" in table:
            rows = table.sort_values("probability", ascending=False, kind="stable")
            caption = "The most probable come first."
        most = 4 * _MOST_ROWS if is_main and len(table) <= 4 * _MOST_ROWS else _MOST_ROWS
        is_folded = not is_main and len(table) > _SHORT_TABLE
        most *= is_main or len(table) <= 10 * _MOST_ROWS
        section.add(Table(stem, heading(stem), table, caption, rows, is_folded, most))
    section.add(Notes("Notes", [nodes.unnamed(str(note)) for note in summary.get("notes") or []]))
    return section


class _Nodes:
    """Countries and items may be named. The nodes of a user's own file may be respondents."""

    def __init__(self, results: Results, name: str, folder: Path, size: int | None) -> None:
        study, settings = results.study, results.study.network[name]
        is_built = settings.choose_fit(list(study.opinion)) or getattr(settings, "ties", None)
        self.are_private, self._size = bool(settings.files) and not is_built, size
        self.ids: set[str] = set()
        if self.are_private:
            self.ids = _node_ids(folder)
            if 0 < len(self.ids) <= _MOST_COUNTRIES:
                registry = Registry(study.countries.aliases, study.countries.units)
                # Two letters could as well be initials.
                known = sum(len(each) > 2 and bool(registry.find(each)) for each in self.ids)
                self.are_private = known < _LEAST_KNOWN * len(self.ids)
        # A number in a sentence or a table is far more often a count than a node.
        self._names = {each for each in self.ids if not re.fullmatch(r"\d{1,5}", each)}

    def unnamed(self, text: str) -> str:
        if self.are_private:
            for name in sorted((n for n in self._names if n in text), key=lambda n: (-len(n), n)):
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[a node]", text)
        return text

    def are_in(self, table: pd.DataFrame) -> bool:
        """Whether private nodes are the table's rows, or are named in it."""
        if not self.are_private:
            return False
        words = {str(word) for name in table.select_dtypes("str") for word in table[name].unique()}
        words |= set(table)
        return (
            bool(_NODE_COLUMNS & set(table))
            or (len(table) == self._size and len(table) > _SHORT_TABLE)
            or (not self.ids and len(table) > _SHORT_TABLE)
            or any(self.unnamed(word) != word for word in words)
        )


def _node_ids(folder: Path) -> set[str]:
    if (graph := folder / "network.graphml").exists():
        found = re.findall(r'<node id="([^"]*)"', graph.read_text(encoding="utf-8"))
        return set(map(html.unescape, found))
    nodes = read_table(folder / "nodes.csv") if (folder / "nodes.csv").exists() else {}
    return set(nodes["id"].dropna()) if "id" in nodes else set()


def _findings(summary: dict[str, Any], nodes: _Nodes) -> Iterator[tuple[str, str]]:
    def is_plain(value: Any) -> bool:
        return isinstance(value, str | int | float)

    for key, value in summary.items():
        if key in _NOT_FINDINGS:
            continue
        inner = value if isinstance(value, dict) and len(value) <= 8 else {"": value}
        for part, figure in inner.items():
            name = heading("nodes" if key == "size" else key) + f": {part}".replace(
                "_", " "
            ) * bool(part)
            if nodes.are_private and (key in _NODE_COLUMNS or part in nodes.ids):
                continue
            if is_plain(figure):
                yield name, shortened(nodes.unnamed(cell(figure, part or key)), 300)
            elif isinstance(figure, list) and figure and all(map(is_plain, figure)):
                yield name, cell(len(figure)) if nodes.are_private else joined(map(cell, figure), 8)


def _headline(summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> str:
    """Its size, and such well-known figures as it has."""
    figures = {key: summary.get(key) for key in _HEADLINES.split()}
    statistics = tables.get("statistics", pd.DataFrame())
    if {"statistic", "mean"} <= set(statistics):
        means = dict(zip(statistics["statistic"], statistics["mean"], strict=True))
        figures |= {key: means[key] for key in ("morans_i", "modularity") if key in means}
    said = [
        counted(value, "community" if key == "communities" else "group")
        if key in ("communities", "groups")
        else f"{heading(key) if key == 'morans_i' else key.replace('_', ' ')} {cell(value)}"
        for key, value in figures.items()
        if isinstance(value, int | float) and pd.notna(value)
    ]
    sizes = [
        counted(summary[key], word)
        for key, word in (("size", "node"), ("ties", "tie"))
        if isinstance(summary.get(key), int) and summary[key]
    ]
    text = ", with ".join(filter(None, [joined(sizes), joined(said)]))
    if chance := summary.get("ties_by_chance"):
        text += f". Chance alone would give up to about {counted(chance, 'tie')}"
    return f"{text}." * bool(text)
