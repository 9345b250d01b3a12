from pathlib import Path
from typing import Any

import click

import surveytao

_PATH = click.Path(path_type=Path)


@click.group()
def compare() -> None:
    """Compare two coders' sheets, or entered percentages with computed ones."""


@compare.command()
@click.argument("a", type=_PATH)
@click.argument("b", type=_PATH)
@click.option("--out", type=_PATH, metavar="DIR", help="Also write the disputes and summary here.")
@click.option("--json", "as_json", is_flag=True, help="Print one object, with the summary.")
def coders(a: Path, b: Path, out: Path | None, as_json: bool) -> None:
    """Compare two items sheets for the same surveys.

    Prints CSV with each disputed row, and the agreement by field on standard error.
    """
    from surveytao.tables.writing import to_json, write_csv

    comparison = surveytao.compare_coders(a, b, out=out)
    if as_json:
        click.echo(to_json(comparison.to_dict()), nl=False)
    else:
        write_csv(comparison.disputes, click.open_file("-", "w", "utf-8"))
        click.echo(comparison, err=True)


@compare.command()
@click.argument("entered", type=_PATH)
@click.option("--counts", type=_PATH, help="A counts table. By default, the study's.")
@click.option(
    "--directory", type=_PATH, help="The study whose counts and aliases to use. By default, here."
)
@click.option("--out", type=_PATH, required=True, help="The folder for the table and the figure.")
@click.option(
    "--rule",
    default="above_middle",
    help="Which responses are support: above_middle (default), middle_and_above, highest or "
    "above_lowest.",
)
@click.option(
    "--denominator", default="answered", help="Those who answered (default), or everyone asked."
)
@click.option("--tolerance", default=0.5, show_default=True, help="In percentage points.")
@click.option("--alias", "aliases", multiple=True, metavar="LABEL=COUNTRY", help="Repeatable.")
@click.option("--unit", "units", multiple=True, metavar="NAME", help="Your own. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one object.")
def marginals(
    entered: Path, counts: Path | None, directory: Path | None, as_json: bool, **options: Any
) -> None:
    """Check hand-entered percentages against counts, and name the likely cause of each gap.

    ENTERED has country, year, item and percent. Writes comparison.csv, .png and .pdf, and
    summary.json.
    """
    from surveytao.study.layout import HARMONISED
    from surveytao.tables.writing import to_json

    if not counts:
        directory = directory or Path()
        if not (counts := directory / HARMONISED / "counts.csv").is_file():
            raise surveytao.InputError(
                f"{counts}: there is no such file. Run the study first, or give --counts."
            )
    comparison = surveytao.compare_marginals(entered, counts, directory=directory, **options)
    if as_json:
        click.echo(to_json(comparison.to_dict()), nl=False)
    else:
        click.echo(comparison, err=True)
