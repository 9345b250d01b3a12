"""Compare hand-entered percentages with those computed from counts, and explain the gaps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from surveytao.config.base import Settings
from surveytao.config.cells import AnyCase, Pairs
from surveytao.config.study import Study, load_study
from surveytao.countries.registry import Registry
from surveytao.errors import InputError, listing, suggest
from surveytao.harmonise.comparing.causes import Alternative, Mismatch, Tally, judge, match
from surveytao.harmonise.comparing.entered import read_entered
from surveytao.tables.counts import DETAILS, QUESTION, read_counts, refuse_repeats
from surveytao.tables.numbers import refuse
from surveytao.tables.printed import name_key
from surveytao.tables.recoding import Dichotomy, cut_for
from surveytao.tables.writing import staged, write_csv

AGREES, DIFFERS, NO_COUNTERPART, NO_FIGURE = "agrees", "differs", "no counterpart", "no figure"
STEM = "comparison"
_COLUMNS = [*QUESTION, "cut", "entered", "computed", "difference", "status"]
_COLUMNS += ["cause", "confidence", "chance", "fits", "note"]
_NEIGHBOURING_YEARS = (-2, -1, 1, 2)


class Terms(Settings):
    rule: Annotated[Dichotomy, AnyCase]
    denominator: Annotated[Literal["answered", "asked"], AnyCase]
    tolerance: float = Field(gt=0, le=100)
    aliases: Annotated[dict[str, str], Pairs] = Field(default={}, exclude=True)


@dataclass(frozen=True)
class MarginalComparison:
    terms: Terms
    table: pd.DataFrame

    @property
    def causes(self) -> pd.DataFrame:
        """The rows put down to each single cause, as `likely` and as `possible`."""
        named = self.table[self.table["confidence"].isin(["likely", "possible"])]
        counted = pd.crosstab(named["cause"], named["confidence"])
        counted = counted.reindex(columns=["likely", "possible"], fill_value=0)
        return counted.sort_values(["likely", "possible"], ascending=False)

    def to_dict(self) -> dict[str, Any]:
        status, confidence = self.table["status"], self.table["confidence"]
        statuses = AGREES, DIFFERS, NO_COUNTERPART, NO_FIGURE
        return self.terms.model_dump() | {
            "rows": len(status),
            **{name.replace(" ", "_"): int((status == name).sum()) for name in statuses},
            "causes": self.causes.to_dict("index"),
            "ambiguous": int((confidence == "ambiguous").sum()),
            "unexplained": int(((status == DIFFERS) & (confidence == "")).sum()),
        }

    def __str__(self) -> str:
        summary = self.to_dict()
        lines = [
            "Of {rows} rows, {agrees} agree within {tolerance:g} points, {differs} differ, "
            "{no_counterpart} have no counterpart and {no_figure} no figure.".format_map(summary)
        ]
        for cause, rows in summary["causes"].items():
            lines.append(f"  {cause}: {rows['likely']} likely, {rows['possible']} possible")
        lines += [
            f"  {key}: {summary[key]}" for key in ("ambiguous", "unexplained") if summary[key]
        ]
        return "\n".join(lines)


def compare_marginals(
    entered: str | Path,
    counts: str | Path | pd.DataFrame,
    *,
    out: str | Path | None = None,
    rule: str = "above_middle",
    denominator: str = "answered",
    tolerance: float = 0.5,
    directory: str | Path | None = None,
    aliases: Mapping[str, str] | Iterable[str] = (),
    units: Iterable[str] = (),
) -> MarginalComparison:
    """With `out`, write the table and its figure there.

    `tolerance` is in percentage points. `directory` is a study whose aliases and units apply.
    """
    terms = Terms.parse(
        {"rule": rule, "denominator": denominator, "tolerance": tolerance, "aliases": aliases}
    )
    for source in entered, counts:
        if out and isinstance(source, str | Path) and _is_output(Path(source), Path(out)):
            raise InputError(f"{source}: the results would replace it. Choose another folder.")
    study = load_study(Path(directory)) if directory else Study()
    registry = Registry(study.countries.aliases | terms.aliases, [*study.countries.units, *units])
    rows = _with_countries(read_entered(Path(entered)), registry)
    tallied = read_counts(Path(counts) if isinstance(counts, str) else counts)
    computed = _Computed(_with_countries(tallied, registry), terms)
    comparison = MarginalComparison(terms, computed.compare(rows))
    if out:
        from surveytao.harmonise.comparing.plots import draw_marginals

        draw_marginals(Path(out) / STEM, comparison.table, comparison.to_dict(), study.simulate)
        with staged(Path(out)) as staging:
            write_csv(comparison.table, staging / f"{STEM}.csv", digits=10)
    return comparison


def _is_output(source: Path, out: Path) -> bool:
    return source.resolve() == (out / f"{STEM}.csv").resolve()


def _with_countries(table: pd.DataFrame, registry: Registry) -> pd.DataFrame:
    labels = table["country"].unique()
    countries = registry.resolve(labels, table.attrs["source"])
    names = {label: country.name for label, country in zip(labels, countries, strict=True)}
    return table.assign(country=table["country"].map(names))


def _pooled(tallies: Iterable[Tally]) -> Tally:
    first, *rest = tallies
    return Tally._make(map(sum, zip(first, *rest, strict=True))) if rest else first


class _Computed:
    """The counts by country and year, then item, then survey."""

    def __init__(self, counts: pd.DataFrame, terms: Terms) -> None:
        self.terms, self.source = terms, counts.attrs["source"]
        refuse_repeats(counts)  # under two spellings of a country
        counts = counts.reindex(columns=[*QUESTION, "r", "n", *DETAILS])
        counts["item"] = counts["item"].map({n: name_key(n) for n in counts["item"].unique()})
        self.sizes = counts.groupby("item")["r"].max().clip(lower=2).to_dict()
        self.has_surveys = (counts["survey"] != "").any()
        questions = counts.groupby(QUESTION, sort=False)
        cells = np.zeros((2, questions.ngroups, max(self.sizes.values())))
        place = questions.ngroup().to_numpy(), counts["r"].to_numpy() - 1
        for layer, name in zip(cells, ("n", "n_unweighted"), strict=True):
            np.add.at(layer, place, counts[name].where(counts["n"] > 0, 0).to_numpy(float))
        rest = questions[["n_nonresponse", "n_not_asked"]].max().astype(float)
        self.samples: dict[tuple[str, int], dict[str, dict[str, Tally]]] = defaultdict(dict)
        for k, ((survey, country, year, item), *others) in enumerate(rest.itertuples()):
            if cells[0, k].any():
                tally = Tally(*cells[:, k, : self.sizes[item]], *others)
                self.samples[country, year].setdefault(item, {})[name_key(survey)] = tally
        if terms.denominator == "asked" and rest["n_nonresponse"].isna().all():
            raise InputError(
                f"{self.source}: there is no n_nonresponse, so the denominator cannot be everyone "
                "asked."
            )

    def compare(self, rows: pd.DataFrame) -> pd.DataFrame:
        keys = rows[["item", "survey"]].map(name_key)
        sizes = keys["item"].map(self.sizes).astype(float)
        if (is_bad := rows["cut"] >= sizes).any():
            refuse(rows["cut"], is_bad, "it must be less than the item's number of categories")
        unknown = keys["item"][sizes.isna()].unique()
        self.hints = {item: suggest(item, self.sizes) for item in unknown[:100]}
        results, mismatches = [], {}
        for k, (row, item, survey) in enumerate(
            zip(rows.itertuples(), keys["item"], keys["survey"], strict=True)
        ):
            result, mismatch = self._compare(row, item, survey if self.has_surveys else "")
            results.append(result)
            if mismatch:
                mismatches[k] = mismatch
        for k, verdict in zip(mismatches, judge(list(mismatches.values())), strict=True):
            results[k] |= dict(zip(("cause", "confidence", "fits"), verdict, strict=True))
            results[k]["chance"] = mismatches[k].chance
        table = rows.drop(columns="cut").join(pd.DataFrame(results, rows.index))
        table["difference"] = table["entered"] - table["computed"]
        table = table.reindex(columns=_COLUMNS).astype({"cut": "Int64", "chance": float}).round(4)
        for name in "cause", "confidence", "fits":
            table[name] = table[name].astype("str").fillna("")
        return table.rename_axis("row").reset_index()

    def _found(self, country: str, year: int, item: str, survey: str) -> list[Tally]:
        surveys = self.samples.get((country, year), {}).get(item, {})
        return [tally for name, tally in surveys.items() if survey in ("", name)]

    def _cut(self, item: str) -> int:
        return cut_for(self.terms.rule, self.sizes[item])

    def _compare(self, row: Any, item: str, survey: str) -> tuple[dict[str, Any], Mismatch | None]:
        terms, found = self.terms, self._found(row.country, row.year, item, survey)
        surveys = self.samples.get((row.country, row.year), {}).get(item, {})
        if item not in self.sizes:
            note = f"the counts have no such item.{self.hints.get(item, '')}".removesuffix(".")
            return {
                "cut": row.cut,
                "computed": np.nan,
                "status": NO_COUNTERPART,
                "note": note,
            }, None
        cut = self._cut(item) if np.isnan(row.cut) else int(row.cut)
        notes = [f"the rule gives cut {self._cut(item)}"] * (cut != self._cut(item))
        computed = _pooled(found).percent(cut, terms.denominator) if found else np.nan
        if len(found) > 1:
            notes.append(f"pools {listing(surveys)}")
        if found and np.isnan(computed):
            notes.append("its counts have no n_nonresponse")
        elif surveys and not found:
            notes.append(f"the counts have it only from {listing(surveys)}")
        is_close = abs(row.entered - computed) <= terms.tolerance + 1e-9
        status = NO_COUNTERPART if np.isnan(computed) else AGREES if is_close else DIFFERS
        status = NO_FIGURE if np.isnan(row.entered) else status
        result = {"cut": cut, "computed": computed, "status": status, "note": "; ".join(notes)}
        if status in (AGREES, NO_FIGURE):
            return result, None
        alternatives = list(self._elsewhere(row.country, row.year, item, survey, cut))
        if found:
            alternatives += _pooled(found).misreadings(cut, terms.denominator, row.sample)
        # A slip tends to run through an item, one wave of it, or one sample.
        groups = [(item,), (item, survey or tuple(surveys) or row.year), (row.country, row.year)]
        return result, match(
            row.entered, computed, alternatives, terms.tolerance, row.rounding, groups
        )

    def _elsewhere(
        self, country: str, year: int, item: str, survey: str, cut: int
    ) -> Iterator[Alternative]:
        """Figures that are right, but for another year, survey or item."""
        denominator, items = self.terms.denominator, self.samples.get((country, year), {})
        for step in _NEIGHBOURING_YEARS:
            if found := self._found(country, year + step, item, survey):
                yield Alternative(
                    "other_year", f"{step:+}", _pooled(found).percent(cut, denominator)
                )
        for name, tally in items.get(item, {}).items():
            if name != survey and (survey or len(items[item]) > 1):
                yield Alternative("other_survey", name, tally.percent(cut, denominator))
        for other in items:
            if other != item and (found := self._found(country, year, other, survey)):
                percent = _pooled(found).percent(self._cut(other), denominator)
                yield Alternative("other_item", other, percent)
