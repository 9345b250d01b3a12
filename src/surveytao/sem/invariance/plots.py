"""Figures of an invariance analysis."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from surveytao.figures.theme import ACCENT, CHAINS, INK, MUTED, PANEL, RULE, WARNING, figure

_ROW_INCHES, _LEAST_WIDTH, _LONGEST_NAME, _MOST_FACTORS = 0.22, 7.5, 28, 6
_STRONGEST = 0.8  # the difference with the deepest colour
_COLOURS = LinearSegmentedColormap.from_list("difference", [ACCENT, PANEL, WARNING]).with_extremes(
    bad="white"
)


def _short(names: pd.Index) -> list[str]:
    return [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in names]


def _inches(names: list[str]) -> float:
    return 0.075 * max(map(len, names))


def _axes(page: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = page.get_size_inches()
    return page.add_axes((left / across, bottom / up, width / across, height / up))


def plot_pairs(pairs: pd.DataFrame, present: pd.DataFrame, stem: Path, is_simulated: bool) -> None:
    """A cell for each group and item, coloured where the item works differently."""
    groups, items = _short(present.index), _short(present.columns)
    is_upright = _inches(items) < 0.6
    left, top = 0.4 + _inches(groups), 0.3 if is_upright else 0.2 + _inches(items)
    width, height = 0.62 * len(items), _ROW_INCHES * len(groups)
    caption = (
        "Difference from the other groups, in the item's standard deviations.\n"
        "T thresholds, L loading, I intercept; * could not be freed."
    )
    title = "Where items work differently" if len(pairs) else "No item works differently"
    size = max(left + width + 0.3, _LEAST_WIDTH), height + top + 0.25
    with figure(stem, *size, title, caption, is_simulated) as page:
        axes, values = _axes(page, left, 0.2, width, height), np.where(present, 0, np.nan)
        for pair in pairs.drop_duplicates(["group", "item"]).itertuples():
            y, x = present.index.get_loc(pair.group), present.columns.get_loc(pair.item)
            values[y, x] = pair.difference
            text = f"{pair.differs_in[0].upper()} {pair.difference:+.2f}" + "*" * (not pair.freed)
            colour = "white" if abs(pair.difference) > 0.6 * _STRONGEST else INK
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=7, color=colour)
        for y, x in np.argwhere(~present.to_numpy()):
            axes.text(x + 0.5, y + 0.5, "lacking", ha="center", va="center", size=7, color=MUTED)
        values = np.where(values == 0, 0, values + 0.08 * np.sign(values))
        axes.pcolormesh(values, cmap=_COLOURS, vmin=-_STRONGEST, vmax=_STRONGEST, ec="white", lw=1)
        axes.set_xticks(np.arange(len(items)) + 0.5, items, rotation=0 if is_upright else 90)
        axes.set_yticks(np.arange(len(groups)) + 0.5, groups)
        axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=INK)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()


def plot_means(
    means: pd.DataFrame, model: str, alignment: pd.DataFrame | None, stem: Path, is_simulated: bool
) -> None:
    """A panel for each factor, with the groups in the order of the first."""
    series = {}
    if len(means):
        ratios = (
            (means.std_mean / means["mean"]).groupby(means.factor).transform("median").fillna(1)
        )
        scaled = {name: means[name] * ratios for name in ("mean", "ci_lower", "ci_upper")}
        series[f"{model} model"] = means.assign(**scaled), ACCENT
    if alignment is not None:
        series["alignment"] = alignment, CHAINS[1]
    every = pd.concat([table for table, _ in series.values()])
    factors = list(dict.fromkeys(every.factor))[:_MOST_FACTORS]
    order = pd.Index(every.drop_duplicates("group").sort_values("mean").group)
    left, height = 0.4 + _inches(_short(order)), max(_ROW_INCHES * len(order), 1)
    panel = max((_LEAST_WIDTH - left) / len(factors), 2.2)
    caption = "Against the reference group, in its standard deviations, with 95% intervals."
    size = left + panel * len(factors), height + 1
    with figure(stem, *size, "Factor means", caption, is_simulated) as page:
        for k, factor in enumerate(factors):
            axes = _axes(page, left + k * panel, 0.7, panel - 0.3, height)
            axes.axvline(0, color=RULE, zorder=0)
            for j, (name, (table, colour)) in enumerate(series.items()):
                own = table[table.factor == factor]
                y = order.get_indexer(own.group) + 0.3 * ((len(series) - 1) / 2 - j)
                axes.hlines(y, own.ci_lower, own.ci_upper, color=colour, lw=1.2)
                axes.plot(own["mean"], y, "o", color=colour, ms=3.5, label=name)
            axes.set_yticks(range(len(order)), _short(order) if k == 0 else [""] * len(order))
            axes.set_ylim(-0.6, len(order) - 0.4)
            axes.set_title(_short(pd.Index([factor]))[0], loc="left", size=9, weight="bold")
            axes.tick_params(axis="y", length=0, labelcolor=INK)
            axes.grid(axis="y", color=PANEL)
            axes.set_axisbelow(True)
            if k == 0:
                page.legend(loc="lower center", ncols=2, frameon=False, labelcolor=MUTED)
