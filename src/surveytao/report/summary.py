"""The top of the page: what was found, and whether it can be trusted."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from surveytao.report.blocks import Check, Section
from surveytao.report.wording import counted

_ORDER = "caution", "pass", "untested"
_MOST_OF_A_KIND = 3  # sections whose findings are repeated at the top


class Verdict(NamedTuple):
    """One check of one or more sections. The text is that of the first."""

    check: Check
    sections: list[Section]
    is_named: bool  # the study has other sections of this kind


class Summary:
    def __init__(self, sections: Sequence[Section]) -> None:
        seen: Counter[str] = Counter()
        self.findings: list[Section] = []
        self.others: list[Section] = []
        for section in (section for section in sections if section.findings):
            seen[section.kind] += 1
            is_early = seen[section.kind] <= _MOST_OF_A_KIND
            (self.findings if is_early else self.others).append(section)

        # Sixteen fits that all converged take one line, as does a caveat that networks share.
        merged: dict[object, Verdict] = {}
        kinds = Counter(section.kind for section in sections)
        for section in sections:
            for check in section.checks:
                key = check.status, check.title, section.kind, "" if section.glimpse else check.text
                verdict = merged.setdefault(key, Verdict(check, [], kinds[section.kind] > 1))
                verdict.sections.append(section)
                verdict.check.has_more |= check.has_more
        self.verdicts = sorted(merged.values(), key=lambda each: _ORDER.index(each.check.status))
        self._counts = Counter[str](verdict.check.status for verdict in self.verdicts)

    @property
    def status(self) -> str:
        return (
            "caution" if self._counts["caution"] else "pass" if self._counts["pass"] else "untested"
        )

    @property
    def headline(self) -> str:
        cautions, passes, untested = (self._counts[status] for status in _ORDER)
        if not (cautions or passes):
            return "Nothing here has been checked"
        parts = [f"{counted(passes, 'check')} passed"]
        parts += [counted(cautions, "caution")] * bool(cautions)
        parts += [f"{untested} not run"] * bool(untested)
        return ", ".join(parts)
