"""The workflow's jobs. Each imports only its own stage, because every job is a new process."""

import os
import shutil
from pathlib import Path

from surveytao.config.study import load_study
from surveytao.errors import InputError
from surveytao.study import layout

_FITS_KEPT = 3


def simulate() -> None:
    from surveytao.example.simulation import write_surveys

    write_surveys(layout.SIMULATED)


def fetch() -> None:
    from surveytao.config.sheets import load_surveys
    from surveytao.remote.fetch import Fetcher

    study = load_study()
    more = filter(None, os.environ.get(layout.LOCAL_VARIABLE, "").split(os.pathsep))
    fetcher = Fetcher([folder.expanduser() for folder in (*study.local, *map(Path, more))])
    faults = []
    for survey in load_surveys(study):
        if survey.row.url and survey.row.sha256:
            try:
                fetcher.fetch(survey.row.url, survey.row.sha256, survey.path)
            except InputError as fault:
                faults.append(f"{survey.origin}: {fault}")
    if faults:
        raise InputError("\n".join(faults))


def harmonise(cores: str) -> None:
    from surveytao.config.sheets import load_surveys
    from surveytao.countries.registry import Registry
    from surveytao.harmonise.pipeline import harmonise_study

    study = load_study()
    registry = Registry(study.countries.aliases, study.countries.units)
    cache = layout.WORK / "surveys"
    harmonise_study(
        load_surveys(study), registry, layout.HARMONISED, layout.INGESTED, cache, int(cores)
    )


def fit(name: str, counts: str, posterior: str, cores: str) -> None:
    from surveytao.opinion.fitting import sample_opinion
    from surveytao.posterior.files import write_posterior
    from surveytao.study.plan import fit_folder
    from surveytao.tables.counts import read_counts
    from surveytao.tables.writing import staged

    target, settings = Path(posterior), load_study().opinion[name]
    if fit_folder(name, settings, Path(counts)) != target.parent:
        raise InputError(f"The settings or code of {name} changed during the run. Run it again.")
    tree = sample_opinion(read_counts(Path(counts)), settings, int(cores))
    with staged(target.parent) as staging:
        write_posterior(tree, staging / target.name)
    fits = sorted(target.parent.parent.glob(f"*/{target.name}"), key=os.path.getmtime)
    for older in fits[:-_FITS_KEPT]:
        shutil.rmtree(older.parent, ignore_errors=True)


def publish(name: str, posterior: str) -> None:
    from surveytao.opinion import api
    from surveytao.opinion.results import Fit
    from surveytao.posterior.files import open_posterior

    api.publish(Fit(open_posterior(Path(posterior))), layout.OPINION / name)


def plot(name: str) -> None:
    from surveytao.opinion.api import draw_figures

    study = load_study()
    title = f"{study.title}: {name}" if len(study.opinion) > 1 else study.title
    draw_figures(layout.OPINION / name, title, study.simulate)
