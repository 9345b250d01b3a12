"""The settings that only `modgirt` has."""

from pathlib import Path

from pydantic import Field

from surveytao.config.base import Settings

DEFAULT_DIMENSIONS, MAX_DIMENSIONS = 2, 8


class Modgirt(Settings):
    dimensions: int | None = Field(default=None, ge=1, le=MAX_DIMENSIONS)
    """`modgirt`: how many dimensions. Two by default, or as many as the pattern has."""
    pattern: Path | None = None
    """`modgirt`: a sheet of free, zero and signed loadings, which makes the fit confirmatory."""
