from pathlib import Path
from typing import Any

import click

from surveytao.cli.use_options import (
    PATH,
    analysis_options,
    quick_imports,
    regression_options,
    show,
)


@click.command()
@click.argument("fits", nargs=-1, required=True, type=PATH, metavar="FIT_DIR...")
@click.option("--formula", required=True, help="Such as 'y ~ lag(opinion) + x | country + year'.")
@regression_options
@analysis_options
def regress(fits: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Refit a regression on every draw of opinion, and pool its coefficients.

    Prints CSV with a row for each term. Several fits are stacked as multiple imputations.
    """
    with quick_imports():
        from surveytao.opinion.uses import api

    show(api.regress(fits, **options), as_json)
