"""The figures of a fit, drawn from its published files."""

import math
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surveytao.figures import theme
from surveytao.figures.traces import trace_plot
from surveytao.posterior.files import open_posterior
from surveytao.posterior.quantities import quantities

MAX_PANELS = 300
_TRACES_OF_EACH = 4


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(
        path, keep_default_na=False, na_values=[""], dtype={"country": str, "parameter": str}
    )


def draw_estimates(folder: Path, title: str, is_simulated: bool) -> None:
    estimates = _read(folder / "estimates.csv")
    countries = estimates.groupby("country")["observed"].sum()
    caption = ""
    if len(countries) > MAX_PANELS:
        caption = f" The {MAX_PANELS} most observed of {len(countries)}."
        estimates = estimates[estimates["country"].isin(countries.nlargest(MAX_PANELS).index)]
    _time_series(folder / "time_series", estimates, title, caption, is_simulated)
    _latest_scores(folder / "latest_scores", estimates, title, caption, is_simulated)


def draw_traces(folder: Path) -> None:
    table = _read(folder / "diagnostics.csv").set_index("parameter")
    by_rhat, rest = table.iloc[:_TRACES_OF_EACH], table.iloc[_TRACES_OF_EACH:]
    worst = pd.concat([by_rhat, rest.nsmallest(_TRACES_OF_EACH, "ess_bulk")])
    with open_posterior(folder / "posterior.nc") as tree:
        found = {
            name: draws[k].copy()
            for names, draws in quantities(tree["posterior"].to_dataset())
            for k, name in enumerate(names)
            if name in worst.index
        }
    traces = {
        f"{str(name)[:50]}:  R-hat {row['rhat']:.3f}, bulk ESS {row['ess_bulk']:.0f}": found[
            str(name)
        ]
        for name, row in worst.iterrows()
    }
    trace_plot(folder / "traces", traces, "The highest R-hats, then the lowest effective sizes")


def _canvas(page: Figure, width: float, height: float) -> Axes:
    """One set of axes, in inches from the bottom left. A set for each country is slow."""
    axes = page.add_axes(
        (0, 0, 1, height / (height + theme.HEADER_INCHES)), xlim=(0, width), ylim=(0, height)
    )
    axes.set_axis_off()
    return axes


def _scale(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[float, str]]:
    """Fit the intervals into 0-1 on the page, between round limits; and the ticks' places there."""
    low = math.floor(5 * table["q10"].min()) / 5
    high = max(math.ceil(5 * table["q90"].max()) / 5, low + 0.2)
    placed = {name: (table[name] - low) / (high - low) for name in ("mean", "q10", "q90")}
    return table.assign(**placed), {
        at: f"{low + at * (high - low):g}" for at in (0, 0.25, 0.5, 0.75, 1)
    }


def _short(name: object, letters: int) -> str:
    text = shorten(str(name), 200)
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _time_series(
    stem: Path, estimates: pd.DataFrame, title: str, note: str, is_simulated: bool
) -> None:
    estimates, levels = _scale(estimates)
    countries = estimates.groupby("country")
    columns = min(len(countries), 9, math.ceil(math.sqrt(1.4 * len(countries))))
    rows = math.ceil(len(countries) / columns)
    pitch_x = max(1.6, 8.4 / columns)
    wide, tall = pitch_x - 0.14, min(2.4, 0.58 * pitch_x)
    width, height = 0.62 + columns * pitch_x, rows * (tall + 0.42) + 0.1
    first, last = estimates["year"].min() - 0.5, estimates["year"].max() + 0.5
    ticks = MaxNLocator(4, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(
        first, last
    )
    ticks = [tick for tick in ticks if 0.05 < (tick - first) / (last - first) < 0.95]
    caption = f"Posterior mean and 80% band. Dots mark years with surveys.{note}"

    with theme.figure(stem, width, height, title, caption, is_simulated) as page:
        axes = _canvas(page, width, height)
        panels, grid, bands, lines, dots = [], [], [], [], []
        for k, (country, series) in enumerate(countries):
            left, bottom = (
                0.55 + k % columns * pitch_x,
                height - (k // columns + 1) * (tall + 0.42) + 0.22,
            )
            x = left + wide * (series["year"].to_numpy() - first) / (last - first)
            mean, low, high = (
                bottom + tall * series[name].to_numpy() for name in ("mean", "q10", "q90")
            )
            panels.append(
                [
                    (left, bottom),
                    (left + wide, bottom),
                    (left + wide, bottom + tall),
                    (left, bottom + tall),
                ]
            )
            grid.append([(left, bottom + tall / 2), (left + wide, bottom + tall / 2)])
            bands.append(np.c_[np.r_[x, x[::-1]], np.r_[low, high[::-1]]])
            lines.append(np.c_[x, mean])
            dots.append(lines[-1][series["observed"].to_numpy()])
            axes.text(left, bottom + tall + 0.04, _short(country, int(wide * 14)), va="bottom")
            small: Any = {"size": 7, "color": theme.MUTED}
            for tick in ticks:
                at = left + wide * (tick - first) / (last - first)
                grid.append([(at, bottom), (at, bottom + tall)])
                if k + columns >= len(countries) or k // columns % 4 == 3:
                    axes.text(at, bottom - 0.04, f"{tick:.0f}", ha="center", va="top", **small)
            for level in (0, 0.5, 1) if k % columns == 0 else ():
                axes.text(
                    left - 0.06,
                    bottom + tall * level,
                    levels[level],
                    ha="right",
                    va="center",
                    **small,
                )
        axes.add_collection(PolyCollection(panels, color=theme.PANEL, zorder=1))
        axes.add_collection(LineCollection(grid, color=theme.RULE, linewidth=0.5, zorder=2))
        axes.add_collection(PolyCollection(bands, color=theme.BAND, linewidth=0.8, zorder=3))
        axes.add_collection(LineCollection(lines, color=theme.ACCENT, linewidth=1, zorder=4))
        axes.plot(*np.concatenate(dots).T, "o", color=theme.ACCENT, markersize=1.7, zorder=5)


def _latest_scores(
    stem: Path, estimates: pd.DataFrame, title: str, note: str, is_simulated: bool
) -> None:
    latest = estimates.drop_duplicates("country", keep="last").sort_values("mean", ascending=False)
    latest, ticks = _scale(latest)
    columns = math.ceil(len(latest) / 60)
    rows = math.ceil(len(latest) / columns)
    pitch_x, pitch_y, label_room = max(5.2, 8.4 / columns), 0.17, 2.3
    wide = pitch_x - label_room - 0.3
    width, height = columns * pitch_x, rows * pitch_y + 0.45
    caption = f"Each country's latest observed year: posterior mean and 80% interval.{note}"

    with theme.figure(stem, width, height, title, caption, is_simulated) as page:
        axes = _canvas(page, width, height)
        column, row = np.divmod(np.arange(len(latest)), rows)
        left, y = label_room + column * pitch_x, height - (row + 0.5) * pitch_y
        for x, level, country, year in zip(left, y, latest["country"], latest["year"], strict=True):
            axes.text(
                x - 0.08, level, f"{_short(country, 25)} ({year})", ha="right", va="center", size=8
            )
        for edge in np.unique(left):
            for tick, label in ticks.items():
                axes.plot([edge + wide * tick] * 2, [0.42, height], color=theme.RULE, linewidth=0.6)
                axes.text(edge + wide * tick, 0.36, label, ha="center", va="top", color=theme.MUTED)
        mean, low, high = (left + wide * latest[name].to_numpy() for name in ("mean", "q10", "q90"))
        axes.hlines(y, low, high, color=theme.BAND, linewidth=3.5, zorder=3)
        axes.plot(mean, y, "o", color=theme.ACCENT, markersize=3.8, zorder=4)
