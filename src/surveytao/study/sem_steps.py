"""The workflow's jobs for a `sem`, `invariance`, `efa` or `irt` entry."""

import json
import shutil
from pathlib import Path
from typing import Any

from surveytao.config.measurement import (
    EfaEntry,
    InvarianceEntry,
    SemEntry,
    analysis_settings,
)
from surveytao.errors import InputError, SurveytaoError
from surveytao.study.layout import SEM
from surveytao.study.plan import Plan, forget_older_fits
from surveytao.study.sem_plan import FILES, SemJob, sem_files, sem_folder, sem_job
from surveytao.tables.writing import staged, to_json


def _analyse(job: SemJob) -> Any:
    from surveytao.sem import api
    from surveytao.sem.dimensions.api import efa, irt

    entry, settings = job.settings, analysis_settings(job.settings)
    data = entry.data or job.respondents()
    if job.is_weighted:
        settings.setdefault("weight", "weight")
    if job.items and isinstance(entry, SemEntry | InvarianceEntry) and not entry.estimator:
        settings.setdefault("ordered", job.ordinal)
    if isinstance(entry, SemEntry):
        fit = api.fit_sem(entry.model, data, **settings)
        fit.require_estimates()
        return fit
    if isinstance(entry, InvarianceEntry):
        return api.invariance(entry.model, data, **settings)
    analyse = efa if isinstance(entry, EfaEntry) else irt
    settings["items"] = entry.items or job.items
    result = analyse(data, **settings)
    result.tables.pop("scores", None)  # a row for each respondent has no place in results
    return result


def fit_sem(name: str, listing: str) -> None:
    plan, target = Plan(), Path(listing)
    job = sem_job(plan.study, plan.surveys, name)
    if sem_folder(plan.study, job, name) != target.parent:
        raise InputError(f"The settings or code of {name} changed during the run. Run it again.")
    try:
        _analyse(job).write(target.parent, plan.study.simulate)
    except SurveytaoError as error:
        raise type(error)(f"{plan.study.measurements[name][0]}.{name}: {error}") from None
    files = sorted(path.name for path in target.parent.glob("[!.]*"))
    target.write_text(to_json(files), encoding="utf-8")
    forget_older_fits(target)


def publish_sem(name: str, listing: str) -> None:
    folder, files = SEM / name, json.loads(Path(listing).read_bytes())
    stale = [path for path in sem_files(name) if path.parent == folder and path.name not in files]
    with staged(folder) as staging:
        for file in (*files, FILES):
            shutil.copyfile(Path(listing).parent / file, staging / file)
    for path in (path for path in stale if path.name != FILES):
        path.unlink(missing_ok=True)
