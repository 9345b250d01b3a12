"""Tabulate one question of one file, without a study."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from surveytao.config.rows import Layout, Question
from surveytao.countries.registry import Registry
from surveytao.harmonise.tabulation import tabulate_survey, variables_needed
from surveytao.tables.counts import REQUIRED
from surveytao.tables.survey_files import read_survey

log = logging.getLogger(__name__)

type CodeList = str | int | Sequence[int | float | str]


def tabulate(
    file: str | Path,
    variable: str,
    values: CodeList,
    *,
    nonresponse: CodeList = (),
    not_asked: CodeList = (),
    weight: str | None = None,
    country: str | None = None,
    country_column: str | None = None,
    year: int | None = None,
    year_column: str | None = None,
    year_rule: str = "respondent",
    exclude: Sequence[str] = (),
    item: str | None = None,
    encoding: str | None = None,
    aliases: Mapping[str, str] | None = None,
    units: Iterable[str] = (),
) -> pd.DataFrame:
    """Weighted counts: `country, year, item, r, n`. Arguments mean what the sheets' columns do."""
    layout = Layout.parse(
        {
            "encoding": encoding,
            "country": country,
            "country_column": country_column,
            "year": year,
            "year_column": year_column,
            "year_rule": year_rule,
            "weight": weight,
            "exclude": exclude,
        }
    )
    question = Question.parse(
        {
            "item": item or variable,
            "variable": variable,
            "values": values,
            "nonresponse": nonresponse,
            "not_asked": not_asked,
        }
    )
    data = read_survey(Path(file), variables_needed(layout, [question]), layout.read_options)
    counts, audit = tabulate_survey(data, layout, [question], Registry(aliases, units))
    totals = audit[["respondents", "used", "nonresponse", "not_asked", "excluded"]].sum()
    log.info("%d respondents: %d used, %d non-responses, %d not asked, %d excluded", *totals)
    return counts[REQUIRED]
