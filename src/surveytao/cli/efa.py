from pathlib import Path
from typing import Any

import click

from surveytao.cli.use_options import PATH, show


def item_options(verb: Any) -> Any:
    """What `efa` and `irt` share."""
    options = [
        click.argument("data", type=PATH, metavar="FILE"),
        click.option("--items", metavar="A,B", help="Columns, or a run as q1:q9. By default, all."),
        click.option("--reverse", metavar="A,B", help="Items that run the other way."),
        click.option("--nonresponse", metavar="CODES", help="Codes for no answer, such as 8,9."),
        click.option("--weight", metavar="COLUMN", help="Sampling weights."),
        click.option("--encoding", help="The file's, if it does not say and is not UTF-8."),
        click.option(
            "--member", metavar="NAME", help="Which sheet, R data frame or file of a zip."
        ),
        click.option(
            "--setup", type=PATH, metavar="FILE", help="An SPSS, SAS or Stata setup file."
        ),
        click.option("--out", type=PATH, metavar="DIR", help="Also write tables and figures here."),
        click.option("--json", "as_json", is_flag=True, help="Print one object, with the fit."),
    ]
    for option in reversed(options):
        verb = option(verb)
    return verb


@click.command()
@click.option("--factors", type=int, metavar="N", help="By default, from parallel analysis.")
@click.option("--ordered", is_flag=True, help="Use polychoric correlations, for ordinal items.")
@click.option("--estimator", metavar="NAME", help="ml (the default), minres (if ordered) or pa.")
@click.option("--rotation", metavar="NAME", help="oblimin (the default), geomin, varimax or none.")
@click.option("--missing", metavar="NAME", help="listwise (the default) or pairwise.")
@click.option("--simulations", type=int, metavar="N", help="Of parallel analysis; 200 by default.")
@click.option("--seed", type=int, help="For those and the random starts.")
@item_options
def efa(data: Path, as_json: bool, **options: Any) -> None:
    """Find how many factors a set of items has, and which items load on each.

    FILE has a row for each respondent. Prints CSV with each item's standardised loadings.
    """
    from surveytao.sem.dimensions import api

    show(api.efa(data, **options), as_json)
