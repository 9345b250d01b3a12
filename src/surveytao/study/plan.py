"""What the Snakemake rules need to know: their files, and digests that say when to run again."""

from importlib.metadata import version
from pathlib import Path

from surveytao.config.opinion import Opinion
from surveytao.config.sheets import load_surveys
from surveytao.config.study import load_study
from surveytao.digests import digest_code, digest_file, digest_value
from surveytao.example.programmes import FILES
from surveytao.study.layout import SIMULATED, WORK

# A new version of one of these may change the draws.
_SAMPLING_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "numpy")


class Plan:
    """Reads and checks the study in the current folder."""

    def __init__(self) -> None:
        self.study = load_study()
        self.surveys = load_surveys(self.study)
        self.simulated = [SIMULATED / name for name in FILES] if self.study.simulate else []
        # The fetch job also lists, all at once, the files that a person has to get.
        self.downloads = [
            survey.path
            for survey in self.surveys
            if survey.row.url or not (survey.path in self.simulated or survey.path.is_file())
        ]

    def harmonising_digest(self) -> str:
        """Sizes and times notice any file that was replaced, even by an older one."""
        paths = {survey.path for survey in self.surveys} - {*self.simulated, *self.downloads}
        paths |= {survey.row.setup for survey in self.surveys if survey.row.setup}
        stats = [path.stat() for path in sorted(paths) if path.is_file()]
        files = [[stat.st_size, stat.st_mtime_ns] for stat in stats]
        facts = [survey.facts for survey in self.surveys]
        choices = self.study.model_dump(include={"countries", "keep_subnational"})
        return digest_value([files, facts, choices, digest_code("surveytao.harmonise.pipeline")])


def fit_folder(name: str, settings: Opinion, counts: Path) -> Path:
    """A folder named by all that the draws depend on, so that nothing else causes a refit."""
    code = digest_code("surveytao.opinion.fitting", f"surveytao.opinion.{settings.model}")
    libraries = [version(library) for library in _SAMPLING_LIBRARIES]
    digest = digest_value([digest_file(counts), settings.model_dump(), code, libraries])
    return WORK / "opinion" / name / digest[:16]
