"""Internal validation: the estimates beside three cuts through their own data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from surveytao.figures.theme import MUTED
from surveytao.report.charts import COLOURS, Axis, Mark, Panel, dots, segments, series
from surveytao.report.model import Model
from surveytao.report.wording import counted, fixed, named

_LEAST = 4  # points worth a correlation
_MOST_INTERVALS = 1000
_SCOPES = {
    "most-asked item": ["item"],
    "richest cross-section": ["item", "year"],
    "longest series": ["item", "country"],
}


def internal_validation(model: Model) -> tuple[list[Panel], pd.DataFrame, pd.DataFrame]:
    """The panels, their correlations and their points. Withheld surveys have no part in them."""
    shares = model.shares[~model.is_withheld(model.shares)]
    panels, rows, shown = [], [], []
    for scope, points in _choose(shares, model.anchor[0]):
        points = _beside_estimates(model, points)
        if not (points["share"].nunique() > 1 and points["mean"].nunique() > 1):
            continue
        low, r, high = _correlation(model, points)
        first = points.iloc[0]
        where = {name: first[name] for name in _SCOPES[scope]}
        rows.append(
            {"scope": scope, "item": None, "cut": first["cut"], "country": None, "year": None}
            | where
            | {"points": len(points), "r": r, "q10": low, "q90": high}
        )
        panel = _panel(model, scope, points)
        panel.title = f"{scope.capitalize()}: {', '.join(map(named, where.values()))}"
        size = counted(len(points), ["country-year", "country", "year"][list(_SCOPES).index(scope)])
        panel.note = f"r = {fixed(r)} ({fixed(low)} to {fixed(high)}), {size}"
        panels.append(panel)
        columns = ["country", "year", "item", "cut", "share", "n", "mean", "q10", "q90"]
        shown.append(points.assign(scope=scope)[["scope", *columns]])
    if not panels:
        return [], pd.DataFrame(), pd.DataFrame()
    return panels, pd.DataFrame(rows).astype({"year": "Int64"}), pd.concat(shown)


def _choose(shares: pd.DataFrame, anchor: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each scope's largest set of questions, at the cut that splits them most evenly.

    Ties go to the anchor's item, and then to the latest year.
    """
    cells = shares.drop_duplicates(["country", "year", "item"])
    earlier: list[pd.DataFrame] = []
    for scope, keys in _SCOPES.items():
        sizes = cells.groupby(keys, as_index=False).size()
        if len(sizes) and sizes["size"].max() >= _LEAST:
            sizes = sizes.assign(is_anchor=sizes["item"] == anchor)
            own = shares.merge(sizes.sort_values(["size", "is_anchor", *keys[::-1]]).tail(1)[keys])
            cut = (own.groupby("cut")["share"].mean() - 0.5).abs().idxmin()
            own = own.loc[own["cut"] == cut, ["country", "year", "item", "cut", "n", "share"]]
            if not any(map(own.equals, earlier)):  # as with one country, or one year
                earlier.append(own)
                yield scope, own


def _beside_estimates(model: Model, points: pd.DataFrame) -> pd.DataFrame:
    """With several dimensions, the one that the item follows most closely."""
    both = points.merge(
        model.estimates.reset_index(names="row")[
            ["country", "year", "dimension", "row", "iso3", "mean", "q10", "q90"]
        ]
    )

    def closeness(own: pd.DataFrame) -> float:
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(np.nan_to_num(abs(own["share"].corr(own["mean"]))))

    return max((own for _, own in both.groupby("dimension")), key=closeness)


def _correlation(model: Model, points: pd.DataFrame) -> tuple[float, float, float]:
    """Pearson's r in each draw, with the shares' sampling error added: its 10%, mean and 90%."""
    share, n = points["share"].to_numpy(), points["n"].to_numpy()
    x = model.draws[:, points["row"].to_numpy()].astype(float)
    noise = np.random.default_rng(1).standard_normal(x.shape)
    y = share + noise * np.sqrt((share * (1 - share)).clip(0) / n)
    x, y = (values - values.mean(axis=1, keepdims=True) for values in (x, y))
    r = np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return float(np.quantile(r, 0.1)), float(r.mean()), float(np.quantile(r, 0.9))


def _panel(model: Model, scope: str, points: pd.DataFrame) -> Panel:
    first, share = points.iloc[0], points["share"]
    above = f"Share above response {first['cut']}"
    if scope == "longest series" and model.settings.model != "modgirt":
        own = model.estimates[model.estimates["country"] == first["country"]]
        x = Axis.years(own["year"], 4, "Year")
        y = Axis.around([*share, *own["q10"], *own["q90"]], label=f"{above} (dots); score")
        return Panel(x, y, [*series(own), Mark("dots", dots(points["year"], share), COLOURS[1], 6)])
    label = model.dimensions[first["dimension"]] or "Score"
    x = Axis.around(points[["q10", "q90"]].to_numpy(), 4, label)
    y, is_crowded = Axis.around(share, label=above), len(points) > 100
    marks = [
        Mark("line", segments(points["q10"], share, points["q90"], share), MUTED, 1, 0.25),
        Mark("dots", dots(points["mean"], share), width=4 if is_crowded else 6, opacity=0.75),
    ]
    marks = marks[1:] if len(points) > _MOST_INTERVALS else marks
    labels: list[tuple[float, float, str]] = []
    if scope == "richest cross-section":
        for across, up, code in zip(points["mean"], share, points["iso3"], strict=True):
            gaps = ((x.place(across) - x.place(a), y.place(up) - y.place(b)) for a, b, _ in labels)
            rise = y.place(share) - y.place(up)
            is_near = abs(x.place(points["mean"]) - x.place(across)) < 0.06
            is_free = not (is_near & (rise > 0) & (rise < 0.075)).any()
            if (
                code
                and is_free
                and all(abs(wide) > 0.11 or abs(tall) > 0.06 for wide, tall in gaps)
            ):
                labels.append((across, up, code))
    return Panel(x, y, marks, labels=labels)
