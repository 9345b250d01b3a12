"""Run a study through Snakemake."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from surveytao.cores import cores_to_use
from surveytao.errors import InputError, SurveytaoError, strict
from surveytao.study import stamps
from surveytao.study.layout import LOCAL_VARIABLE, REPORT, shipped

STDERR = 2
_CORES = re.compile(r"(--cores=?|-c)\w*")


@dataclass(frozen=True)
class Run:
    directory: str
    renewed: list[str]
    """The results that were written again, such as `harmonise` or `publish/NAME`."""
    report: str | None
    """The report's path, if this run wrote it."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def require_folder(directory: str | Path) -> Path:
    if not Path(directory).is_dir():
        raise InputError(
            f"{directory}: there is no such folder. `surveytao init DIR` starts a study."
        )
    return Path(directory)


@strict
def run(
    directory: str | Path = ".",
    *arguments: str,
    local: str | Path | Iterable[str | Path] = (),
    cores: int | None = None,
) -> Run:
    """Run whatever is out of date. `arguments`, such as a target or `--dry-run`, go to Snakemake.

    `local` names folders that are searched, by checksum, before anything is downloaded.
    """
    study = require_folder(directory)
    before = stamps.read_all(study)
    limit = [] if cores is None else [f"--cores={cores_to_use(cores)}"]
    run_workflow(study, [*arguments, *limit], local)
    renewed = sorted(job for job, _ in stamps.read_all(study).items() - before.items())
    return Run(str(study), renewed, str(study / REPORT) if "report" in renewed else None)


def resolved_folders(local: str | Path | Iterable[str | Path]) -> list[Path]:
    return [Path(f).resolve() for f in ([local] if isinstance(local, str | Path) else local)]


def run_workflow(
    directory: Path,
    arguments: Iterable[str],
    local: str | Path | Iterable[str | Path] = (),
    stdout: int | None = None,
) -> None:
    """A verb with output of its own gives `STDERR` as `stdout`."""
    folders = [*map(str, resolved_folders(local)), os.environ.get(LOCAL_VARIABLE, "")]
    environment = os.environ | {LOCAL_VARIABLE: os.pathsep.join(filter(None, folders))}
    snakefile = shipped("workflow") / "Snakefile"
    arguments = list(map(str, arguments))
    # Whoever uses Snakemake's own options, as for a dry run or a cluster, wants its own reports.
    is_plain = all(not word.startswith("-") or _CORES.fullmatch(word) for word in arguments)
    module = "surveytao.study.console" if is_plain else "snakemake"
    # -P keeps the study's own files from shadowing modules.
    command = [sys.executable, "-P", "-m", module, "--snakefile", str(snakefile), *arguments]
    if subprocess.run(command, cwd=directory, env=environment, stdout=stdout).returncode:
        raise SurveytaoError("The run stopped; the cause is above.")
