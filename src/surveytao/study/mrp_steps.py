"""The workflow's jobs for an `mrp` entry."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from surveytao.config.study import Study, load_study
from surveytao.errors import InputError
from surveytao.study import layout
from surveytao.study.mrp_plan import MrpJob, mrp_folders
from surveytao.study.plan import Plan, forget_older_fits
from surveytao.tables.writing import staged, to_json, write_csv

if TYPE_CHECKING:
    from surveytao.mrp.design import Design


def load_design(study: Study, job: MrpJob) -> "Design":
    from surveytao.countries.registry import Registry
    from surveytao.mrp.adjusting import harmonised_design

    registry = Registry(study.countries.aliases, study.countries.units)
    return harmonised_design(job.data, job.settings, registry, is_adjusting=bool(job.item))


def fit_mrp(name: str, listing: str, cores: str) -> None:
    """All the data are checked before any sampling. Posteriors that are still current stay.

    An entry that adjusts surveys also leaves their counts here, if all of its fits converged.
    """
    from surveytao.mrp.adjusting import adjusted_counts, converged_counts
    from surveytao.mrp.fitting import sample_mrp
    from surveytao.posterior.files import open_posterior, write_posterior

    plan, target = Plan(), Path(listing)
    jobs, folder = plan.mrp_fits(name)
    if folder != target.parent:
        raise InputError(f"The settings or code of {name} changed during the run. Run it again.")
    if not jobs:
        raise InputError(f"mrp.{name}: its surveys have no responses left to adjust.")
    kept = {path.name: path for path in folder.parent.glob("*/*.nc")}
    designs = [load_design(plan.study, job) for _, job in jobs]
    counts = []
    for (file, job), design in zip(jobs, designs, strict=True):
        with staged(folder) as staging:
            if file in kept:
                shutil.copyfile(kept[file], staging / file)
            else:
                write_posterior(sample_mrp(design, int(cores)), staging / file)
        with open_posterior(folder / file) as posterior:
            if job.item and (new := converged_counts(design, posterior)) is not None:
                old = pd.read_parquet(layout.COUNTS, filters=[("source", "==", job.survey)])
                counts.append(adjusted_counts(old, job.survey, job.item, new))
    if len(counts) == len(jobs):
        pd.concat(counts).to_parquet(folder / layout.COUNTS.name, index=False)
    target.write_text(to_json([file for file, _ in jobs]))
    forget_older_fits(target)


def publish_mrp(name: str, listing: str) -> None:
    """Nothing is replaced unless every fit of the entry has converged."""
    from surveytao.mrp.results import DIGITS, MrpFit
    from surveytao.posterior.files import open_posterior

    plan, out, work = Plan(), layout.MRP / name, Path(listing).parent
    fits = [
        (job, MrpFit(load_design(plan.study, job), open_posterior(work / file)))
        for file, job in plan.mrp_fits(name)[0]
    ]
    for job, fit in fits:
        if fit.verdict.failures:
            fit.write(job.folder)  # which raises
    tables = {}
    if plan.study.mrp[name].adjusts:
        estimates = {(job.survey, job.item): fit.estimates for job, fit in fits}
        tables["estimates"] = pd.concat(estimates, names=["survey", "item"]).reset_index([0, 1])
        tables["counts"] = pd.read_parquet(work / layout.COUNTS.name)

    for job, fit in fits:
        fit.write(job.folder)
    folders = [job.folder.relative_to(out).as_posix() for job, _ in fits]
    earlier = mrp_folders(name)
    with staged(out) as staging:
        (staging / layout.MRP_FOLDERS).write_text(to_json(folders), encoding="utf-8")
        for stem, table in tables.items():
            write_csv(table, staging / f"{stem}.csv", DIGITS)
    for folder in set(earlier) - {out, *mrp_folders(name)}:
        shutil.rmtree(folder, ignore_errors=True)


def plot_mrp(name: str) -> None:
    from surveytao.mrp.plots import draw_estimates

    study = load_study()
    for folder in mrp_folders(name):
        parts = folder.relative_to(layout.MRP / name).parts or [name]
        draw_estimates(folder, f"{study.title}: {', '.join(parts)}", study.simulate)
