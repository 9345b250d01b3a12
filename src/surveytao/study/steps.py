"""The workflow's jobs. Each imports only its own stage, because every job is a new process."""

import os
from collections.abc import Sequence
from pathlib import Path

from surveytao.config.sheets import Survey, load_surveys
from surveytao.config.study import Study, load_study
from surveytao.errors import InputError
from surveytao.study import layout
from surveytao.study.plan import Plan, forget_older_fits


def simulate() -> None:
    from surveytao.example.simulation import write_surveys

    write_surveys(layout.SIMULATED)


def gather_files(
    study: Study, surveys: Sequence[Survey], local: Sequence[Path] = ()
) -> dict[str, str]:
    """Get what can be got. Returns, by origin, what to do about each file that is still absent."""
    from surveytao.remote.gathering import gather

    return gather({survey.origin: survey.row for survey in surveys}, local_folders(study, local))


def local_folders(study: Study, local: Sequence[Path] = ()) -> list[Path]:
    more = filter(None, os.environ.get(layout.LOCAL_VARIABLE, "").split(os.pathsep))
    return [folder.expanduser() for folder in (*local, *study.local, *map(Path, more))]


def fetch() -> None:
    study = load_study()
    require_files(study, load_surveys(study))


def require_files(study: Study, surveys: Sequence[Survey], local: Sequence[Path] = ()) -> None:
    if absent := gather_files(study, surveys, local):
        lines = [f"{origin}: {advice}" for origin, advice in absent.items()]
        raise InputError("\n".join([f"Missing files: {len(absent)}.", *lines]))


def harmonise(cores: str) -> None:
    from surveytao.harmonise.pipeline import Harmonisation

    plan = Plan()
    files = plan.files_digest()
    result = Harmonisation(plan.study, plan.surveys, plan.sheets.unused, layout.SOURCES, int(cores))
    result.write(layout.HARMONISED, layout.RESPONDENTS, layout.INGESTED)
    layout.FILES_READ.write_text(files)


def fit(name: str, posterior: str, cores: str) -> None:
    from surveytao.opinion.fitting import load_panel, sample_opinion
    from surveytao.posterior.files import write_posterior
    from surveytao.tables.writing import staged

    target, plan = Path(posterior), Plan()
    if plan.fit_folder(name) != target.parent:
        raise InputError(f"The settings or code of {name} changed during the run. Run it again.")
    settings = plan.study.opinion[name]
    tree = sample_opinion(load_panel(plan.model_data(name), settings), settings, int(cores))
    with staged(target.parent) as staging:
        write_posterior(tree, staging / target.name)
    forget_older_fits(target)


def publish(name: str, posterior: str) -> None:
    from surveytao.opinion import api
    from surveytao.opinion.results import Fit
    from surveytao.opinion.uses.exporting import export
    from surveytao.posterior.files import open_posterior

    api.publish(Fit(open_posterior(Path(posterior))), layout.OPINION / name)
    export(layout.OPINION / name)


def crossvalidate(name: str, cores: str) -> None:
    from surveytao.opinion.crossvalidation import crossvalidate_panel
    from surveytao.opinion.fitting import load_panel

    plan = Plan()
    settings = plan.study.opinion[name]
    panel = load_panel(plan.model_data(name), settings)
    crossvalidate_panel(panel, settings, int(cores)).write(layout.OPINION / name)


def plot(name: str) -> None:
    from surveytao.opinion.api import draw_figures

    study = load_study()
    title = f"{study.title}: {name}" if len(study.opinion) > 1 else study.title
    draw_figures(layout.OPINION / name, title, study.simulate)
