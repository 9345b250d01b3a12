"""Harmonising beside pyreadstat and pandas, on generated SPSS files.

    python -m benchmarks.harmonise FOLDER [--case archive] [--cores 2]

FOLDER keeps the generated files (about 2.5 GB) between runs. Each engine is a fresh process, so
its time includes start-up. Memory is the largest sum over its processes. The two engines' counts
must agree.
"""

import argparse
import shutil
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pycountry
import pyreadstat


class Case(NamedTuple):
    files: int
    rows: int
    columns: int
    items: int
    countries: int  # in each file
    is_compressed: bool
    has_peer: bool = True


CASES = {
    "archive": Case(500, 1_500, 300, 5, 1, True),
    "wide": Case(1, 135_000, 1_000, 20, 50, False),
    # Read whole, this one would take about 18 GB.
    "long": Case(1, 1_050_000, 1_000, 20, 50, True, has_peer=False),
    "catalogue": Case(1_500, 1_000, 50, 4, 1, True, has_peer=False),
}
LABELS = {1: "Strongly agree", 2: "Agree", 3: "Disagree", 4: "Strongly disagree", 9: "Don't know"}
COUNTRIES = sorted(country.alpha_3 for country in pycountry.countries)[:50]


def write_file(path, case, number):
    """pyreadstat writes the dictionary. Rows are appended here, which is a hundred times faster."""
    names = ["country", "weight", *(f"q{k}" for k in range(case.columns - 2))]
    labels = dict.fromkeys(names[2:], LABELS) | {"country": dict(enumerate(COUNTRIES))}
    if not (template := path.with_name("dictionary")).exists():
        pyreadstat.write_sav(
            pd.DataFrame(columns=names, dtype=float),
            template,
            column_labels=[f"Question {name}" for name in names],
            variable_value_labels=labels,
            row_compress=case.is_compressed,
        )
    header = bytearray(template.read_bytes())
    header[80:84] = struct.pack("<i", case.rows)
    count = header.rindex(struct.pack("<4iq", 7, 16, 8, 2, 1)) + 24
    header[count : count + 8] = struct.pack("<q", case.rows)
    rng = np.random.default_rng(number)
    with path.open("wb") as stream:
        stream.write(header)
        for start in range(0, case.rows, 5_000):
            size = min(5_000, case.rows - start)
            codes = np.uint8([1, 1, 2, 2, 2, 3, 3, 4, 4, 9])[
                rng.integers(10, size=(size, case.columns))
            ]
            codes[:, 0] = (number + rng.integers(case.countries, size=size)) % len(COUNTRIES)
            codes[:, 1] = rng.integers(20, 150, size)
            # SPSS compresses a small whole number to one byte, with 100 added.
            stream.write((codes + 100 if case.is_compressed else codes.astype("<f8")).tobytes())


def write_sheets(study, case, files):
    surveys = [
        {"survey": f"s{k}", "path": f"data/{k}.sav", "country_column": "country"}
        | {"year": 1990 + k // len(COUNTRIES), "weight": "weight"}
        for k in range(files)
    ]
    items = [
        {
            "survey": f"s{k}",
            "item": f"item{q}",
            "variable": f"q{q}",
            "values": "4..1",
            "nonresponse": 9,
        }
        for k in range(files)
        for q in ((k + np.arange(case.items)) % 40)
    ]
    (study / "config/config.yaml").touch()
    pd.DataFrame(surveys).to_csv(study / "config/surveys.csv", index=False)
    pd.DataFrame(items).to_csv(study / "config/items.csv", index=False)


def plain(study):
    """What a pandas user would write. It makes no audit, checks or table of respondents."""
    items, tables = pd.read_csv(study / "config/items.csv"), []
    for survey in pd.read_csv(study / "config/surveys.csv").itertuples():
        people, meta = pyreadstat.read_sav(study / survey.path)
        country = people["country"].map(meta.variable_value_labels["country"])
        weight = people["weight"] / people["weight"].groupby(country).transform("mean")
        for item in items[items["survey"] == survey.survey].itertuples():
            r = people[item.variable].map({4: 1, 3: 2, 2: 3, 1: 4}).rename("r")
            n = weight.groupby([country, r]).sum().reset_index(name="n")
            tables.append(n.assign(survey=survey.survey, item=item.item))
    pd.concat(tables).to_csv(study / "plain.csv", index=False)


def measure(label, *arguments):
    start, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    with psutil.Popen(
        [sys.executable, "-m", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        while job.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(True)]))
            time.sleep(0.02)
        output = job.stdout.read()
    seconds, after = time.perf_counter() - start, psutil.Process().cpu_times()
    assert job.returncode == 0, output
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    reading = "".join(line for line in output.splitlines() if line.startswith("Reading"))
    print(
        f"  {label:<18} {seconds:6.1f} s {cpu:6.1f} CPU s {peak / 1e9:5.2f} GB  {reading}",
        flush=True,
    )
    return seconds


def compare(folder, name, cores):
    case, study = CASES[name], folder / name
    for part in "config", "data":
        (study / part).mkdir(parents=True, exist_ok=True)
    for k in range(case.files + (case.files > 1)):
        if not (path := study / f"data/{k}.sav").exists():
            write_file(path, case, k)
    size = sum((study / f"data/{k}.sav").stat().st_size for k in range(case.files))
    print(
        f"{name}: {case.files} x {case.rows:,} rows x {case.columns} columns, {size / 1e9:.2f} GB"
    )
    write_sheets(study, case, case.files)
    for generated in "results", ".snakemake":
        shutil.rmtree(study / generated, ignore_errors=True)

    run = "surveytao", "run", "--directory", study, "--cores", str(cores)
    measure("planning", *run, "--dry-run")
    ours = measure("surveytao run", *run)
    if case.has_peer:
        theirs = measure("pyreadstat, pandas", "benchmarks.harmonise", study, "--plain")
        counts = (
            pd.read_csv(study / "results/harmonised/counts.csv"),
            pd.read_csv(study / "plain.csv"),
        )
        n = [table.sort_values(["survey", "item", "r", "n"])["n"] for table in counts]
        np.testing.assert_allclose(*n)
        print(f"  {theirs / ours:.1f} times as fast")
    if case.files > 1:
        write_sheets(study, case, case.files + 1)
        measure("one more survey", *run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--plain", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain:
        plain(options.folder)
    else:
        for name in options.case or CASES:
            compare(options.folder, name, options.cores)
