"""Harmonise a whole study in one job. Only sources that have changed are read again."""

import multiprocessing
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from surveytao.config.sheets import Survey
from surveytao.countries.registry import Registry
from surveytao.digests import digest_code, digest_file, digest_value
from surveytao.errors import InputError
from surveytao.harmonise.combining import combine
from surveytao.harmonise.ready_counts import harmonise_counts
from surveytao.harmonise.tabulation import Harmonised, tabulate_survey, variables_needed
from surveytao.progress import progress_bar
from surveytao.tables.survey_files import read_survey
from surveytao.tables.writing import staged, write_csv

LIBRARIES = ("pyreadstat", "babel", "pycountry")
_BYTES_WORTH_PROCESSES = 50 * 2**20


def harmonise_study(
    surveys: Sequence[Survey],
    registry: Registry,
    out: Path,
    ingested: Path,
    cache: Path,
    cores: int,
) -> None:
    """Write counts and the audit to `out`, and each raw file's needed variables to `ingested`."""
    common = [digest_code(__name__), [version(name) for name in LIBRARIES], registry.additions]
    with ThreadPoolExecutor(cores) as threads:
        checksums = list(threads.map(_checksum, surveys))
    folders = [
        cache / digest_value([common, checksum, survey.facts])[:24]
        for survey, checksum in zip(surveys, checksums, strict=True)
    ]
    stale = {
        f: survey for survey, f in zip(surveys, folders, strict=True) if not _is_whole(f, survey)
    }
    faults: list[str] = []
    with (
        _pool(list(stale.values()), cores) as pool,
        progress_bar(f"Reading {len(stale)} of {len(surveys)} sources", len(stale)) as advance,
    ):
        for fault in pool.map(partial(_harmonise_source, registry), stale.values(), stale):
            faults += filter(None, [fault])
            advance()
    if faults:
        raise InputError("\n".join(faults))

    parts = [
        Harmonised(*(pd.read_parquet(f / f"{name}.parquet") for name in Harmonised._fields))
        for f in folders
    ]
    counts, audit = combine(surveys, parts)
    counts.attrs = {}  # they name files, which must not change the digest of a fit
    with staged(out) as staging:
        counts.to_parquet(staging / "counts.parquet", index=False)
        write_csv(counts, staging / "counts.csv")
        write_csv(audit, staging / "audit.csv")
    with staged(ingested) as staging:
        for survey, folder in zip(surveys, folders, strict=True):
            if survey.row.format != "counts":
                shutil.copyfile(
                    folder / "ingested.parquet", staging / f"{survey.row.survey}.parquet"
                )
    # Respondents of a survey that has left the study should not linger.
    for path in set(ingested.glob("*.parquet")) - {
        ingested / f"{s.row.survey}.parquet" for s in surveys
    }:
        path.unlink()
    for folder in set(cache.iterdir()) - set(folders):
        shutil.rmtree(folder, ignore_errors=True)


def _checksum(survey: Survey) -> str:
    found = digest_file(survey.path)
    if survey.row.sha256 not in (None, found):
        raise InputError(
            f"{survey.origin}: {survey.path} has the SHA-256 {found}, not {survey.row.sha256}."
            + " Move it away to have it downloaded again." * bool(survey.row.url)
        )
    return found


def _is_whole(folder: Path, survey: Survey) -> bool:
    names = [*Harmonised._fields, *["ingested"] * (survey.row.format != "counts")]
    return all((folder / f"{name}.parquet").exists() for name in names)


def _pool(surveys: Sequence[Survey], cores: int) -> Executor:
    """Readers hold the GIL, so heavy work needs processes; light work would only wait for them."""
    size = sum(survey.path.stat().st_size + 2**19 for survey in surveys)
    if min(cores, len(surveys)) < 2 or size < _BYTES_WORTH_PROCESSES:
        return ThreadPoolExecutor(1)
    return ProcessPoolExecutor(min(cores, len(surveys)), multiprocessing.get_context("spawn"))


def _harmonise_source(registry: Registry, survey: Survey, folder: Path) -> str | None:
    """Fill one source's cache folder, or return what is wrong, so that all faults show at once."""
    row = survey.row
    try:
        with staged(folder) as staging:
            if row.format == "counts":
                result = harmonise_counts(survey.path, row, registry)
            else:
                data = read_survey(
                    survey.path, variables_needed(row, survey.items), row.read_options
                )
                data.to_parquet(staging / "ingested.parquet")
                tables = tabulate_survey(data, row, survey.items, registry)
                result = Harmonised(*(table.assign(survey=row.survey) for table in tables))
            for name, table in result._asdict().items():
                table.assign(source=row.survey).to_parquet(staging / f"{name}.parquet", index=False)
    except InputError as fault:
        return f"{survey.origin} ({row.survey}): {fault}"
    return None
