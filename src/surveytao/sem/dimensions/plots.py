"""The scree plot and loadings of an EFA, and the curves of an IRT model."""

import math
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surveytao.figures.theme import ACCENT, BAND, CHAINS, INK, MUTED, RULE, WARNING, figure
from surveytao.sem.dimensions.results import Dimensions

_SALIENT, _MOST_EIGENVALUES, _LONGEST_NAME = 0.3, 25, 30
_COLUMNS, _PANEL = 4, (1.85, 1.25)


def draw_efa(folder: Path, result: Dimensions, is_simulated: bool) -> None:
    _scree(folder / "scree", result, is_simulated)
    _loadings(folder / "loadings", result, is_simulated)


def draw_irt(folder: Path, result: Dimensions, is_simulated: bool) -> None:
    _item_curves(folder / "curves", result, is_simulated)
    _information(folder / "information", result, is_simulated)


def _axes(page: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in inches."""
    across, up = page.get_size_inches()
    return page.add_axes((left / across, bottom / up, width / across, height / up))


def _caption(text: str, result: Dimensions) -> str:
    return text + "\nThe solution is improper: see summary.json." * bool(result.summary["trouble"])


def _scree(stem: Path, result: Dimensions, is_simulated: bool) -> None:
    table = result.tables["parallel"].query("kind == 'components'").head(_MOST_EIGENVALUES)
    kept = result.summary["parallel_analysis"]["components"]
    caption = f"Parallel analysis keeps {kept}: those above what unrelated items would give."
    with figure(stem, 7, 3.8, "Scree plot", caption, is_simulated) as page:
        axes = _axes(page, 0.7, 0.55, 6, 3.15)
        axes.plot(table.number, table.eigenvalue, "o-", color=ACCENT, mfc="white", label="The data")
        axes.plot(table.number[:kept], table.eigenvalue[:kept], "o", color=ACCENT)
        axes.plot(table.number, table.random_q95, "--", color=MUTED, label="Noise, 95th percentile")
        axes.set(xlabel="Component", ylabel="Eigenvalue", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(frameon=False)


def _loadings(stem: Path, result: Dimensions, is_simulated: bool) -> None:
    loadings = result.table.set_index("item").filter(regex=r"^f\d+$")
    sizes = loadings.abs().to_numpy()
    loadings = loadings.iloc[np.lexsort([-sizes.max(axis=1), sizes.argmax(axis=1)])]
    names = [name[:_LONGEST_NAME] for name in loadings.index]
    items, factors = loadings.shape
    left, across, up = (
        0.45 + 0.075 * max(map(len, names)),
        max(0.6 * factors, min(factors, 4)),
        0.22 * items,
    )
    caption = _caption(f"Standardised. Rotation: {result.summary['rotation']}.", result)
    with figure(
        stem, max(left + across + 0.3, 5), up + 0.55, "Loadings", caption, is_simulated
    ) as page:
        axes = _axes(page, left, 0.25, across, up)
        colours = LinearSegmentedColormap.from_list("loadings", [WARNING, "white", ACCENT])
        axes.pcolormesh(loadings.to_numpy(), cmap=colours, vmin=-1, vmax=1, edgecolor="white")
        for (i, k), value in np.ndenumerate(loadings.to_numpy()):
            colour = "white" if abs(value) > 0.65 else INK if abs(value) >= _SALIENT else MUTED
            text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
            axes.text(k + 0.5, i + 0.55, text, ha="center", va="center", color=colour, size=8)
        axes.set_xticks(np.arange(factors) + 0.5, loadings.columns)
        axes.set_yticks(np.arange(items) + 0.5, names)
        axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=INK)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()


def _item_curves(stem: Path, result: Dimensions, is_simulated: bool) -> None:
    """All panels share one pair of axes, which draws several times faster than one each."""
    items = result.tables["curves"].groupby("item", sort=False)
    rows, (across, up) = math.ceil(len(items) / _COLUMNS), _PANEL
    width, height = _COLUMNS * (across + 0.2) + 0.55, rows * (up + 0.55) + 0.1
    caption = "The chance of each answer, from 0 to 1, against the score. Curves bear their codes."
    with figure(
        stem, width, height, "Item curves", _caption(caption, result), is_simulated
    ) as page:
        axes = _axes(page, 0, 0, width, height)
        axes.set(xlim=(0, width), ylim=(0, height))
        axes.set_axis_off()
        for k, (name, table) in enumerate(items):
            left, bottom = (
                0.45 + k % _COLUMNS * (across + 0.2),
                height - (k // _COLUMNS + 1) * (up + 0.55) + 0.25,
            )
            axes.text(left, bottom + up + 0.08, name[:_LONGEST_NAME], weight="bold")
            axes.plot(
                [left, left, left + across], [bottom + up, bottom, bottom], color=RULE, lw=0.8
            )
            for theta in -3, 0, 3:
                x, text = left + across * (theta + 4) / 8, str(theta).replace("-", "\N{MINUS SIGN}")
                axes.text(x, bottom - 0.05, text, ha="center", va="top", color=MUTED, size=7)
            _answers(
                axes,
                table.assign(
                    x=left + across * (table.theta + 4) / 8, y=bottom + up * table.probability
                ),
            )


def _answers(axes: Axes, table: pd.DataFrame) -> None:
    answers = table.groupby("answer", sort=False)
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.8, len(answers)))
    for (answer, curve), colour in zip(answers, colours, strict=True):
        x, y = curve.x.to_numpy(), curve.y.to_numpy()
        axes.plot(x, y, color=colour, linewidth=1.2)
        peak = 5 + y[5:-5].argmax()
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.text(
            x[peak],
            y[peak],
            f"{answer:g}",
            color=colour,
            size=7,
            ha="center",
            va="center",
            bbox=backing,
        )


def _information(stem: Path, result: Dimensions, is_simulated: bool) -> None:
    table = result.tables["information"].pivot(index="theta", columns="item", values="information")
    caption = _caption(
        "Where the items measure well. The standard error is one over its root.", result
    )
    with figure(stem, 9, 3.6, "Information", caption, is_simulated) as page:
        whole, each = _axes(page, 0.65, 0.55, 3.7, 2.75), _axes(page, 5, 0.55, 3.7, 2.75)
        whole.fill_between(table.index, table.sum(axis=1), color=BAND, linewidth=0)
        whole.plot(table.sum(axis=1), color=ACCENT)
        each.plot(table.index, table.to_numpy(), color=RULE, linewidth=1)
        best = table.max().nlargest(len(CHAINS)).index
        for name, colour in zip(best, CHAINS, strict=False):
            each.plot(table[name], color=colour, linewidth=1.3)
        each.legend(
            each.lines[-len(best) :], [f" {name[:_LONGEST_NAME]}" for name in best], frameon=False
        )
        for axes, title in (whole, "All items together"), (each, "Each item, with the best named"):
            axes.set(xlabel="Score", xlim=(-4, 4), ylim=(0, None))
            axes.set_title(title, loc="left", size=8.5)
