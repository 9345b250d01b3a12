"""Bring counts that someone else tabulated into a study."""

from pathlib import Path

from surveytao.config.rows import SurveyRow
from surveytao.countries.registry import Registry
from surveytao.harmonise.samples import excluded_among
from surveytao.harmonise.tabulation import Harmonised
from surveytao.tables.counts import read_counts, refuse_repeats


def harmonise_counts(path: Path, row: SurveyRow, registry: Registry) -> Harmonised:
    """Resolve countries and apply exclusions. The audit holds weighted totals."""
    counts = read_counts(path, row.encoding)
    labels = counts["country"].unique()
    countries = dict(zip(labels, registry.resolve(labels, str(path)), strict=True))
    excluded = excluded_among(list(countries.values()), row, registry, str(path))
    counts["survey"] = counts["survey"].replace("", row.survey)
    counts["iso3"] = counts["country"].map({label: c.iso3 for label, c in countries.items()})
    counts["country"] = counts["country"].map({label: c.name for label, c in countries.items()})
    refuse_repeats(counts)

    names = [country.name for country in excluded]
    keys = ["survey", "country", "iso3", "year", "item"]
    audit = counts.groupby(keys, as_index=False).agg(respondents=("n", "sum"))
    left_out = audit["respondents"] * audit["country"].isin(names)
    audit = audit.assign(
        used=audit["respondents"] - left_out,
        nonresponse=0,
        not_asked=0,
        excluded=left_out,
        note="ready counts",
    )
    return Harmonised(counts[~counts["country"].isin(names)], audit)
