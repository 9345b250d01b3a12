"""Report all that is wrong or doubtful in a study in one pass, before any sampling."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from surveytao.config.sheets import Sheets
from surveytao.config.study import Study, load_study
from surveytao.cores import available_cores
from surveytao.example.programmes import FILES
from surveytao.harmonise.findings import Finding, findings_table, has_errors, noting
from surveytao.harmonise.pipeline import Harmonisation
from surveytao.opinion.panel import select_panel
from surveytao.study import layout, steps
from surveytao.study.api import require_folder


def check(
    directory: str | Path = ".", *, local: Iterable[str | Path] = (), cores: int | None = None
) -> pd.DataFrame:
    """A row for each finding, errors first. Files are fetched and read; no result is written."""
    folders = [Path(folder).resolve() for folder in local]
    findings: list[Finding] = []
    with contextlib.chdir(require_folder(directory)):
        study = load_study()
        with noting(findings, "sheets"):
            _check(study, folders, cores or available_cores(), findings)
    return findings_table(findings)


def _check(study: Study, local: list[Path], cores: int, findings: list[Finding]) -> None:
    sheets = Sheets(study)
    findings += [Finding("error", "sheets", fault) for fault in sheets.faults]
    if study.simulate and not all((layout.SIMULATED / name).exists() for name in FILES):
        steps.simulate()
    absent = steps.gather_files(study, sheets.used, local)
    findings += [
        Finding("error", "missing file", f"{s.origin}: {absent[s.origin]}", s.row.survey)
        for s in sheets.used
        if s.origin in absent
    ]
    present = [survey for survey in sheets.used if survey.origin not in absent]
    result = Harmonisation(study, present, sheets.unused, layout.SOURCES, cores)
    findings += result.findings
    # While a source is left out, a model's anchor or links may be missing for that reason alone.
    if result.combined and not has_errors(findings):
        for name, settings in study.opinion.items():
            with noting(findings, f"opinion.{name}"):
                for reason, names in select_panel(
                    result.combined.counts, settings
                ).left_out.items():
                    findings.append(
                        Finding(
                            "note",
                            f"opinion.{name}",
                            f"It leaves out {reason}: {', '.join(names)}.",
                        )
                    )
