"""The figure that sets hand-entered percentages against computed ones."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from surveytao.figures import theme
from surveytao.harmonise.comparing.causes import CAUSES

_WIDTH, _HEIGHT, _SIDE = 10.5, 5.3, 4.6
_MAX_VECTOR_POINTS = 20_000


def draw_marginals(
    stem: Path, table: pd.DataFrame, summary: dict[str, Any], is_simulated: bool
) -> None:
    caption = (
        f"{summary['agrees']:,} of {summary['agrees'] + summary['differs']:,} agree within "
        f"{summary['tolerance']:g} points (pale blue); {summary['no_counterpart']:,} more have no "
        f"counterpart. Support: {summary['rule'].replace('_', ' ')}, of those "
        f"{'asked' if summary['denominator'] == 'asked' else 'who answered'}."
    )
    title = "Entered and computed percentages"
    with theme.figure(stem, _WIDTH, _HEIGHT, title, caption, is_simulated) as page:

        def panel(left: float, width: float) -> Axes:
            full = _HEIGHT + theme.HEADER_INCHES
            return page.add_axes((left / _WIDTH, 0.6 / full, width / _WIDTH, _SIDE / full))

        colours = dict(zip(summary["causes"], theme.CHAINS, strict=False))
        _scatter(panel(0.75, _SIDE), table, colours)
        _causes(panel(5.85, 4.4), summary, colours)


def _scatter(axes: Axes, table: pd.DataFrame, colours: dict[str, str]) -> None:
    table = table.dropna(subset="difference")
    colour = table["cause"].map(lambda cause: colours.get(cause, theme.MUTED))
    colour = colour.mask(table["cause"] == "", theme.INK)
    colour = colour.mask(table["status"] == "agrees", theme.BAND)
    axes.plot([0, 100], [0, 100], color=theme.RULE, linewidth=0.8, zorder=0)
    for shade in theme.BAND, theme.INK, theme.MUTED, *colours.values():
        rows = table[colour == shade]
        axes.plot(
            rows["computed"],
            rows["entered"],
            "o",
            color=shade,
            markersize=5 if len(table) < 300 else 2.6,
            markeredgewidth=0,
            alpha=0.85,
            clip_on=False,
            rasterized=len(table) > _MAX_VECTOR_POINTS,
        )
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="Computed (%)", ylabel="Entered (%)")


def _causes(axes: Axes, summary: dict[str, Any], colours: dict[str, str]) -> None:
    """Bars of rows by cause, which are also the key to the points."""
    bars = [
        (CAUSES[cause], rows["likely"], rows["possible"], colours.get(cause, theme.MUTED))
        for cause, rows in summary["causes"].items()
    ]
    bars += [("Several causes fit", summary["ambiguous"], None, theme.MUTED)]
    bars += [("Nothing tried fits", summary["unexplained"], None, theme.INK)]
    bars = [bar for bar in bars if bar[1] or bar[2]]
    for k, (label, solid, pale, colour) in enumerate(bars):
        axes.barh(k + 0.62, solid, 0.3, color=colour)
        axes.barh(k + 0.62, pale or 0, 0.3, left=solid, color=colour, alpha=0.35)
        rows = f"{solid:,}" if pale is None else f"{solid:,} likely, {pale:,} possible"
        axes.text(0, k + 0.4, f"{label}: {rows}")
    if not bars:
        axes.text(0, 0.4, "No row differs.", color=theme.MUTED)
    axes.set(ylim=(max(len(bars), 10), 0), xlim=(0, None))
    axes.set_axis_off()
