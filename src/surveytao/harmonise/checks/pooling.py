"""Checks on how someone else made a table of counts."""

from collections.abc import Iterator

import pandas as pd

from surveytao.errors import listing
from surveytao.harmonise.findings import Finding
from surveytao.tables.checks.pooling import check_totals


def check_ready_counts(counts: pd.DataFrame) -> Iterator[Finding]:
    """`counts` has resolved countries, with the table's own names for them in `labels`."""
    for country, labels in counts.groupby("country")["labels"].unique().items():
        if len(spellings := sorted({name for each in labels for name in each.split("; ")})) > 1:
            message = (
                f"{listing(map(repr, spellings))} are all read as {country}. To keep one apart, "
                "declare it under countries.units."
            )
            yield Finding("warning", "spellings", message, country=country)
    yield from check_totals(counts)
