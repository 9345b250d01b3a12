"""Draw a chart of the page as PNG and PDF."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from surveytao.figures import theme
from surveytao.report.charts import Chart, Mark, Panel
from surveytao.report.wording import plain, shortened

_WIDTH, _PLOT_INCHES, _TOP, _FOOT = 10.0, 2.9, 0.6, 0.55
_ROW_INCHES = {"rows": 0.18, "tight": 0.14}
_POINTS_A_PIXEL, _INCHES_A_LETTER, _LONGEST = 0.7, 0.066, 28


def draw_chart(stem: Path, chart: Chart, title: str, caption: str, is_simulated: bool) -> None:
    pitch, slot = _ROW_INCHES.get(chart.layout), (_WIDTH - 0.25) / len(chart.panels)
    talls = [pitch * len(p.rows) if pitch else _PLOT_INCHES for p in chart.panels]
    height = max(talls) + _FOOT + (_TOP if chart.panels[0].title else 0.3)
    whole = np.array([_WIDTH, height + theme.HEADER_INCHES] * 2)
    heading = shortened(plain(title), 80), fill(plain(caption), 125, max_lines=3)
    longest = max((len(label) for panel in chart.panels for label, _ in panel.rows), default=0)
    with theme.figure(stem, _WIDTH, height, *heading, is_simulated) as page:
        for k, (panel, tall) in enumerate(zip(chart.panels, talls, strict=True)):
            left = 0.35 + 0.9 * _INCHES_A_LETTER * min(longest, _LONGEST) if panel.rows else 0.75
            wide = slot - left - 0.5 * bool(panel.rows)
            box: Any = np.array([k * slot + left, _FOOT + max(talls) - tall, wide, tall]) / whole
            _draw_panel(page.add_axes(box), panel)
            for text, lift, weight in (panel.title, 0.3, "bold"), (panel.note, 0.12, "normal"):
                place = k * slot + 0.25, _FOOT + max(talls) + lift
                text = shortened(plain(text), int(slot / _INCHES_A_LETTER))
                page.text(*place, text, transform=page.dpi_scale_trans, weight=weight)
        if chart.key:
            keys = [Line2D([], [], color=colour, linewidth=6) for colour in chart.key.values()]
            page.legend(
                keys,
                list(chart.key),
                loc="center right",
                bbox_to_anchor=(0.98, (height - 0.1) / whole[1]),
                ncols=len(keys),
                frameon=False,
                handlelength=1,
            )


def _draw_panel(axes: Axes, panel: Panel) -> None:
    x, y = panel.x, panel.y
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
    axes.set_xticks(list(x.ticks), list(x.ticks.values()))
    axes.set_yticks(list(y.ticks), list(y.ticks.values()))
    axes.set(xlabel=plain(x.label), ylabel=plain(y.label))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for mark in panel.grid, *panel.marks:
        if len(mark.shapes):
            _draw_mark(axes, mark)
    beside: Any = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 7.5}
    for row, (label, value) in enumerate(panel.rows):
        axes.text(-0.015, row, shortened(plain(label), _LONGEST), ha="right", **beside)
        axes.text(1.015, row, value, color=theme.MUTED, **beside)
    for across, up, label in panel.labels:
        axes.annotate(
            label, (across, up), (0, 3), textcoords="offset points", ha="center", size=6, alpha=0.7
        )


def _draw_mark(axes: Axes, mark: Mark) -> None:
    width = _POINTS_A_PIXEL * mark.width
    style: Any = {"color": mark.colour, "alpha": mark.opacity}
    if mark.kind == "dots":
        x, y = np.concatenate(mark.shapes).T
        axes.plot(x, y, "o", markersize=width, markeredgewidth=0, clip_on=False, **style)
    elif mark.kind == "area":
        axes.add_collection(PolyCollection(mark.shapes, linewidth=0, zorder=2, **style))
    else:
        cap = "butt" if mark.kind == "bar" else "round"
        axes.add_collection(LineCollection(mark.shapes, linewidth=width, capstyle=cap, **style))
