"""python -m benchmarks.interfaces [AREA...] [--scale small large] [--only TEXT] [--cold]"""

import argparse
import os
import pkgutil
import subprocess
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks import interfaces

AREAS = [m.name for m in pkgutil.iter_modules(interfaces.__path__) if not m.name.startswith("_")]


def measure(case, folder, environment):
    """Seconds, CPU seconds, and the largest process's peak in MB. Linux only."""
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            case.command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(f"{case.name} failed:\n{errors.read()}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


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
                        cold = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"compiledir={cache}"}
                        cost = measure(case, folder, os.environ | (cold if options.cold else {}))
                    figures = "{:.1f} | {:.1f} | {:.0f}".format(*cost)
                    print("|", " | ".join([*case[:3], figures]), "|", flush=True)


if __name__ == "__main__":
    main()
