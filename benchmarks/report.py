"""Time and weigh the report of a study larger than any published one.

python -m benchmarks.report FOLDER [--countries 170] [--years 70] [--surveys 1500] [--models 1]

Run it from the checkout, with OMP_NUM_THREADS=1. The surveys are harmonised for real, and each fit
is simulated, with 2,000 draws. Times are CPU seconds for the whole job, start-up included.
"""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.report import simulated_study as simulated


def write_study(folder, countries, years, surveys, model):
    units = [f"Country {k + 1}" for k in range(countries)]
    truth = simulated.true_opinion(units, years)
    sites = truth[truth["year"] % 2 == 0].sample(frac=1, random_state=1)
    groups = {f"survey{k + 1}": sites[k::surveys] for k in range(surveys)}
    simulated.write_surveys(folder, truth, groups, people=100)
    simulated.configure(folder, countries={"units": units}, opinion={model: {}})
    simulated.harmonise(folder)
    simulated.write_opinion(folder, model, truth, draws=2000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in ("countries", 170), ("years", 70), ("surveys", 1500), ("models", 1):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    folder, names = options.folder, [f"model{k + 1}" for k in range(options.models)]

    if not (folder / "results").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_study(folder, options.countries, options.years, options.surveys, names[0])
    fits = folder / "results/opinion"
    for name in (name for name in names if not (fits / name).exists()):
        shutil.copytree(fits / names[0], fits / name, copy_function=os.link)
    simulated.configure(folder, opinion={name: {} for name in names})

    job = subprocess.Popen(
        [sys.executable, "-m", "surveytao", "step", "report", "--force"], cwd=folder
    )
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("The report failed.")
    page = (folder / "results/report.html").read_bytes()
    print(
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1e6:.2f} GB; "
        f"{len(page) / 1e6:.1f} MB, {len(gzip.compress(page)) / 1e6:.1f} MB zipped"
    )


if __name__ == "__main__":
    main()
