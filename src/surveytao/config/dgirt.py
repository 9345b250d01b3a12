"""The settings that only `dgirt` has."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from surveytao.config.base import Settings


def _names(value: Any) -> Any:
    """A list, or text with commas between the names."""
    parts = value if isinstance(value, list | tuple) else [value or ""]
    names = [name.strip() for part in parts for name in str(part).split(",") if name.strip()]
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError("a name is given twice")
    return names


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Dgirt(Settings):
    geography: str = "country"
    """The column of the geographic unit. The results call it `country`."""
    groups: Names = ()
    """The columns whose levels, crossed, are the groups within each unit."""
    group_bias: bool = True
    """Let each item be easier or harder for a demographic level. The published model does not."""
    items: Names = ()
    """The items to fit. A file of respondents needs them; otherwise, all by default."""
    reverse: Names = ()
    """Items whose highest response is the lowest on the construct."""
    weight: str | None = None
    """The column of respondents' weights. By default `weight`, if there is one."""
    covariates: Path | None = None
    """A table by geographic unit, and perhaps by year and group."""
    covariate_columns: Names = ()
    """Its columns to use. By default, all."""
    census: Path | None = None
    """The population of each unit's groups, perhaps by year."""
    census_count: str | None = None
    """Its column of counts or shares, unless that has a usual name such as `n` or `proportion`."""
