"""Spare a short process most of Python's garbage collection. A user's own session is left alone."""

import atexit
import gc


def collect_less() -> None:
    """Imports make many objects that never die, and each full pass visits them all."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # or the last passes come just before the system frees everything
