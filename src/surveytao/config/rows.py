"""One row of the surveys sheet, and one of the items sheet."""

import codecs
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from surveytao.config.base import Name, Settings
from surveytao.tables.codes import parse_codes, to_code
from surveytao.tables.counts import MAX_CATEGORIES
from surveytao.tables.numbers import MAX_YEAR, MIN_YEAR

OTHER, EMPTY = "other", "empty"


def _codes(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return parse_codes("" if value is None else str(value))
    return [to_code(code) for code in value]


def _list(value: Any) -> Any:
    return (
        [part.strip() for part in value.split(";") if part.strip()]
        if isinstance(value, str)
        else value
    )


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Codes = Annotated[tuple[str, ...], BeforeValidator(_codes)]
List = Annotated[tuple[str, ...], BeforeValidator(_list)]
AnyCase = BeforeValidator(_lower)


class Layout(Settings):
    """How to read a survey file, and where it keeps country, year and weight."""

    format: Annotated[Literal["spss", "stata", "csv", "counts"] | None, AnyCase] = None
    """By default, from the extension. `counts` marks a table of ready counts."""
    encoding: str | None = None
    """The text encoding, such as `latin1`, if the file does not say or says wrongly."""
    country: str | None = None
    """The country of every respondent."""
    country_column: str | None = None
    """Or the variable that gives it, by label or by ISO code."""
    year: int | None = Field(default=None, ge=MIN_YEAR, le=MAX_YEAR)
    """The year of every interview."""
    year_column: str | None = None
    """Or the variable that gives it."""
    year_rule: Annotated[Literal["respondent", "mean"], AnyCase] = "respondent"
    """`mean` gives a country's whole sample its rounded mean year."""
    weight: str | None = None
    """The weight variable. Weights are scaled to average 1 in each country-year."""
    exclude: List = ()
    """Countries to leave out, separated by `;`. The audit counts them."""

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            codecs.decode(b"", name or "utf-8") + ""
        except (LookupError, TypeError):
            raise ValueError(f"{name!r} is not a known text encoding") from None
        return name

    @model_validator(mode="after")
    def _places_every_respondent(self) -> Self:
        if self.format == "counts":
            for name in "country", "country_column", "year", "year_column", "weight":
                if getattr(self, name) is not None:
                    raise ValueError(f"ready counts have no use for {name}")
            return self
        for name in "country", "year":
            if (getattr(self, name) is None) == (getattr(self, f"{name}_column") is None):
                raise ValueError(f"give either {name} or {name}_column")
        return self


class _Source(Settings):
    survey: Name
    """The id of this file in the study."""
    path: Path | None = None
    """The file, from the study's folder. With a `url`, where to keep the download."""
    url: str | None = None
    """Where to download the file. Needs `sha256`."""
    sha256: Annotated[str | None, AnyCase] = None
    """The file's checksum. The run stops if the file differs."""


class SurveyRow(Layout, _Source):
    overlaps: List = ()
    """Surveys, separated by `;`, whose counts give way where both have a country, year and item."""
    citation: str = ""
    """Whom to credit."""
    notes: str = ""
    """Free text."""

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not (self.path or self.url):
            raise ValueError("give a path or a url")
        if self.url and not self.url.lower().startswith(("https://", "http://")):
            raise ValueError("a url starts with https:// or http://")
        if self.url and not self.sha256:
            raise ValueError("a url needs a sha256, so that a changed file is noticed")
        if self.sha256 and (len(self.sha256) != 64 or self.sha256.strip("0123456789abcdef")):
            raise ValueError("a sha256 has 64 hexadecimal digits")
        return self


class Question(Settings):
    """How one variable's codes become responses to an item."""

    item: str = Field(min_length=1, max_length=200)
    """The item's name. Questions with the same wording and scale share one."""
    variable: str
    """The variable in the file, in any letter case."""
    values: Codes
    """Response codes from lowest to highest on the construct, such as `4,3,2,1` or `1:10`."""
    nonresponse: Codes = ()
    """Codes such as "don't know". `other` takes every unlisted code; `empty`, empty cells."""
    not_asked: Codes = ()
    """Codes for people who were not asked. Empty cells count as such by default."""

    @model_validator(mode="after")
    def _codes_are_distinct(self) -> Self:
        if not 2 <= len(self.values) <= MAX_CATEGORIES:
            raise ValueError(f"values needs 2 to {MAX_CATEGORIES} codes, such as 4,3,2,1")
        code, times = Counter(self.values + self.nonresponse + self.not_asked).most_common(1)[0]
        if times > 1:
            raise ValueError(f"the code {code} is listed twice")
        return self


class _InSurvey(Settings):
    survey: str
    """An id from the surveys sheet."""


class ItemRow(Question, _InSurvey):
    wording: str = ""
    """The question as it was asked."""
    notes: str = ""
    """Free text."""
