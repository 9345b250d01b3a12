"""What harmonising and its checks report. An error stops the run; the other levels do not."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pandas as pd

from surveytao.errors import InputError
from surveytao.tables.checks.finding import Finding as Finding

LEVELS = ("error", "warning", "note")


@contextmanager
def noting(findings: list[Finding], check: str, item: str = "") -> Iterator[None]:
    """Record bad input and go on, so that one pass shows every fault."""
    try:
        yield
    except InputError as fault:
        findings.append(Finding("error", check, str(fault), item=item))


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.level == "error" for finding in findings)


def stop_at_errors(findings: Iterable[Finding]) -> None:
    if errors := [finding.message for finding in findings if finding.level == "error"]:
        raise InputError("\n".join(errors))


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The gravest first."""
    rows = sorted(dict.fromkeys(findings), key=lambda f: (LEVELS.index(f.level), f.check))
    table = pd.DataFrame(rows, columns=Finding._fields).astype({"year": "Int64"})
    return table[["level", "check", "survey", "country", "year", "item", "message"]]
