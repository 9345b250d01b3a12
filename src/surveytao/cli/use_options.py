"""What the verbs that print an analysis share."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from surveytao.cli.options import together

PATH = click.Path(path_type=Path)

dimension_option = click.option(
    "--dimension", type=int, metavar="N", help="Which dimension of a fit that has several."
)
method_option = click.option(
    "--method", metavar="NAME", help="corrected (the default), or composition to replicate a paper."
)
regression_options = together(
    click.option("--family", metavar="NAME", help="ols (the default) or logit."),
    method_option,
    click.option("--cluster", metavar="COLUMN", help="Cluster the errors. Corrected: by country."),
    click.option("--scale", metavar="NAME", help="two-sd: the effect of two sds of each input."),
    click.option(
        "--opinion",
        "opinions",
        multiple=True,
        metavar="NAME=FIT_DIR",
        help="A further opinion, under its name in the formula. Repeatable.",
    ),
    click.option(
        "--opinion-dimension",
        "opinion_dimensions",
        multiple=True,
        metavar="NAME=N",
        help="Which of its dimensions, if it has several.",
    ),
    click.option("--seed", type=int, help="For the errors of columns in me()."),
    click.option("--draws", type=int, metavar="N", help="Use N evenly spaced draws, not all."),
)
table_options = together(
    click.option("--data", type=PATH, help="A table with a row for each country and year."),
    click.option("--country-column", metavar="COLUMN", help="By default, country."),
    click.option("--year-column", metavar="COLUMN", help="By default, year."),
    click.option("--country-codes", metavar="SCHEME", help="iso or cow."),
    click.option("--alias", "aliases", multiple=True, metavar="LABEL=COUNTRY", help="Repeatable."),
    click.option("--encoding", help="The table's, if it does not say and is not UTF-8."),
    click.option("--member", metavar="NAME", help="Which sheet, R data frame or file of a zip."),
    dimension_option,
)
analysis_options = together(
    table_options,
    click.option("--out", type=PATH, metavar="DIR", help="Also write tables and figures here."),
    click.option("--json", "as_json", is_flag=True, help="Print one object, with the sample."),
)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Importing takes longer than fitting, and much of it is needless in a process of our own."""
    is_fresh = "pandas" not in sys.modules
    if is_fresh:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # small matrices only make threads wait
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every package's files
    gc.disable()
    try:
        yield
    finally:
        if is_fresh:
            gc.freeze()
        gc.enable()


def show(analysis: Any, as_json: bool) -> None:
    from surveytao.tables.result import DIGITS
    from surveytao.tables.writing import to_json, write_csv

    if as_json:
        click.echo(to_json(analysis.to_dict()), nl=False)
    else:
        write_csv(analysis.table, click.open_file("-", "w", "utf-8"), DIGITS)
