"""Where and when there are data."""

import numpy as np
import pandas as pd

from surveytao.report.blocks import Facts, Figure, Section, Table, Text
from surveytao.report.charts import Axis, Chart, Mark, Panel, in_columns, row_panel, segments
from surveytao.report.model import MOST_DRAWN
from surveytao.report.wording import counted, joined, noun, span

_SHADES = "#b3cde6", "#7fa9d1", "#4a80b6", "#17518c", "#0b2a4a"
_RICHEST = 12


class Coverage:
    """`cells` has a row for each `country`, `year` and, if it is known, `item`."""

    def __init__(self, cells: pd.DataFrame, surveys: int = 0, items: int = 0) -> None:
        self._surveys, self._has_items = surveys, "item" in cells
        self._items = cells["item"].nunique() if self._has_items else items
        self._unit = "country-year-item" if self._has_items else "country-year"
        self._sites = cells.groupby(["country", "year"]).size().reset_index(name="observations")
        self._countries = (
            self._sites.groupby("country", as_index=False)
            .agg(
                observations=("observations", "sum"),
                years_observed=("year", "size"),
                first_year=("year", "min"),
                last_year=("year", "max"),
            )
            .sort_values("observations", ascending=False, kind="stable")
        )
        self._spanned = (self._countries["last_year"] - self._countries["first_year"] + 1).sum()
        self._years = span(cells["year"].min(), cells["year"].max())
        self.share_observed = float(len(self._sites) / self._spanned)

    @property
    def facts(self) -> Facts:
        seen = "observed country-year"
        sizes = {
            "survey": self._surveys,
            "item": self._items,
            "country": len(self._countries),
            seen: len(self._sites),
            self._unit: self._sites["observations"].sum() * self._has_items,
        }
        values = {noun(size, name): f"{size:,}" for name, size in sizes.items() if size}
        return Facts(values | {noun(np.ptp(self._sites["year"]) + 1, "year"): self._years})

    @property
    def description(self) -> str:
        """The numbers that a paper gives in its text."""
        sources = [
            counted(size, name)
            for name, size in (("item", self._items), ("survey", self._surveys))
            if size
        ]
        cells = counted(self._sites["observations"].sum(), self._unit)
        return (f"The data are {' from '.join(sources)} in " if sources else "The data cover ") + (
            f"{counted(len(self._countries), 'country')} over "
            f"{counted(np.ptp(self._sites['year']) + 1, 'year')} ({self._years}). "
            f"From each country's first to its last observation there are "
            f"{counted(self._spanned, 'country-year')}, of which {len(self._sites):,} "
            f"({self.share_observed:.0%}) are observed"
            + f", with {cells} in all" * self._has_items
            + f". The most observed: {joined(self._countries['country'].head(3))}."
        )

    def add_to(self, section: Section) -> None:
        every = f"Each observation is a {self._unit}."
        some = f" The {MOST_DRAWN} most observed countries." * (len(self._countries) > MOST_DRAWN)
        shading = "Shades show how many items were asked. " * self._has_items
        section.add(
            Text(self.description),
            Figure("most_observed", "Where and when the data are richest", every, self._richest()),
            Figure(
                "coverage",
                "Observations by country and year",
                f"{shading}Each country's total is on the right.{some}",
                self._heat_map(),
            ),
            Table("countries", "Coverage by country", self._countries, is_folded=True, most=500),
            Table("coverage", "Observations in each country-year", self._sites, most=0),
        )

    def _richest(self) -> Chart:
        top, by_year = self._countries.head(_RICHEST), self._sites.groupby("year").size()
        sizes, y = top["observations"], np.arange(len(top))
        countries = row_panel(
            Axis.counting(sizes.max(), "Observations"),
            list(zip(top["country"], map("{:,}".format, sizes), strict=True)),
            [Mark("bar", segments(0, y, sizes, y), width=12)],
            "Countries with the most observations",
        )
        bars = [
            np.array([(year - 0.4, 0), (year - 0.4, n), (year + 0.4, n), (year + 0.4, 0)])
            for year, n in zip(by_year.index, by_year, strict=True)
        ]
        years = Panel(
            Axis.years(by_year.index, label="Year"),
            Axis.counting(by_year.max()),
            [Mark("area", bars)],
            "Countries observed in each year",
        )
        return Chart([countries, years])

    def _heat_map(self) -> Chart:
        top, most = self._countries.head(MOST_DRAWN), self._sites["observations"].max()
        # The shades double, unless there are few enough values to have one each.
        starts = np.arange(1, most + 1) if most <= len(_SHADES) else np.array([1, 2, 3, 5, 9])
        starts = starts[starts <= most]
        shades = _SHADES[: len(starts)] if len(starts) > 1 else _SHADES[2:3]
        names = map(span, starts, [*(starts[1:] - 1), most])
        shade = np.searchsorted(starts, self._sites["observations"], "right") - 1
        year = self._sites["year"].to_numpy()

        def marks(part: slice) -> list[Mark]:
            row = pd.Index(top["country"].iloc[part]).get_indexer(self._sites["country"])
            cells = segments(year - 0.44, row, year + 0.44, row)
            return [
                Mark("bar", cells[(row >= 0) & (shade == k)], colour, 11)
                for k, colour in enumerate(shades)
            ]

        rows = list(zip(top["country"], map("{:,}".format, top["observations"]), strict=True))
        key = dict(zip(names, shades, strict=True)) if most > 1 else {}
        return Chart(in_columns(Axis.years(year), rows, marks), "tight", key)
