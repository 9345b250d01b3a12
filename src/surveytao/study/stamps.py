"""Files that record each job's success, and stand for its results in the rules.

Snakemake deletes a job's outputs before it starts, and after a failure its `update()` makes the old
ones look current. So rules output stamps, and jobs replace their own results by rename.
"""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from surveytao.study.layout import WORK

STAMPS = WORK / "done"
# Renewed whenever a stamp is missing. Snakemake does not rebuild the missing input of a file that
# exists, so rules that stand for result files depend on this too.
PENDING = STAMPS / "pending"


def renew(path: Path) -> None:
    """Change the contents as well as the time: Snakemake compares small files' checksums."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(str(time.time_ns()))


def void_untracked() -> None:
    """Without its records, Snakemake would take every stamp for current. Fits are kept."""
    records = Path(".snakemake")
    if not (any(records.glob("metadata/*")) or any(records.glob("*.db"))):
        shutil.rmtree(STAMPS, ignore_errors=True)


def stamp(job: str, files: Iterable[Path], is_current: bool = True) -> Path:
    """A job's stamp, voided here if it is not current or a file that the job wrote is gone."""
    path = STAMPS / job
    if not (is_current and all(file.is_file() for file in files)):
        path.unlink(missing_ok=True)
    if not (path.exists() and PENDING.exists()):
        renew(PENDING)
    return path


def read_all(directory: Path) -> dict[str, str]:
    """Each finished job's stamp, by the job's name."""
    folder = directory / STAMPS
    files = (path for path in folder.rglob("*") if path.is_file() and path != directory / PENDING)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}
