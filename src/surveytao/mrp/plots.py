"""MRP's estimates beside the respondents' own means."""

import json
from pathlib import Path
from textwrap import shorten, wrap

import numpy as np
import pandas as pd

from surveytao.figures import theme

MAX_ROWS = 120
_ROW_INCHES, _LINE_INCHES, _WIDTH = 0.23, 0.14, 8.0
_SERIES = (
    ("Raw mean", ["raw_mean", "raw_low", "raw_high"], theme.MUTED, "x", -0.26),
    (
        "Weighted mean",
        ["weighted_mean", "weighted_low", "weighted_high"],
        theme.CHAINS[1],
        "s",
        0.26,
    ),
    ("MRP", ["mean", "q10", "q90"], theme.ACCENT, "o", 0.0),
)
_SCALES = {"binary": "Share", "ordinal": "Mean response", "continuous": "Mean"}


def draw_estimates(folder: Path, title: str | None = None, is_simulated: bool = False) -> None:
    """Draw `estimates.png` and `.pdf` from the files in an MRP's folder."""
    facts = json.loads((folder / "diagnostics.json").read_bytes())
    by = facts["by"]
    table = pd.read_csv(
        folder / "estimates.csv",
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(by, str),
    )
    caption = "Points are means, and lines are 80% intervals."
    if len(table) > MAX_ROWS:
        caption += f" The {MAX_ROWS} most populous of {len(table):,} groups."
        table = table.nlargest(MAX_ROWS, "population").sort_index()
    if len(by) == 1 and by[0].casefold() != "year":
        table = table.sort_values("mean", ascending=False)
    names = [shorten(" ".join(row), 40) or "All" for row in table[by].to_numpy(str)]
    notes = [line for note in facts["notes"] for line in wrap(note, 140, max_lines=2)]

    rows, foot = _ROW_INCHES * max(len(table), 3), 0.7 + _LINE_INCHES * len(notes)
    height, left = rows + foot + 0.3, 0.4 + 0.068 * max(map(len, names))
    title = shorten(title or f"MRP of {facts['outcome']}", 75)
    with theme.figure(folder / "estimates", _WIDTH, height, title, caption, is_simulated) as page:
        whole = height + theme.HEADER_INCHES
        box = left / _WIDTH, foot / whole, (_WIDTH - left - 0.85) / _WIDTH, rows / whole
        axes, y = page.add_axes(box), np.arange(len(table))
        for row in y[::2]:
            axes.axhspan(row - 0.5, row + 0.5, color=theme.PANEL, linewidth=0, zorder=0)
        for label, columns, colour, marker, shift in _SERIES:
            if columns[0] in table:
                mean, low, high = table[columns].to_numpy(float).T
                axes.hlines(y + shift, low, high, colour, linewidth=0.8 if shift else 1.5)
                size = 2.8 if shift else 4.2
                axes.plot(mean, y + shift, marker, color=colour, markersize=size, label=label)
        axes.set_yticks(y, names, color=theme.INK)
        axes.set(ylim=(len(table) - 0.5, -0.5), xlabel=_SCALES[facts["family"]])
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x", color=theme.RULE, linewidth=0.5)
        axes.set_axisbelow(True)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderpad=0)
        sizes = [(-0.95, "n"), *((k, f"{n:,.0f}") for k, n in enumerate(table["n"]) if n >= 0)]
        for row, text in sizes:
            place = axes.get_yaxis_transform()
            axes.text(1.09, row, text, transform=place, ha="right", va="center", color=theme.MUTED)
        inches = page.dpi_scale_trans
        page.text(0.25, 0.15, "\n".join(notes), transform=inches, size=7.5, color=theme.MUTED)
