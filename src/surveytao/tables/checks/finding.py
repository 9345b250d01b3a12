"""What a check reports. An error stops the run; the other levels do not."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["error", "warning", "note"]
    check: str
    message: str
    survey: str = ""
    country: str = ""
    year: int | None = None
    item: str = ""

    def __str__(self) -> str:
        place = (self.survey, self.country, self.year, self.item)
        where = " ".join(str(part) for part in place if part)
        return f"{where}: {self.message}" if where else self.message
