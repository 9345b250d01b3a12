"""What every settings model shares: strictness, and errors in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from surveytao.errors import InputError

# Names become file names and Snakemake wildcards.
_NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
Name = Annotated[str, StringConstraints(pattern=f"^{_NAME_PATTERN}$")]

_PLAIN_WORDS = {
    "extra_forbidden": "there is no such setting",
    "missing": "this is required",
    "model_type": "this must be a set of `key: value` lines",
    "dict_type": "this must be a set of `key: value` lines",
}


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Validate, naming `where` the values came from and each one at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(
                "\n".join(_explain(fault, where) for fault in error.errors()[:20])
            ) from None


def _explain(fault: Any, where: str) -> str:
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif _NAME_PATTERN in fault["msg"]:
        cause = "a name may have only letters, digits, _ . and -, and starts with a letter or digit"
    elif not (cause := _PLAIN_WORDS.get(fault["type"], "")):
        given = (
            repr(fault["input"])[:60] if isinstance(fault["input"], str | int | float) else "this"
        )
        cause = f"{fault['msg'].replace('Input', 'it', 1)}, not {given}"
    return ": ".join(filter(None, [where, key, f"{cause}."]))
