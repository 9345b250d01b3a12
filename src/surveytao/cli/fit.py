from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import model_options


@click.command()
@click.argument("counts", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the results.",
)
@model_options
def fit(counts: Path, out: Path, **options: Any) -> None:
    """Fit an opinion model to a table of counts.

    COUNTS has the columns country, year, item, r and n, where r = 1 is the lowest response.
    Sampling continues until it has converged; if it cannot, no estimates are written.
    """
    surveytao.fit(counts, out=out, **options)
    click.echo(f"Converged. The results are in {out}", err=True)
