"""What the Snakemake rules need to know: their files, and digests that say when to run again."""

import os
import shutil
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from surveytao.config.measurement import Measurement
from surveytao.config.mrp import Mrp
from surveytao.config.opinion import Opinion
from surveytao.config.sheets import Sheets, Survey
from surveytao.config.study import CONFIG_FILE, Study, load_study
from surveytao.digests import digest_code, digest_file, digest_value, file_stamp, has_module
from surveytao.errors import ConvergenceError, InputError
from surveytao.example.programmes import FILES
from surveytao.harmonise.checks.sheets import check_sheets
from surveytao.study.layout import COUNTS, FILES_READ, INGESTED, RESPONDENTS, SIMULATED, WORK
from surveytao.study.mrp_plan import MrpJob, mrp_jobs, refuse_faults

# A new version of one of these may change the draws.
_SAMPLING_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "numpy")
_FITS_KEPT = 3


class Plan:
    """Reads and checks the study in the current folder."""

    def __init__(self) -> None:
        self.study = load_study()
        self.surveys: list[Survey] = []
        if has_surveys(self.study):
            self.sheets = Sheets(self.study)
            self.sheets.refuse_faults()
            self.surveys = self.sheets.used
        self.simulated = [SIMULATED / name for name in FILES] if self.study.simulate else []
        coming = self.simulated if self.surveys else []
        for kind in "opinion", "mrp":
            for name, settings in getattr(self.study, kind).items():
                for path in (p for p in settings.files if not (p.is_file() or p in coming)):
                    raise InputError(f"{CONFIG_FILE}: {kind}.{name}: there is no file {path}.")
        refuse_faults(self.study, self.surveys)
        # The fetch job also lists, all at once, the files that a person has to get.
        self.downloads = [
            survey.path
            for survey in self.surveys
            if survey.row.url or not (survey.path in self.simulated or survey.path.is_file())
        ]

    def harmonising_digest(self) -> str:
        facts = [survey.facts for survey in self.surveys]
        findings = list(check_sheets(self.surveys, self.sheets.unused))
        choices = self.study.model_dump(include={"countries", "keep_subnational"})
        return digest_value([facts, findings, choices, digest_code("surveytao.harmonise.pipeline")])

    def files_digest(self) -> str:
        """Not a param, because the files may arrive during the run. Simulated ones are inputs."""
        paths = {
            path for survey in self.surveys for path in (survey.path, survey.row.setup) if path
        }
        return digest_value(sorted(map(file_stamp, paths - set(self.simulated))))

    def is_harmonised(self) -> bool:
        """Whether the files are those last harmonised, and their copies are all there."""
        raw = [survey.row.survey for survey in self.surveys if survey.row.has_respondents]
        return (
            all((INGESTED / f"{name}.parquet").exists() for name in raw)
            and FILES_READ.exists()
            and FILES_READ.read_text() == self.files_digest()
        )

    def mrp_fits(self, name: str) -> tuple[list[tuple[str, MrpJob]], Path]:
        """Each job's file and the folder for them all, named by all that the draws depend on."""
        code = digest_code("surveytao.mrp.fitting", "surveytao.mrp.adjusting"), _libraries()
        jobs = mrp_jobs(self.study, self.surveys, name)
        files = [f"{digest_value([job.digest(self.study), code])[:16]}.nc" for job in jobs]
        # Adjusted counts carry over the other columns of their surveys' harmonised ones.
        adjusted = [("source", "in", [job.survey for job in jobs])]
        rest = pd.read_parquet(COUNTS, filters=adjusted).to_csv() if jobs and jobs[0].item else ""
        digest = digest_value([files, [str(job.folder) for job in jobs], rest])
        return list(zip(files, jobs, strict=True)), WORK / "mrp" / name / digest[:16]

    def adjustments(self, name: str) -> list[Path]:
        """The folders of the MRP fits whose counts an opinion model reads."""
        if fit_data(self.study.opinion[name]) != COUNTS:
            return []
        return [self.mrp_fits(entry)[1] for entry, own in self.study.mrp.items() if own.adjusts]

    def model_data(self, name: str) -> Path | pd.DataFrame:
        """What an opinion model is fitted to. MRP's counts replace those of its surveys."""
        if not (files := [folder / COUNTS.name for folder in self.adjustments(name)]):
            return fit_data(self.study.opinion[name])
        for entry in (file.parents[1].name for file in files if not file.exists()):
            raise ConvergenceError(f"opinion.{name} needs mrp.{entry}, which has not converged.")
        adjusted, counts = pd.concat(map(pd.read_parquet, files)), pd.read_parquet(COUNTS)
        return pd.concat([counts[~counts["source"].isin(adjusted["source"])], adjusted])

    def fit_folder(self, name: str) -> Path:
        """A folder named by all that the draws depend on, so that nothing else causes a refit."""
        settings = self.study.opinion[name]
        own_panel = filter(has_module, [f"{settings.module}_panel"])
        code = digest_code("surveytao.opinion.fitting", settings.module, *own_panel)
        files = [digest_file(path) for path in (fit_data(settings), *settings.files)]
        files += [folder.as_posix() for folder in self.adjustments(name)]
        choices = settings.model_dump(mode="json", exclude={"crossvalidate"})
        digest = digest_value([files, choices, code, _libraries()])
        return WORK / "opinion" / name / digest[:16]


def has_surveys(study: Study) -> bool:
    """A study may go without a surveys sheet if each of its models has its own `data`."""
    entries: list[Opinion | Mrp | Measurement] = [*study.opinion.values(), *study.mrp.values()]
    entries += [entry for _, entry in study.measurements.values()]
    is_supplied = bool(entries or study.network) and all(entry.data for entry in entries)
    return not is_supplied or "surveys" in study.model_fields_set or study.surveys.exists()


def _libraries() -> list[str]:
    return [version(library) for library in _SAMPLING_LIBRARIES]


def fit_data(settings: Opinion) -> Path:
    return settings.data or (RESPONDENTS if settings.model == "dgirt" else COUNTS)


def forget_older_fits(latest: Path) -> None:
    """`latest` is a fit job's output, in a folder named by its digest."""
    fits = sorted(latest.parent.parent.glob(f"*/{latest.name}"), key=os.path.getmtime)
    for older in fits[:-_FITS_KEPT]:
        shutil.rmtree(older.parent, ignore_errors=True)
