"""How many cores to use when the user does not say."""

import os


def available_cores() -> int:
    """The cores that this process may run on, which on a cluster is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
