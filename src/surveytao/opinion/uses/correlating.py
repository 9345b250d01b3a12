"""Correlate opinion with outside indicators or held-out items, draw by draw."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.uses import Correlation
from surveytao.errors import InputError, listing, suggest
from surveytao.opinion.uses.joining import CountryYears, Table, name_countries
from surveytao.opinion.uses.results import Analysis
from surveytao.posterior.fits import PublishedFit
from surveytao.regression.composition import QUANTILES
from surveytao.regression.effects import indicators, sum_by
from surveytao.tables.counts import QUESTION, read_counts
from surveytao.tables.numbers import refuse
from surveytao.tables.text_table import column_key, read_text_table

log = logging.getLogger(__name__)

SCOPES = ("overall", "between", "within")
_LEAST = 3  # two points always lie on a line
_BATCH_CELLS = 150_000

type _Series = tuple[str, pd.DataFrame]  # a name, and `country, year, value, se`


def scope_sizes(countries: pd.Series) -> list[int]:
    """The points behind each scope: country-years, countries, and country-years with company."""
    return [len(countries), countries.nunique(), int(countries.duplicated(keep=False).sum())]


def correlations(x: Floats, y: Floats, countries: pd.Series) -> Floats:
    """Pearson's r by draw and scope: of the values, their countries' means, and what is left."""
    codes = countries.factorize()[0]
    levels, sizes = indicators(codes), np.bincount(codes)
    scoped = []
    for values in x, y:
        means = sum_by(values, levels) / sizes
        parts = [part - part.mean(axis=1, keepdims=True) for part in (values, means)]
        parts.append(values - means[:, codes])
        # Variation that is only rounding error has no correlation.
        least = 1e-12 * np.linalg.norm(values, axis=1)
        norms = [np.linalg.norm(part, axis=1) for part in parts]
        scoped.append(
            [(p, np.where(n > least, n, np.nan)) for p, n in zip(parts, norms, strict=True)]
        )
    found = [np.vecdot(a, b) / (m * n) for (a, m), (b, n) in zip(*scoped, strict=True)]
    return np.where(np.array(scope_sizes(countries)) < _LEAST, np.nan, np.column_stack(found))


def _indicators(rows: CountryYears, settings: Correlation) -> Iterator[_Series]:
    for name in dict.fromkeys(settings.indicators):
        value = rows.numbers(name)
        se = rows.numbers(settings.se[name]) if name in settings.se else value * 0
        if (is_bad := value.notna() & ~(se >= 0)).any():
            refuse(se, is_bad, f"each value of {name} needs a standard error of 0 or more")
        series = {"country": rows.country, "year": rows.year, "value": value, "se": se}
        yield name, pd.DataFrame(series)


def _items(counts: pd.DataFrame, fit: PublishedFit, settings: Correlation) -> Iterator[_Series]:
    """Each item's mean response from 0 to 1, pooling a country-year's samples by their size."""
    known = {column_key(item): item for item in sorted(counts["item"].unique())}
    for name in settings.items:
        if column_key(name) not in known:
            where = counts.attrs["source"]
            raise InputError(f"{where}: there is no item {name!r}.{suggest(name, known.values())}")
    names = dict.fromkeys(known[column_key(name)] for name in settings.items or known)
    if (path := fit.folder / "items.csv").is_file():
        fitted = set(read_text_table(path, ["item"], only=True)["item"].map(column_key))
        if seen := [name for name in names if column_key(name) in fitted]:
            log.warning("These items were in the fit, so they do not test it: %s.", listing(seen))

    score = (counts["r"] - 1) / (counts.groupby("item")["r"].transform("max") - 1).clip(lower=1)
    size = (
        counts["n"]
        / counts.groupby([*QUESTION[:1], "label", *QUESTION[2:]])["n"].transform("sum")
        * counts["n_effective"]
    )
    sums = counts[QUESTION[1:]].assign(size=size, first=size * score, second=size * score**2)
    sums = sums.dropna().groupby(QUESTION[1:]).sum().reset_index()
    value = sums["first"] / sums["size"]
    se = np.sqrt((sums["second"] / sums["size"] - value**2).clip(lower=0) / sums["size"])
    for name in names:
        yield name, sums.assign(value=value, se=se)[sums["item"] == name]


def _summarise(draws: Floats, points: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    cells, value, se = (points[name].to_numpy() for name in ("cell", "value", "se"))
    size, parts = max(1, _BATCH_CELLS // len(points)), []
    for first in range(0, len(draws), size):
        x = draws[first : first + size][:, cells].astype(float, order="C")
        y = value + se * rng.standard_normal(x.shape) if se.any() else value[None]
        parts.append(correlations(x, y, points["country"]))
    r = np.concatenate(parts)
    table = {
        "scope": SCOPES,
        "n": scope_sizes(points["country"]),
        "mean": r.mean(axis=0),
        "sd": r.std(axis=0, ddof=1),
    }
    table |= {name: np.quantile(r, share, axis=0) for name, share in QUANTILES.items()}
    naive = correlations(points["opinion"].to_numpy()[None], value[None], points["country"])
    return pd.DataFrame(table | {"naive": naive[0]})


def run_correlation(
    fit: PublishedFit, data: Table | None, counts: Table | None, settings: Correlation
) -> Analysis:
    if (data is None) == (counts is None):
        raise InputError("Give either data (--data), with indicators, or counts (--counts).")
    if counts is not None:
        if settings.indicators:
            raise InputError("Indicators are columns of data. For counts, give items (--item).")
        table = read_counts(counts, settings.encoding)
        countries, unmatched = name_countries(table["country"], fit, settings)
        series = _items(table.assign(label=table["country"], country=countries), fit, settings)
    elif settings.items or not settings.indicators:
        raise InputError("Name the columns of the data to correlate as indicators (--indicator).")
    else:
        rows = CountryYears(data, [*settings.indicators, *settings.se.values()], fit, settings)
        series, unmatched = _indicators(rows, settings), rows.unmatched

    draws, tables, shown, too_few = fit.draws().to_numpy(), [], {}, []
    for name, points in series:
        points = points.assign(cell=fit.locate(points["country"], points["year"]))
        points = points[points["value"].notna()]
        if outside := int((points["cell"] < 0).sum()):
            log.info("%s: leaving out %d values in years that have no estimate.", name, outside)
        points = points[points["cell"] >= 0].sort_values("cell")
        if len(points) < _LEAST:
            too_few.append(name)
            continue
        shown[name] = points.assign(opinion=fit.estimates["mean"].to_numpy()[points["cell"]])
        # A generator for each, so that one indicator's figures do not depend on the others.
        tables.append(_summarise(draws, shown[name], np.random.default_rng(settings.seed)))
        tables[-1].insert(0, "indicator", name)
    if too_few:
        message = f"Fewer than {_LEAST} country-years have both opinion and {listing(too_few)}."
        if not tables:
            raise InputError(message)
        log.warning(message)
    table = pd.concat(tables, ignore_index=True)
    summary = {
        **settings.model_dump(include={"dimension", "se", "seed"}),
        "fit": fit.name,
        "draws": len(draws),
        "unmatched_countries": unmatched,
        "too_few_values": too_few,
    }

    def draw(folder: Path, is_simulated: bool) -> None:
        from surveytao.opinion.uses.plots import draw_correlations

        draw_correlations(folder, table, shown, is_simulated)

    return Analysis({"correlations": table}, summary, draw)
