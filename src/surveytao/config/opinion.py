"""The settings of one opinion model."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, field_validator

from surveytao.config.base import Settings
from surveytao.config.cells import AnyCase
from surveytao.config.sampling import Sampling
from surveytao.tables.recoding import Dichotomy, Treatment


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


class Opinion(Recoding):
    model: Annotated[Literal["dcpo"], AnyCase] = "dcpo"
    """The model to fit."""
    anchor: str | None = None
    """`ITEM:CUT`, the cut that fixes the scale. By default, the most-asked item's most even cut."""
    min_years: int = Field(default=1, ge=1)
    """Keep countries seen in at least this many years."""
    min_country_years: int = Field(default=1, ge=1)
    """Then keep items seen in at least this many country-years."""
    sampling: Sampling = Sampling()
    """The sampler and the convergence gate."""

    @field_validator("anchor")
    @classmethod
    def _is_an_anchor(cls, text: str | None) -> str | None:
        return None if text is None else str(Anchor.parse(text))
