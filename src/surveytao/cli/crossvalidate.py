from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import json_option, model_options


@click.command()
@click.argument("counts", type=click.Path(path_type=Path))
@click.option("--folds", type=int, default=10, help="Ten by default.")
@click.option(
    "--hold-out",
    default="questions",
    metavar="questions|country-years|countries",
    help="Whole country-year-items (the default), country-years or, for indicator, countries.",
)
@click.option("--fold-seed", type=int, help="Fixes the folds. By default, --seed does.")
@json_option
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep every prediction."
)
@model_options
def crossvalidate(counts: Path, as_json: bool, **options: Any) -> None:
    """Score an opinion model on held-out data.

    Takes the options of `fit`. Prints CSV with each fold's mean absolute error in cumulative
    shares (for indicator, in baseline values), that of country means, and the coverage
    of 80% intervals.
    """
    from surveytao.tables.writing import to_json, write_csv

    result = surveytao.crossvalidate(counts, **options)
    if as_json:
        click.echo(to_json(result.to_dict()), nl=False)
    else:
        write_csv(result.table, click.open_file("-", "w", "utf-8"), digits=6)
    verdict = "Error {mae:.4f} (country means {baseline_mae:.4f}); 80% coverage {coverage80:.1%}."
    click.echo(verdict.format_map(result.summary), err=True)
