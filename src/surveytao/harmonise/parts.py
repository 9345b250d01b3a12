"""What one source adds to a study. Plain rows, since a data frame for each would cost more than
reading a small file does."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from surveytao.harmonise.findings import Finding


class Count(NamedTuple):
    survey: str
    country: str
    year: int
    item: str
    r: int
    n: float
    n_effective: float
    n_unweighted: float
    n_nonresponse: float
    n_not_asked: float
    iso3: str


class Account(NamedTuple):
    """A row of the audit."""

    survey: str
    country: str
    year: int | None
    item: str
    respondents: float
    used: float
    nonresponse: float
    not_asked: float
    excluded: float
    note: str
    taken_by_other: str
    not_asked_codes: str
    country_labels: str


class Scale(NamedTuple):
    """The labels of a question's responses, lowest first."""

    survey: str
    item: str
    variable: str
    labels: list[str]


@dataclass
class Part:
    rows: int = 0
    counts: list[Count] = field(default_factory=list)
    audit: list[Account] = field(default_factory=list)
    scales: list[Scale] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)  # those met, by demographic

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(list(vars(self).values())), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Part":
        rows, counts, audit, scales, findings, levels = json.loads(path.read_bytes())
        return cls(
            rows,
            list(map(Count._make, counts)),
            list(map(Account._make, audit)),
            list(map(Scale._make, scales)),
            list(map(Finding._make, findings)),
            levels,
        )
