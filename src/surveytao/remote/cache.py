"""The folder that keeps downloads under their SHA-256, for all of one user's studies."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "SURVEYTAO_CACHE"


@contextmanager
def cache_folder() -> Iterator[Path]:
    """Yield the cache, or a temporary folder where the user has nowhere to write."""
    try:
        folder = Path(os.environ.get(VARIABLE) or _usual()).expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may hold restricted data
        is_usable = os.access(folder, os.W_OK)
    except (OSError, RuntimeError):
        is_usable = False
    if is_usable:
        yield folder
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)


def _usual() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(base, "surveytao")
