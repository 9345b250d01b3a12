"""python -m benchmarks.interfaces [AREA...] [--scale small large] [--only TEXT] [--cold]"""

import argparse
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks import interfaces

AREAS = [m.name for m in pkgutil.iter_modules(interfaces.__path__) if not m.name.startswith("_")]
# A process inherits its parent's peak memory, so a small one starts it.
LAUNCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(case, folder, environment):
    """Seconds, CPU seconds, and the largest process's peak in MB. Linux only."""
    began, command = time.perf_counter(), [sys.executable, "-S", "-c", LAUNCH, *case.command]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{case.name} failed:\n{done.stderr}")
    return time.perf_counter() - began, *map(float, done.stdout.split())


def main():
    parser = argparse.ArgumentParser(description=interfaces.__doc__)
    parser.add_argument("areas", nargs="*", choices=AREAS)
    parser.add_argument("--scale", nargs="*", default=["small", "large"])
    parser.add_argument("--only", default="", help="Only the cases with this in their name.")
    parser.add_argument("--cold", action="store_true", help="Each case compiles afresh.")
    options = parser.parse_args()
    print("| What | Through | Input | Seconds | CPU seconds | MB |\n" + "| --- " * 6 + "|")
    for area in options.areas or AREAS:
        for scale in options.scale:
            with tempfile.TemporaryDirectory() as folder:
                for case in import_module(f"{__package__}.{area}").cases(Path(folder), scale):
                    if options.only not in case.name:
                        continue
                    with tempfile.TemporaryDirectory() as cache:
                        cold = {
                            "NUMBA_CACHE_DIR": cache,
                            "PYTENSOR_FLAGS": f"base_compiledir={cache}",
                        }
                        cost = measure(case, folder, os.environ | (cold if options.cold else {}))
                    figures = "{:.1f} | {:.1f} | {:.0f}".format(*cost)
                    print("|", " | ".join([*case[:3], figures]), "|", flush=True)


if __name__ == "__main__":
    main()
