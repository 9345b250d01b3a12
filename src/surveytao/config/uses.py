"""The settings of regressions, correlations and sensitivity analyses on published fits."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from surveytao.config.base import Settings
from surveytao.config.cells import AnyCase, List, Pairs
from surveytao.errors import listing
from surveytao.formula.syntax import parse_formula


class Export(Settings):
    draws: int = Field(default=100, ge=1, le=1_000)
    """How many, evenly spaced. Stata takes no more than 1,000 imputations."""
    dimension: int | None = Field(default=None, ge=1)
    """Which dimension of a fit that has several. By default, all."""


class Use(Settings):
    fits: List = ()
    """In a study, the opinion models to use. By default, its only one."""
    dimension: int | None = Field(default=None, ge=1)
    """Which dimension of a fit that has several."""
    data: Path | None = None
    """A table with a row for each country and year."""
    country_column: str = "country"
    """Its column of countries, by name or code."""
    year_column: str = "year"
    """Its column of years."""
    country_codes: Annotated[Literal["iso", "cow"] | None, AnyCase] = None
    """The scheme of its country codes."""
    aliases: Annotated[dict[str, str], Pairs] = {}
    """Its own labels, each with the country that it means."""
    units: List = ()
    """Units of your own that the aliases mean and the fit lacks."""
    encoding: str | None = None
    """Its encoding, if the file does not say and it is not UTF-8."""
    member: str | None = None
    """Which sheet, R data frame or file of a zip."""

    @property
    def files(self) -> list[Path]:
        return [value for _, value in self if isinstance(value, Path)]

    @property
    def results(self) -> list[str]:
        """The stems of the table and figure that it writes."""
        raise NotImplementedError

    def choose_fits(self, models: list[str]) -> list[str]:
        """The names of a study's models that it uses. Raises ValueError if the entry is wrong."""
        for name in self.fits:
            if name not in models:
                raise ValueError(f"{name!r} is not among the opinion models: {listing(models)}")
        if not self.fits and len(models) != 1:
            raise ValueError(f"say under fits which opinion models to use: {listing(models)}")
        return list(self.fits or models)


class _Regressing(Use):
    formula: str | None = None
    """`outcome ~ terms | fixed effects`, in which `opinion` is the estimate."""
    family: Annotated[Literal["ols", "logit"], AnyCase] = "ols"
    """Least squares, or logistic regression."""
    cluster: str | None = None
    """The column by which to cluster errors."""
    draws: int | None = Field(default=None, ge=2)
    """Use only this many draws of each fit, evenly spaced."""

    @field_validator("formula")
    @classmethod
    def _can_be_parsed(cls, text: str | None) -> str | None:
        """A slip shows before the fits are run. The error quotes the formula at its place."""
        return None if text is None else parse_formula(text).text


class Regression(_Regressing):
    formula: str

    @property
    def results(self) -> list[str]:
        return ["coefficients"]


class Sensitivity(_Regressing):
    @property
    def results(self) -> list[str]:
        return ["agreement", *["coefficients"] * bool(self.formula)]

    def choose_fits(self, models: list[str]) -> list[str]:
        if len(self.fits or models) < 2:
            raise ValueError("it needs two or more opinion models to compare")
        return super().choose_fits(models) if self.fits else models

    @model_validator(mode="after")
    def _regression_has_a_formula(self) -> Self:
        if not self.formula and (self.data or self.cluster or self.family != "ols"):
            raise ValueError("data, family and cluster belong to a regression: give its formula")
        return self


class Correlation(Use):
    indicators: List = ()
    """The columns of `data` to correlate with opinion."""
    se: Annotated[dict[str, str], Pairs] = {}
    """For an indicator, the column of its standard errors."""
    counts: Path | None = None
    """Or a table of counts for items that were kept out of the fit."""
    items: List = ()
    """Which of its items. By default, all."""
    seed: int = Field(default=1, ge=0)
    """For the indicators' noise."""

    @property
    def results(self) -> list[str]:
        return ["correlations"]

    def choose_fits(self, models: list[str]) -> list[str]:
        if len(self.fits) > 1:
            raise ValueError("a correlation takes one fit")
        return super().choose_fits(models)

    @model_validator(mode="before")
    @classmethod
    def _one_indicator_needs_no_naming(cls, values: Any) -> Any:
        def single(key: str) -> Any:
            value = values.get(key)
            return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value

        if isinstance(values, dict):
            indicator, se = single("indicators"), single("se")
            if isinstance(indicator, str) and isinstance(se, str) and "=" not in se:
                return values | {"se": {indicator: se}}
        return values

    @model_validator(mode="after")
    def _errors_have_indicators(self) -> Self:
        if strays := [name for name in self.se if name not in self.indicators]:
            raise ValueError(f"se names {listing(strays)}, which is not among the indicators")
        return self
