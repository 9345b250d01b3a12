"""Bring counts that someone else tabulated into a study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from surveytao.config.rows import Layout
from surveytao.countries.registry import Registry
from surveytao.errors import listing
from surveytao.harmonise.checks.design import check_coverage
from surveytao.harmonise.findings import Finding
from surveytao.harmonise.parts import Account, Count, Part
from surveytao.harmonise.samples import Samples, find_samples
from surveytao.tables.counts import DETAILS, QUESTION, refuse_repeats
from surveytao.tables.survey_files import SurveyData, Variable

# No poll has so many; a census of a small country might.
_PLAUSIBLE_SIZE = 1e6


def samples_of_counts(
    counts: pd.DataFrame, layout: Layout, registry: Registry, keep_subnational: bool
) -> Samples:
    """Treat each row as a respondent, so that aliases and conditions mean what they do there."""
    data = SurveyData(counts, {name: Variable(name) for name in QUESTION})
    places = {"country_column": "country", "year_column": "year", "year_rule": "respondent"}
    layout = layout.model_copy(update=places | {"years": {}, "date_format": None})
    return find_samples(data, layout, registry, keep_subnational)


def harmonise_counts(
    counts: pd.DataFrame, survey: str, layout: Layout, registry: Registry, keep_subnational: bool
) -> Part:
    """`counts` is as `read_counts` gives it. The audit holds weighted totals."""
    counts = counts.assign(survey=counts["survey"].replace("", survey))
    samples = samples_of_counts(counts, layout, registry, keep_subnational)
    findings = [*check_coverage(samples, layout), *_check_spellings(samples)]
    findings += _check_pooling(counts, samples)
    places = pd.DataFrame(samples.distinct).iloc[samples.of_row].set_axis(counts.index)
    reason = np.select(
        [samples.is_kept, *samples.exclusions.values()],
        ["", *(f"; excluded as {reason}" for reason in samples.exclusions)],
        "",
    )
    kind = "published table, second-hand" if layout.format == "table" else "ready counts"
    counts = counts.assign(
        country=places["country"],
        iso3=places["iso3"],
        labels=places["labels"].str.join("; "),
        note=kind + reason.astype(object),
        is_kept=samples.is_kept,
        **{name: np.nan for name in DETAILS if name not in counts},
    )
    kept = counts[samples.is_kept]
    refuse_repeats(kept)
    weighted = ["n", "n_effective", "n_nonresponse", "n_not_asked"]
    kept = kept.assign(**{name: kept[name] * (layout.share or 1) for name in weighted})
    rows = list(map(Count._make, kept[list(Count._fields)].itertuples(index=False)))
    return Part(len(counts), rows, list(_account(counts)), [], findings)


def _account(counts: pd.DataFrame) -> Iterator[Account]:
    totals = counts.groupby([*QUESTION, "is_kept", "note", "labels"], as_index=False).agg(
        {"n": "sum", "n_nonresponse": "max", "n_not_asked": "max"}
    )
    for *question, is_kept, note, labels, used, silent, unasked in totals.fillna(0).itertuples(
        index=False
    ):
        everyone = used + silent + unasked
        fates = (used, silent, unasked, 0) if is_kept else (0, 0, 0, everyone)
        yield Account._make([*question, everyone, *fates, note, "", "", labels])


def _check_spellings(samples: Samples) -> Iterator[Finding]:
    spellings: dict[str, set[str]] = {}
    for sample in samples.distinct:
        spellings.setdefault(sample.country, set()).update(sample.labels)
    for country, labels in spellings.items():
        if len(labels) > 1:
            message = (
                f"{listing(map(repr, sorted(labels)))} are all read as {country}. To keep one "
                "apart, declare it under countries.units."
            )
            yield Finding("warning", "spellings", message, country=country)


def _check_pooling(counts: pd.DataFrame, samples: Samples) -> Iterator[Finding]:
    """Signs that whoever made the counts summed a sample twice, or did not scale its weights."""
    questions = counts.assign(
        country=[samples.distinct[s].country for s in samples.of_row],
        n=counts.groupby(QUESTION)["n"].transform("sum"),
        is_rejoined=counts.index.isin(counts.attrs.get("rejoined", ())),
    )[samples.is_kept].drop_duplicates(QUESTION)
    for survey, country, year, item, n, is_rejoined in questions[
        [*QUESTION, "n", "is_rejoined"]
    ].itertuples(index=False):
        pooled = [name.strip() for name in survey.split(",")]
        if is_rejoined or len(set(pooled)) < len(pooled):
            how = "for only some responses, which distorts the shares" if is_rejoined else "twice"
            message = f"The counts of {survey} pool a survey {how}."
            yield Finding("warning", "pooling", message, survey, country, year, item)
        if n > _PLAUSIBLE_SIZE:
            message = f"The counts add up to {n:,.0f}. Were the weights scaled to the sample?"
            yield Finding("warning", "weights", message, survey, country, year, item)
