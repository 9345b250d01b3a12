"""From raw files to harmonised counts: the verbs, rules and functions before any model.

A usual study is taken to have 50 files, and a usual large file 100,000 respondents.
"""

import numpy as np
import pandas as pd
import pycountry

from benchmarks.interfaces import function, rule, verb

SIZES = {"small": (5, 1_500, 100), "large": (500, 1_000_000, 40_000)}  # files, people, sheet rows
COUNTRIES = sorted(country.alpha_3 for country in pycountry.countries)[:100]
PEOPLE, VARIABLES, ITEMS = 1_200, 150, 4
TOPICS = ["trust in", "interest in", "satisfaction with", "importance of", "opinion of"]
OBJECTS = ["parliament", "politics", "democracy", "the courts", "religion", "the press", "work"]
SCALES = [
    ["Strongly agree", "Agree", "Disagree", "Strongly disagree"],
    ["Very satisfied", "Fairly satisfied", "Not very satisfied", "Not at all satisfied"],
    ["Muy de acuerdo", "De acuerdo", "En desacuerdo", "Muy en desacuerdo"],
]


def respondents(rng, people, variables, countries):
    codes = np.int8([1, 1, 2, 2, 2, 3, 3, 4, 4, 9])[rng.integers(10, size=(people, variables))]
    table = pd.DataFrame(codes).add_prefix("q")
    return table.assign(country=rng.choice(countries, people), weight=rng.gamma(9, 1 / 9, people))


def write_study(folder, rng, files):
    """Stata files, each with wordings of its own."""
    for name in "data", "study/config":
        (folder / name).mkdir(parents=True)
    names = [f"q{k}" for k in range(VARIABLES)]
    for k in range(files):
        wordings = {n: f"{n}.{k} {rng.choice(TOPICS)} {rng.choice(OBJECTS)}" for n in names}
        scales = {
            n: dict(enumerate(SCALES[q % len(SCALES)], 1)) | {9: "Don't know"}
            for q, n in enumerate(names)
        }
        respondents(rng, PEOPLE, VARIABLES, [COUNTRIES[k % 100]]).to_stata(
            folder / f"data/s{k}.dta",
            write_index=False,
            variable_labels=wordings,
            value_labels=scales,
        )
    surveys = pd.DataFrame({"survey": [f"s{k}" for k in range(files)]})
    surveys.assign(
        path="../data/" + surveys["survey"] + ".dta",
        country_column="country",
        year=2000 + surveys.index // 100,
        weight="weight",
    ).to_csv(folder / "study/config/surveys.csv", index=False)
    items = surveys.merge(pd.Series(names[:ITEMS], name="variable"), how="cross")
    items.assign(item=items["variable"], values="4..1", nonresponse=9).to_csv(
        folder / "study/config/items.csv", index=False
    )
    (folder / "study/config/config.yaml").touch()


def write_sheets(folder, rng, rows):
    """Two coders' sheets, DCPOtools' tables, and entered percentages with their counts."""
    k = np.arange(rows)
    items = pd.DataFrame({"survey": k // 4, "item": k % 4, "variable": k % 4}).astype(str)
    items = items.radd(pd.Series({"survey": "s", "item": "item", "variable": "q"}))
    for name in "a", "b":
        values = np.where(rng.random(rows) < 0.05, "1..4", "4..1")
        items.assign(values=values).to_csv(folder / f"coder_{name}.csv", index=False)
    items.assign(values="c(4:1)").to_csv(folder / "dcpo_items.csv", index=False)
    catalogue = items[["survey"]].drop_duplicates()
    catalogue.assign(
        country_var="Chile",
        year=2001,
        archive="misc",
        surv_program="p",
        file_id=catalogue["survey"],
    ).to_csv(folder / "dcpo_surveys.csv", index=False)

    cells = pd.DataFrame(
        {
            "country": np.array(COUNTRIES)[k // 4 % 100],
            "year": 1920 + k // 400,
            "item": items["item"],
        }
    )
    n = rng.integers(50, 400, (rows, 4))
    counts = cells.loc[k.repeat(4)].assign(r=np.tile([1, 2, 3, 4], rows), n=n.ravel())
    counts.to_csv(folder / "counts.csv", index=False)
    slips = rng.normal(0, 5, rows) * (rng.random(rows) < 0.2)
    percent = (100 * n[:, 2:].sum(1) / n.sum(1) + slips).clip(0, 100).round(1)
    cells.assign(percent=percent).to_csv(folder / "entered.csv", index=False)


def cases(folder, scale):
    files, people, rows = SIZES[scale]
    rng = np.random.default_rng(files)
    write_study(folder, rng, files)
    write_sheets(folder, rng, rows)
    one = respondents(rng, people, 20, COUNTRIES[:40])
    one.to_stata(folder / "one.dta", write_index=False)
    one.to_csv(folder / "one.csv", index=False)
    one.to_parquet(folder / "one.parquet")

    yield verb("--help", "", "--help")
    yield verb("network ergm --help", "", "network", "ergm", "--help")
    yield verb("init", "the default study", "init", "example")
    yield rule("simulate", "the default study", "simulate", "--directory", "example")

    size, study = f"{files} files", ["--directory", "study"]
    yield verb("init --data", size, "init", "drafted", "--data", "data")
    yield function("init(data=)", size, "surveytao.init('drafted2', data='data')")
    yield verb("search, first", size, "search", "trust in parliament", *study)
    yield verb("search, again", size, "search", "interest in politics", *study)
    yield function("search, again", size, "surveytao.search('democracy', directory='study')")
    yield rule("harmonise", size, "harmonise", *study)
    yield rule("harmonise, with nothing to do", size, "harmonise", *study)
    yield function("run, with nothing to do", size, "surveytao.run('study', 'harmonise')")
    yield verb("check, files already read", size, "check", *study)
    yield function("check, files already read", size, "surveytao.check('study')")

    size = f"{people:,} respondents"
    question = "--variable q1 --values 4..1 --nonresponse 9 --country-column country --year 2020"
    for name in "one.dta", "one.csv":
        yield verb(f"tabulate {name}", size, "tabulate", name, "--weight=weight", *question.split())
    yield function(
        "tabulate a data frame",
        size,
        "import pandas; surveytao.tabulate(pandas.read_parquet('one.parquet'), 'q1', '4..1', "
        "nonresponse=9, country_column='country', year=2020, weight='weight')",
    )

    size, tables = f"{rows:,} rows", ("dcpo_surveys.csv", "dcpo_items.csv")
    yield verb("compare coders", size, "compare", "coders", "coder_a.csv", "coder_b.csv")
    yield function("compare_coders", size, "surveytao.compare_coders('coder_a.csv', 'coder_b.csv')")
    marginals = ["compare", "marginals", "entered.csv", "--counts", "counts.csv", "--out", "gaps"]
    yield verb("compare marginals", size, *marginals)
    yield function(
        "compare_marginals", size, "surveytao.compare_marginals('entered.csv', 'counts.csv')"
    )
    yield verb("import-dcpotools", size, "import-dcpotools", *tables, "--out", "imported")
    yield function(
        "import_dcpotools", size, f"surveytao.import_dcpotools(*{tables}, out='imported2')"
    )
