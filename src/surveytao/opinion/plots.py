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
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from surveytao.figures import theme
from surveytao.figures.traces import trace_plot
from surveytao.posterior.files import open_posterior
from surveytao.posterior.quantities import quantities

MAX_PANELS = 300
_TRACES_OF_EACH = 4
_DIMENSION_COLOURS = (
    theme.ACCENT,
    "#d55e00",
    *theme.CHAINS[:0:-1],
    "#56b4e9",
    theme.INK,
    "#8c6d31",
)
_SURVEYS = "#d55e00"
_ROUND_STEPS = [1, 2, 2.5, 5, 10]


def read_result(path: Path) -> pd.DataFrame:
    text = dict.fromkeys(["country", "parameter", "dimension_name"], str)
    return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=text)


def draw_estimates(folder: Path, title: str, is_simulated: bool) -> None:
    estimates = read_result(folder / "estimates.csv")
    estimates["dimension"] = estimates.get("dimension", 1)
    countries = estimates.groupby("country")["observed"].sum()
    caption = ""
    if len(countries) > MAX_PANELS:
        caption = f" The {MAX_PANELS} most observed of {len(countries)}."
        estimates = estimates[estimates["country"].isin(countries.nlargest(MAX_PANELS).index)]
    _time_series(folder / "time_series", estimates, title, caption, is_simulated)
    if (folder / "survey_scores.csv").exists():
        # A figure apart, because it gives away the surveys, which may be withheld.
        scores = read_result(folder / "survey_scores.csv")
        scores = scores[scores["country"].isin(estimates["country"])]
        _time_series(folder / "survey_scores", estimates, title, caption, is_simulated, scores)
    else:
        for stale in folder.glob("survey_scores.p??"):
            stale.unlink()
    _latest_scores(folder / "latest_scores", estimates, title, caption, is_simulated)


def draw_traces(folder: Path) -> None:
    table = read_result(folder / "diagnostics.csv").set_index("parameter")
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


def canvas(page: Figure, width: float, height: float) -> Axes:
    """One set of axes, in inches from the bottom left. A set for each country is slow."""
    axes = page.add_axes(
        (0, 0, 1, height / (height + theme.HEADER_INCHES)), xlim=(0, width), ylim=(0, height)
    )
    axes.set_axis_off()
    return axes


def _limits(*columns: pd.Series) -> tuple[float, float]:
    """Round figures that take in all these values."""
    values = pd.concat(columns)
    low, *_, high = MaxNLocator(10, steps=_ROUND_STEPS).tick_values(values.min(), values.max())
    return low, high


def _scale(
    table: pd.DataFrame, gaps: int, low: float, high: float
) -> tuple[pd.DataFrame, dict[float, str]]:
    """Fit the intervals into 0-1 on the page; and the ticks' places there."""
    ticks = MaxNLocator(gaps, steps=_ROUND_STEPS, min_n_ticks=3).tick_values(low, high)
    placed = {name: (table[name] - low) / (high - low) for name in ("mean", "q10", "q90")}
    labels = {(tick - low) / (high - low): f"{round(tick, 12) + 0:,g}" for tick in ticks}
    return table.assign(**placed), {
        at: text for at, text in labels.items() if abs(at - 0.5) < 0.501
    }


def _year_ticks(first: float, last: float) -> list[float]:
    """Two or more if they fit, and clear of the next panel's."""
    for gaps in 4, 6:
        locator = MaxNLocator(gaps, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        years = locator.tick_values(first, last)
        if (
            len(ticks := [year for year in years if 0.05 < (year - first) / (last - first) < 0.95])
            > 1
        ):
            break
    return ticks[::2] if gaps > 4 and len(ticks) > 3 else ticks


def _key(axes: Axes, estimates: pd.DataFrame) -> dict[int, tuple[Any, Any]]:
    """Each dimension's colours for lines and bands. If there are several, draw their key."""
    firsts = estimates.drop_duplicates("dimension").sort_values("dimension")
    if len(firsts) == 1:
        return {firsts["dimension"].iloc[0]: (theme.ACCENT, theme.BAND)}
    colours = dict(zip(firsts["dimension"], _DIMENSION_COLOURS, strict=False))
    names = firsts.get("dimension_name", "Dimension " + firsts["dimension"].astype(str))
    axes.legend(
        [Line2D([], [], color=colour, linewidth=3) for colour in colours.values()],
        [short(name, 100 // len(firsts)) for name in names],
        loc="lower right",
        bbox_to_anchor=(0.99, 1),
        ncols=len(firsts),
        frameon=False,
        borderpad=0.2,
        borderaxespad=0,
        handlelength=1,
        columnspacing=1,
    )
    return {dimension: (colour, (colour, 0.25)) for dimension, colour in colours.items()}


def short(name: object, letters: int) -> str:
    text = shorten(str(name), 200)
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _time_series(
    stem: Path,
    estimates: pd.DataFrame,
    title: str,
    note: str,
    is_simulated: bool,
    surveys: pd.DataFrame | None = None,
) -> None:
    shown = [estimates["q10"], estimates["q90"]]
    if surveys is not None:
        shown.append(surveys["score"])
    low, high = _limits(*shown)
    estimates, levels = _scale(estimates, 4, low, high)
    countries = estimates.groupby("country")
    columns = min(len(countries), 9, math.ceil(math.sqrt(1.4 * len(countries))))
    rows = math.ceil(len(countries) / columns)
    pitch_x = max(1.6, 8.4 / columns)
    wide, tall = pitch_x - 0.14, min(2.4, 0.58 * pitch_x)
    width, height = 0.62 + columns * pitch_x, rows * (tall + 0.42) + 0.1
    first, last = estimates["year"].min() - 0.5, estimates["year"].max() + 0.5
    ticks = _year_ticks(first, last)
    dots = "mark years with data" if surveys is None else "are surveys' questions, on this scale"
    caption = f"Posterior mean and 80% band. Dots {dots}.{note}"

    with theme.figure(stem, width, height, title, caption, is_simulated) as page:
        axes = canvas(page, width, height)
        panels, grid, drawn = [], [], []
        for k, (country, series) in enumerate(countries):
            left, bottom = (
                0.55 + k % columns * pitch_x,
                height - (k // columns + 1) * (tall + 0.42) + 0.22,
            )
            placed = {name: bottom + tall * series[name] for name in ("mean", "q10", "q90")}
            x = left + wide * (series["year"] - first) / (last - first)
            drawn.append(series.assign(x=x, bottom=bottom, **placed))
            panels.append(
                [
                    (left, bottom),
                    (left + wide, bottom),
                    (left + wide, bottom + tall),
                    (left, bottom + tall),
                ]
            )
            grid += [
                [(left, bottom + tall * at), (left + wide, bottom + tall * at)] for at in levels
            ]
            axes.text(left, bottom + tall + 0.04, short(country, int(wide * 14)), va="bottom")
            small: Any = {"size": 7, "color": theme.MUTED}
            for tick in ticks:
                at = left + wide * (tick - first) / (last - first)
                grid.append([(at, bottom), (at, bottom + tall)])
                if k + columns >= len(countries) or k // columns % 4 == 3:
                    axes.text(at, bottom - 0.04, f"{tick:.0f}", ha="center", va="top", **small)
            for level in levels if k % columns == 0 else ():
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
        every = pd.concat(drawn)
        if surveys is not None:
            placed_surveys = surveys.merge(every[["country", "year", "x", "bottom"]])
            y = placed_surveys["bottom"] + tall * (placed_surveys["score"] - low) / (high - low)
            axes.scatter(placed_surveys["x"], y, 4, _SURVEYS, linewidth=0, alpha=0.7, zorder=3.5)
            every["observed"] = False  # the surveys already mark those years
        for dimension, pair in _key(axes, estimates).items():
            _draw_series(axes, every[every["dimension"] == dimension], *pair)


def _draw_series(axes: Axes, rows: pd.DataFrame, ink: Any, band: Any) -> None:
    each = [one[["x", "mean", "q10", "q90"]].to_numpy() for _, one in rows.groupby("country")]
    bands = [np.r_[one[:, [0, 2]], one[::-1, [0, 3]]] for one in each]
    axes.add_collection(PolyCollection(bands, color=band, linewidth=0.8, zorder=3))
    axes.add_collection(
        LineCollection([one[:, :2] for one in each], color=ink, linewidth=1, zorder=4)
    )
    dots = rows[rows["observed"]]
    axes.plot(dots["x"], dots["mean"], "o", color=ink, markersize=1.7, zorder=5)


def _latest_scores(
    stem: Path, estimates: pd.DataFrame, title: str, note: str, is_simulated: bool
) -> None:
    scores = estimates.drop_duplicates(["country", "dimension"], keep="last")
    scores, ticks = _scale(scores, 6, *_limits(scores["q10"], scores["q90"]))
    dimensions = scores["dimension"].nunique()
    latest = scores.drop_duplicates("country").sort_values("mean", ascending=False)
    columns = math.ceil(len(latest) / 60)
    rows = math.ceil(len(latest) / columns)
    pitch_x, pitch_y, label_room = max(5.2, 8.4 / columns), 0.11 + 0.06 * dimensions, 2.3
    wide = pitch_x - label_room - 0.3
    width, height = columns * pitch_x, rows * pitch_y + 0.45
    caption = f"Each country's latest estimate: posterior mean and 80% interval.{note}"

    with theme.figure(stem, width, height, title, caption, is_simulated) as page:
        axes = canvas(page, width, height)
        column, row = np.divmod(np.arange(len(latest)), rows)
        left, y = label_room + column * pitch_x, height - (row + 0.5) * pitch_y
        for x, level, country, year in zip(left, y, latest["country"], latest["year"], strict=True):
            axes.text(
                x - 0.08, level, f"{short(country, 25)} ({year})", ha="right", va="center", size=8
            )
        for edge in np.unique(left):
            for tick, label in ticks.items():
                axes.plot([edge + wide * tick] * 2, [0.42, height], color=theme.RULE, linewidth=0.6)
                axes.text(edge + wide * tick, 0.36, label, ha="center", va="top", color=theme.MUTED)
        for k, (dimension, (ink, band)) in enumerate(_key(axes, estimates).items()):
            own = (
                scores[scores["dimension"] == dimension].set_index("country").loc[latest["country"]]
            )
            mean, low, high = (
                left + wide * own[name].to_numpy() for name in ("mean", "q10", "q90")
            )
            line = y - 0.06 * (k - (dimensions - 1) / 2)
            axes.hlines(line, low, high, color=band, linewidth=3.5, zorder=3)
            axes.plot(mean, line, "o", color=ink, markersize=3.8, zorder=4)
