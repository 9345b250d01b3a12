"""Tabulate one question of one file, without a study."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from surveytao.config.opinion import Recoding
from surveytao.config.rows import Layout, Question
from surveytao.countries.registry import Registry
from surveytao.errors import InputError
from surveytao.harmonise.findings import stop_at_errors
from surveytao.harmonise.parts import Account, Count
from surveytao.harmonise.raw_survey import RawSurvey
from surveytao.tables.counts import REQUIRED
from surveytao.tables.frames import Source, as_file
from surveytao.tables.recoding import recode

log = logging.getLogger(__name__)

type CodeList = str | int | Sequence[int | float | str]
_MOST_WARNINGS = 10


def tabulate(
    file: Source,
    variable: str,
    values: CodeList,
    *,
    nonresponse: CodeList = (),
    not_asked: CodeList = (),
    when: str | Sequence[str] = (),
    item: str | None = None,
    treatment: str = "drop",
    dichotomise: str | None = None,
    units: Iterable[str] = (),
    **layout: Any,
) -> pd.DataFrame:
    """Weighted counts: `country, year, item, r, n`.

    Arguments mean what the sheets' columns do. Further keywords, such as `country_column`, `year`,
    `weight` and `setup`, are those of the surveys sheet.
    """
    settings = Layout.parse({name: value for name, value in layout.items() if value is not None})
    if not settings.has_respondents:
        raise InputError("tabulate counts respondents. Counts and published tables go in a study.")
    codes = {"values": values, "nonresponse": nonresponse, "not_asked": not_asked}
    question = Question.parse(
        {"item": item or variable, "variable": variable, "when": when} | codes
    )
    rule = Recoding.parse({"treatment": treatment, "dichotomise": dichotomise})
    registry = Registry(units=[units] if isinstance(units, str) else units)
    with as_file(file, "the data frame", "parquet") as path:
        part, _ = RawSurvey(path, settings, [question]).harmonise("", registry, False)
        stop_at_errors(part.findings)
        if all(account.excluded == account.respondents for account in part.audit):
            raise InputError(f"{path}: every respondent is excluded.")

    fates = ["respondents", "used", "nonresponse", "not_asked", "excluded"]
    totals = pd.DataFrame(part.audit, columns=Account._fields)[fates].sum()
    log.info("%d respondents: %d used, %d non-responses, %d not asked, %d excluded", *totals)
    doubts = [f for f in part.findings if f.check != "weights" or f.level != "note"]
    for finding in doubts[:_MOST_WARNINGS]:
        place = f"{finding.country} {finding.year}: " * bool(finding.country)
        log.warning("%s: %s%s", finding.level.capitalize(), place, finding.message)
    counts = pd.DataFrame(part.counts, columns=Count._fields)
    return (recode(counts, rule.treatment, rule.dichotomise) if part.counts else counts)[REQUIRED]
