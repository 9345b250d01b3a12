"""The settings of one opinion model."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from surveytao.config.base import Settings
from surveytao.config.cells import AnyCase
from surveytao.config.dgirt import Dgirt
from surveytao.config.indicator import Indicator
from surveytao.config.modgirt import Modgirt
from surveytao.config.sampling import Sampling
from surveytao.tables.recoding import Dichotomy, Treatment

Model = Literal["ordinal", "dcpo", "claassen", "claassen5", "dgirt", "modgirt", "indicator"]


class Anchor(NamedTuple):
    """The cut whose difficulty is fixed. Cut c lies between responses c and c + 1."""

    item: str
    cut: int

    def __str__(self) -> str:
        return f"{self.item}:{self.cut}"

    @classmethod
    def parse(cls, text: str) -> "Anchor":
        item, _, cut = (part.strip() for part in text.rpartition(":"))
        if not (item and cut.isdecimal() and int(cut) > 0):
            raise ValueError(f"write it as ITEM:CUT, such as church_21:2, not {text!r}")
        return cls(item, int(cut))


class Recoding(Settings):
    treatment: Annotated[Treatment, AnyCase] = "drop"
    """Non-responses: `drop` them, or count them as the `lowest` or `highest` response."""
    dichotomise: Annotated[Dichotomy | None, AnyCase] = None
    """Then split every item in two, by one rule."""


class CrossValidation(Settings):
    folds: int = Field(default=10, ge=2, le=100)
    """How many equal parts are held out in turn."""
    hold_out: Literal["questions", "country_years", "countries"] = "questions"
    """Whole country-year-items, whole country-years or, for `indicator`, whole countries."""
    fold_seed: int | None = Field(default=None, ge=0, lt=2**63)
    """Models with the same seed and data get the same folds. By default, the sampler's seed."""

    @field_validator("hold_out", mode="before")
    @classmethod
    def _as_typed(cls, name: object) -> object:
        return name.lower().replace("-", "_") if isinstance(name, str) else name


_OWN_SETTINGS: dict[str, type[Settings]] = {
    "dgirt": Dgirt,
    "modgirt": Modgirt,
    "indicator": Indicator,
}


class Opinion(Dgirt, Modgirt, Indicator, Recoding):
    model: Annotated[Model, AnyCase] = "ordinal"
    """The model to fit."""
    data: Path | None = None
    """A table to fit in place of the study's harmonised results."""
    anchor: str | None = None
    """`ITEM:CUT`, the cut that fixes the scale. By default, the most-asked item's most even cut."""
    min_years: int = Field(default=1, ge=1)
    """Keep countries seen in at least this many years."""
    min_country_years: int = Field(default=1, ge=1)
    """Then keep items seen in at least this many country-years."""
    sampling: Sampling = Sampling()
    """The sampler and the convergence gate."""
    crossvalidate: CrossValidation | None = None
    """Also score the model on held-out data."""

    @property
    def module(self) -> str:
        """Where the model is written. Claassen's two share a module."""
        return f"surveytao.opinion.{self.model.removesuffix('5')}"

    @property
    def files(self) -> list[Path]:
        """The tables that these settings name."""
        return [value for _, value in self if isinstance(value, Path)]

    @model_validator(mode="after")
    def _suit_the_model(self) -> Self:
        for model, settings in _OWN_SETTINGS.items():
            for name in self.model_fields_set & settings.model_fields.keys():
                if model != self.model:
                    raise ValueError(f"{name} is a setting of {model}, not of {self.model}")
        return self

    @field_validator("anchor")
    @classmethod
    def _is_an_anchor(cls, text: str | None) -> str | None:
        return None if text is None else str(Anchor.parse(text))
