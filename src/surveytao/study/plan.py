"""What the Snakemake rules need to know: their files, and digests that say when to run again."""

from importlib.metadata import version
from pathlib import Path

from surveytao.config.opinion import Opinion
from surveytao.config.sheets import Sheets, Survey
from surveytao.config.study import CONFIG_FILE, Study, load_study
from surveytao.digests import digest_code, digest_file, digest_value, file_stamp
from surveytao.errors import InputError
from surveytao.example.programmes import FILES
from surveytao.harmonise.checks.sheets import check_sheets
from surveytao.study.layout import COUNTS, FILES_READ, INGESTED, RESPONDENTS, SIMULATED, WORK

# A new version of one of these may change the draws.
_SAMPLING_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "numpy")


class Plan:
    """Reads and checks the study in the current folder."""

    def __init__(self) -> None:
        self.study = load_study()
        self.surveys: list[Survey] = []
        if has_surveys(self.study):
            self.sheets = Sheets(self.study)
            self.sheets.refuse_faults()
            self.surveys = self.sheets.used
        for name, settings in self.study.opinion.items():
            for path in filter(lambda path: not path.is_file(), settings.files):
                raise InputError(f"{CONFIG_FILE}: opinion.{name}: there is no file {path}.")
        self.simulated = [SIMULATED / name for name in FILES] if self.study.simulate else []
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


def has_surveys(study: Study) -> bool:
    """A study may go without a surveys sheet if each of its models has its own `data`."""
    is_supplied = bool(study.opinion) and all(entry.data for entry in study.opinion.values())
    return not is_supplied or "surveys" in study.model_fields_set or study.surveys.exists()


def fit_data(settings: Opinion) -> Path:
    return settings.data or (RESPONDENTS if settings.model == "dgirt" else COUNTS)


def fit_folder(name: str, settings: Opinion) -> Path:
    """A folder named by all that the draws depend on, so that nothing else causes a refit."""
    code = digest_code("surveytao.opinion.fitting", settings.module, f"{settings.module}_panel")
    libraries = [version(library) for library in _SAMPLING_LIBRARIES]
    files = [digest_file(path) for path in (fit_data(settings), *settings.files)]
    choices = settings.model_dump(mode="json", exclude={"crossvalidate"})
    digest = digest_value([files, choices, code, libraries])
    return WORK / "opinion" / name / digest[:16]
