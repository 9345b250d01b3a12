"""Keep two runs, or two updates, out of one study.

The system frees these locks when a process dies, however it dies. Snakemake's own is a file, which
would stop every run after a kill.
"""

import errno
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from surveytao.errors import SurveytaoError

log = logging.getLogger(__name__)

_STATE = Path(".snakemake")
_RUNNING, _RELEASING = _STATE / "running.lock", _STATE / "releasing.lock"


class BusyError(SurveytaoError):
    """Another process is at work in the study."""


def _lock(path: Path, wait: bool = False) -> FileLock:
    path.parent.mkdir(exist_ok=True)
    timeout = -1 if wait else 0
    lock = FileLock(path.absolute(), timeout, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):  # as on some clusters
            raise
        log.warning("This file system has no locks, so run one thing at a time in the study.")
    return lock


def claim_run() -> FileLock | None:
    """Snakemake holds this while it lives. None if another run has it."""
    try:
        lock = _lock(_RUNNING)
    except Timeout:
        return None
    if lock.is_locked:
        shutil.rmtree(_STATE / "locks", ignore_errors=True)
        (_STATE / "locks").mkdir(exist_ok=True)
    return lock


@contextmanager
def between_runs() -> Iterator[None]:
    """Wait for a run in progress, and let none start."""
    try:
        lock = _lock(_RUNNING)
    except Timeout:
        log.info("Waiting for the run in progress")
        lock = _lock(_RUNNING, wait=True)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def alone() -> Iterator[None]:
    """For the whole of an update or an archive."""
    try:
        lock = _lock(_RELEASING)
    except Timeout:
        raise BusyError("Another update or archive of this study is in progress.") from None
    try:
        yield
    finally:
        lock.release()
