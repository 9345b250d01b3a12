from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import recoding_options


@click.command()
@click.argument("counts", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the results.",
)
@click.option("--model", metavar="NAME", help="The model: dcpo.")
@click.option(
    "--anchor",
    metavar="ITEM:CUT",
    help="The cut that fixes the scale. By default, the most-asked item's most even cut.",
)
@click.option("--min-years", type=int, metavar="N", help="Keep countries seen in at least N years.")
@click.option(
    "--min-country-years",
    type=int,
    metavar="N",
    help="Then keep items seen in at least N country-years.",
)
@recoding_options
@click.option("--seed", type=int, help="The same seed gives the same draws.")
@click.option("--chains", type=int, help="Four by default.")
@click.option("--draws", type=int, help="Draws per chain before convergence is first checked.")
@click.option("--max-draws", type=int, help="Draws per chain at which an unconverged fit fails.")
@click.option("--target-accept", type=float, help="NUTS's target acceptance rate at first.")
@click.option(
    "--cores", type=click.IntRange(1), help="All by default. The results do not depend on it."
)
def fit(counts: Path, out: Path, **options: Any) -> None:
    """Fit an opinion model to a table of counts.

    COUNTS has the columns country, year, item, r and n, where r = 1 is the lowest response.
    Sampling continues until it has converged; if it cannot, no estimates are written.
    """
    surveytao.fit(
        counts, out, **{name: value for name, value in options.items() if value is not None}
    )
    click.echo(f"Converged. The results are in {out}", err=True)
