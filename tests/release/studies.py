"""Tiny studies, and ways to look into what they pass on."""

import gzip
import io
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from scipy.special import expit

MARKER = "ZQXJ-planted-7731"
LEVELS = {"Chile": 1.5, "Ghana": -0.3, "Japan": 0.6, "Namibia": 0.1, "Norway": 2.0, "Peru": 1.0}
AGREE = {1: "Agree strongly", 2: "Agree", 3: "Disagree", 4: "Disagree strongly", 9: "Don't know"}
SURVEYS = """\
survey,path,country_column,year,year_column,weight,redistribute,citation
poll2018,data/poll2018.sav,country,2018,,w,,The Poll 2018
panel,data/panel.csv,country,,year,,microdata,The Panel
"""
ITEMS = """\
survey,item,variable,values,nonresponse,wording
poll2018,trust4,q1,4..1,9,People can be trusted
panel,trust4,trust,1..4,-1,People can be trusted
panel,vote3,vote,1..3,,Voting matters
"""


def _answers(years, seed, size=300):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame([(c, y) for c in LEVELS for y in years], columns=["country", "year"])
    level = cells["country"].map(LEVELS) + 0.3 * np.sin(cells["year"] / 2 + cells.index % 7)
    table = cells.loc[cells.index.repeat(size)]
    for item, cuts in ("trust", [-0.5, 0.7, 1.8]), ("vote", [0.3, 1.4]):
        shaken = level.to_numpy()[:, None] + rng.normal(0, 0.15, (len(cells), 1))
        above = expit(shaken - cuts).repeat(size, axis=0)
        table[item] = 1 + (rng.random((len(table), 1)) < above).sum(axis=1)
    return table.reset_index(drop=True), rng


def write_poll(path, year, labels=AGREE, variable="q1", wording="People can be trusted"):
    table, rng = _answers([year], year)
    codes = np.where(rng.random(len(table)) < 0.03, 9, 5 - table["trust"])
    weights = rng.uniform(0.6, 1.6, len(table))
    poll = table[["country"]].assign(**{variable: codes}, w=weights, name=MARKER)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pyreadstat.write_sav(
        poll, str(path), column_labels={variable: wording}, variable_value_labels={variable: labels}
    )


def write_study(folder, config=""):
    """`name` is a demographic, so that the marker reaches the tables of respondents."""
    write_poll(folder / "data/poll2018.sav", 2018)
    _answers(range(2013, 2018), 0)[0].to_csv(folder / "data/panel.csv", index=False)
    files = {
        "config.yaml": f"title: Trust\n{config}",
        "surveys.csv": SURVEYS,
        "items.csv": ITEMS,
        "demographics.csv": "survey,demographic,variable,levels\npoll2018,name,name,labels\n",
    }
    (folder / "config").mkdir()
    for name, text in files.items():
        (folder / "config" / name).write_text(text, encoding="utf-8")
    return folder


def blocks(root, page, language):
    text = (root / f"docs/{page}.md").read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(root, page):
    """The words after `surveytao` in each command of a page of the manual."""
    lines = "".join(blocks(root, page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines]


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def append(path, text):
    path.write_text(path.read_text(encoding="utf-8") + text, encoding="utf-8")


def members(path):
    """Every file of a zip or a folder."""
    if path.is_dir():
        files = filter(Path.is_file, path.rglob("*"))
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def texts(files):
    """With what compression would hide."""

    def readable(name, data):
        if name.endswith(".parquet"):
            return data + pd.read_parquet(io.BytesIO(data)).head(20_000).to_csv().encode()
        return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data

    return {name: readable(name, data) for name, data in files.items()}


def holders(files, text):
    return [name for name, data in texts(files).items() if text.lower().encode() in data.lower()]


def table(files, name):
    return pd.read_csv(io.BytesIO(files[name]), keep_default_na=False)
