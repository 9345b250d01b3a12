"""Make a study from an archive that may be hostile, and run all of it that its inputs allow.

Nothing of the archive's reaches the new folder but settings and data. Every input goes under
inputs/, where neither Python nor Snakemake looks, and no path or address of its own is followed.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import yaml

from surveytao.config.sheets import SHEETS, Sheets, Survey, read_cells
from surveytao.config.source import Source
from surveytao.config.study import CONFIG_FILE, Study, load_study, read_config
from surveytao.cores import cores_to_use
from surveytao.errors import InputError, SurveytaoError, listing
from surveytao.release import references
from surveytao.release.opening import Stored
from surveytao.release.portable import is_generated, neutral_place
from surveytao.remote.gathering import gather
from surveytao.study import layout
from surveytao.study.api import STDERR, run_workflow
from surveytao.study.mrp_plan import mrp_surveys
from surveytao.study.plan import has_surveys
from surveytao.study.sem_plan import sem_job

_COUNTS = Path("inputs/counts.parquet")
_MEASURING = "sem", "invariance", "efa", "irt"


class Rebuild:
    """In the current folder, which is empty.

    Attributes:
        present, absent: The surveys that can be read, and the ids of the rest.
        folders: Each entry's results, the fits first.
        skipped: Why an entry cannot be run.
    """

    def __init__(self, stored: Stored, unpacked: Path, local: list[Path]) -> None:
        self._unpacked = unpacked
        self._places = _fetch_inputs(stored, local)
        with contextlib.chdir(unpacked):
            study, values = load_study(), read_config()
            for sheet in (s for s in SHEETS if getattr(study, s) not in (None, _sheet(s))):
                raise InputError(f"{stored.path}: its config names another {sheet} sheet.")
            shutil.rmtree("config/waves", ignore_errors=True)
            self._rows = {
                name: list(read_cells(_sheet(name), model).values())
                for name, model in SHEETS.items()
                if _sheet(name).exists()
            }
            sheets = Sheets(study) if has_surveys(study) else None
        if sheets:
            sheets.refuse_faults()
        self._study, self._surveys = study, sheets.used if sheets else []
        self._values = references.with_files_moved(values, study, self._places)
        self.present = self._readable()
        self._present = {survey.row.survey.casefold(): survey for survey in self.present}
        self.absent = [s.row.survey for s in self._surveys if not self._is_present(s)]
        self._entries = references.entries(study)
        labels = sorted(self._entries, key=lambda name: not name.startswith(("mrp.", "opinion.")))
        self.folders = {label: _folder(label) for label in labels}
        self.skipped: dict[str, str] = {}
        for label in labels:
            if lacking := self._lacking(label):
                self.skipped[label] = f"it needs {listing(lacking)}"

    def _has(self, path: Path) -> bool:
        is_simulated = path.is_relative_to(layout.SIMULATED) and is_generated(path)
        return path in self._places or (is_simulated and self._study.simulate)

    def _readable(self) -> list[Survey]:
        """A survey that gives way to an absent one would count in full, so it is absent too."""
        files = {
            s.row.survey.casefold(): filter(None, [s.path, s.row.setup]) for s in self._surveys
        }
        absent = {name for name, paths in files.items() if not all(map(self._has, paths))}
        for _ in self._surveys:
            keepers = (s for s in self._surveys if s.row.survey.casefold() in absent)
            if not (more := {n.casefold() for s in keepers for n in s.row.overlaps} - absent):
                break
            absent |= more
        return [survey for survey in self._surveys if survey.row.survey.casefold() not in absent]

    def fits_of(self, label: str) -> list[str]:
        entry, models = self._entries[label], list(self._study.opinion)
        if hasattr(entry, "choose_fits"):
            return list(entry.choose_fits(models))
        return (
            list(filter(None, [entry.choose_fit(models)])) if hasattr(entry, "choose_fit") else []
        )

    def _is_present(self, survey: Survey) -> bool:
        return survey.row.survey.casefold() in self._present

    def _is_adjusted(self, survey: Survey) -> bool:
        """Whether this run makes the counts that the opinion models take from the survey."""
        return self._is_present(survey) and f"mrp.{survey.row.mrp}" not in self.skipped

    def _lacking(self, label: str) -> list[str]:
        (kind, _, name), entry, study = label.partition("."), self._entries[label], self._study
        # An entry may read the study's own results, which are whole only if every survey is here.
        files = [p for p in references.files_in(entry) if self.absent or not is_generated(p)]
        lacking = [path.as_posix() for path in files if not self._has(path)]
        lacking += [f"opinion.{f}" for f in self.fits_of(label) if f"opinion.{f}" in self.skipped]
        if lacking or getattr(entry, "data", True):
            return lacking
        if kind == "opinion":
            if study.opinion[name].model == "dgirt":
                read = [survey for survey in self._surveys if survey.row.has_respondents]
            else:
                withheld = [s for s in self._surveys if s.row.redistribute == "none"]
                return [
                    f"the counts of {s.row.survey}" for s in withheld if not self._is_adjusted(s)
                ]
        elif kind == "mrp":
            read = mrp_surveys(study, self._surveys, name)
            if study.mrp[name].adjusts and any(map(self._is_present, read)):
                return []
        elif kind in _MEASURING:
            moved = Study.parse({kind: {name: self._values[kind][name]}})
            _refuse_strays(moved, self._places)
            read = sem_job(moved, self._surveys, name).surveys
        else:
            return []
        return [f"the file of {s.row.survey}" for s in read if not self._is_present(s)]

    def run(self, cores: int | None, code: Path | None) -> None:
        labels = [label for label in self.folders if label not in self.skipped]
        archived = [s for s in self._surveys if not self._is_adjusted(s)]
        if archived and any(label.startswith("opinion.") for label in labels):
            if self.present:
                self._run([label for label in labels if label.startswith("mrp.")], cores, code)
            self._write_counts()
            for name, settings in self._study.opinion.items():
                if not settings.data and settings.model != "dgirt":
                    entry = self._values["opinion"][name] or {}
                    self._values["opinion"][name] = entry | {"data": _COUNTS.as_posix()}
        if labels or self.present:
            self._run(labels, cores, code)

    def counts_in(self, path: Path, sources: list[str]) -> pd.DataFrame:
        try:
            table = pd.read_parquet(path)
            return table[table["source"].isin(sources)].reset_index(drop=True)
        except (OSError, KeyError, pa.ArrowException):
            raise InputError(f"The archive's {path.name} cannot be read.") from None

    def _write_counts(self) -> None:
        """Fresh counts where the raw file is here, and the archive's for the rest."""
        sources: dict[Path, list[str]] = {}
        for survey in self._surveys:
            mrp = survey.row.mrp if survey.row.mrp in self._study.mrp else None
            path = layout.MRP / mrp / layout.COUNTS.name if mrp else layout.COUNTS
            if not self._is_adjusted(survey):
                path = self._unpacked / path
            elif mrp:
                path = next((layout.WORK / "mrp" / mrp).glob(f"*/{layout.COUNTS.name}"))
            sources.setdefault(path, []).append(survey.row.survey)
        _COUNTS.parent.mkdir(exist_ok=True)
        counts = pd.concat(self.counts_in(path, names) for path, names in sources.items())
        counts.to_parquet(_COUNTS, index=False)

    def _run(self, labels: list[str], cores: int | None, code: Path | None) -> None:
        self._write_config(labels)
        targets = ["harmonise"] * bool(self.present) + ["mrp", "opinion", "uses", "sem", "network"]
        arguments = [*targets, "--cores", str(cores_to_use(cores))]
        if not code:
            run_workflow(Path(), arguments, stdout=STDERR)
            return
        command = [sys.executable, "-P", "-m", "surveytao", "run", *arguments]
        environment = os.environ | {"PYTHONPATH": str(code)}
        if subprocess.run(command, env=environment, stdout=STDERR).returncode:
            raise SurveytaoError("The archive's code stopped; the cause is above.")

    def _write_config(self, labels: list[str]) -> None:
        general = "title", "simulate", "keep_subnational", "countries"
        values: dict[str, Any] = {key: self._values[key] for key in general if key in self._values}
        for kind, _, name in (label.partition(".") for label in labels):
            values.setdefault(kind, {})[name] = _for_rerun(self._values[kind][name])
        for label in (label for label in labels if label.startswith("network.")):
            if fits := self.fits_of(label):  # by default it is the first, which may be skipped
                name = label.partition(".")[2]
                values["network"][name] = (values["network"][name] or {}) | {"fit": fits[0]}
        CONFIG_FILE.parent.mkdir(exist_ok=True)
        CONFIG_FILE.write_text(yaml.safe_dump(values, allow_unicode=True, sort_keys=False), "utf-8")
        _refuse_strays(load_study(), self._places)
        for sheet, rows in self._rows.items():
            rows = [row for row in rows if row["survey"].casefold() in self._present]
            if sheet == "surveys":
                rows = list(map(self._moved, rows))
            if rows:
                _sheet(sheet).write_text(references.sheet_text(rows), "utf-8")

    def _moved(self, row: references.Row) -> references.Row:
        survey = self._present[row["survey"].casefold()]
        row = {k: v for k, v in row.items() if k not in ("url", "file", "version", "service")}
        for column, path in ("path", survey.path), ("setup", survey.row.setup):
            row[column] = self._places.get(path, path.as_posix()) if path else ""
        row["overlaps"] = "; ".join(n for n in survey.row.overlaps if n.casefold() in self._present)
        row["mrp"] = row.get("mrp", "") * self._is_adjusted(survey)
        return row


def _sheet(name: str) -> Path:
    return Path(f"config/{name}.csv")


def _folder(label: str) -> Path:
    kind, _, name = label.partition(".")
    return layout.RESULTS / ("sem" if kind in _MEASURING else kind) / name


def _refuse_strays(study: Study, places: dict[Path, str]) -> None:
    known = {_COUNTS, *map(Path, places.values())}
    for entry in references.entries(study).values():
        for path in references.files_in(entry):
            if not (path in known or is_generated(path)):
                raise InputError(f"The archive's config names {path}, which is not its input.")


def _for_rerun(entry: Any) -> Any:
    """Nothing is downloaded, and held-out scores would cost ten more fits."""
    unused = "url", "sha256", "downloads", "crossvalidate"
    return {k: v for k, v in entry.items() if k not in unused} if isinstance(entry, dict) else entry


def _fetch_inputs(stored: Stored, local: list[Path]) -> dict[Path, str]:
    """The new place of each input that the archive, the cache or a `local` folder has."""
    places, wanted = {}, {}
    for each in stored.manifest.inputs:
        if (path := Path(each.path)) in places or is_generated(path) or not each.sha256:
            continue
        row = Source.parse({"survey": "input", "path": "file", "sha256": each.sha256}, each.path)
        places[path] = place = neutral_place(path, str(row.sha256))
        if each.path in stored.manifest.files:
            stored.extract(each.path, Path(place))
        else:
            wanted[place] = row.model_copy(update={"path": Path(place)})
    absent = gather(wanted, local)
    return {path: place for path, place in places.items() if place not in absent}
