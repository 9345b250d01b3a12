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
    """All the data are checked before any sampling. Posteriors that are still current stay."""
    from surveytao.mrp.fitting import sample_mrp
    from surveytao.posterior.files import write_posterior

    plan, target = Plan(), Path(listing)
    jobs, folder = plan.mrp_fits(name)
    if folder != target.parent:
        raise InputError(f"The settings or code of {name} changed during the run. Run it again.")
    kept = {path.name: path for path in folder.parent.glob("*/*.nc")}
    designs = {file: load_design(plan.study, job) for file, job in jobs if file not in kept}
    for file, _ in jobs:
        with staged(folder) as staging:
            if file in designs:
                write_posterior(sample_mrp(designs[file], int(cores)), staging / file)
            else:
                shutil.copyfile(kept[file], staging / file)
    target.write_text(to_json([file for file, _ in jobs]))
    forget_older_fits(target)


def publish_mrp(name: str, listing: str) -> None:
    """Nothing is replaced unless every fit of the entry has converged."""
    from surveytao.mrp.adjusting import adjusted_counts
    from surveytao.mrp.results import DIGITS, MrpFit
    from surveytao.posterior.files import open_posterior

    plan, out = Plan(), layout.MRP / name
    fits = [
        (job, MrpFit(load_design(plan.study, job), open_posterior(Path(listing).with_name(file))))
        for file, job in plan.mrp_fits(name)[0]
    ]
    tables = {}
    for job, fit in fits:
        if fit.verdict.failures:
            fit.write(job.folder)  # which raises
    if plan.study.mrp[name].adjusts:
        counts = pd.read_parquet(layout.COUNTS)
        if not fits:
            raise InputError(f"mrp.{name}: its surveys have no responses left to adjust.")
        tables["counts"] = pd.concat(
            adjusted_counts(counts, j.survey, j.item, f.counts()) for j, f in fits
        )
        estimates = pd.concat(
            {(j.survey, j.item): f.estimates for j, f in fits}, names=["survey", "item"]
        )
        tables["estimates"] = estimates.reset_index(["survey", "item"])

    for job, fit in fits:
        fit.write(job.folder)
    folders = [job.folder.relative_to(out).as_posix() for job, _ in fits]
    earlier = mrp_folders(name)
    with staged(out) as staging:
        (staging / layout.MRP_FOLDERS).write_text(to_json(folders), encoding="utf-8")
        for stem, table in tables.items():
            write_csv(table, staging / f"{stem}.csv", DIGITS)
        if tables:
            tables["counts"].to_parquet(staging / layout.COUNTS.name, index=False)
    for folder in set(earlier) - {out, *mrp_folders(name)}:
        shutil.rmtree(folder, ignore_errors=True)


def plot_mrp(name: str) -> None:
    from surveytao.mrp.plots import draw_estimates

    study = load_study()
    for folder in mrp_folders(name):
        parts = folder.relative_to(layout.MRP / name).parts or [name]
        draw_estimates(folder, f"{study.title}: {', '.join(parts)}", study.simulate)
