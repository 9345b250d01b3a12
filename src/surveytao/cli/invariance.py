from pathlib import Path
from typing import Any

import click

from surveytao.cli.sem import estimation_options, show
from surveytao.cli.use_options import PATH, quick_imports


@click.command()
@click.argument("model", type=PATH, metavar="MODEL_FILE")
@click.option("--data", type=PATH, required=True, metavar="FILE", help="In any survey format.")
@click.option("--group", metavar="COLUMN", help="The groups to compare; by default, country.")
@click.option("--strict/--no-strict", default=True, help="Also test equal residual variances.")
@click.option("--search/--no-search", default=True, help="Find the pairs that break invariance.")
@click.option("--alignment", is_flag=True, help="Also estimate factor means by alignment.")
@click.option("--alpha", type=float, help="The level of the tests; by default, 0.05.")
@click.option("--max-cfi-drop", type=float, help="By default, 0.01.")
@click.option("--max-rmsea-rise", type=float, help="By default, 0.015.")
@click.option("--min-effect", type=float, help="The least difference to free; by default, 0.1 SD.")
@estimation_options
def invariance(model: Path, as_json: bool, summary: bool, **options: Any) -> None:
    """Test whether a factor model measures the same thing in every group.

    Prints CSV with a row for each model: configural, metric, scalar, strict, and their partial
    versions. What may be compared goes to standard error.
    """
    with quick_imports():
        from surveytao.sem import api

    result = api.invariance(model, **options)
    show(result, result.warnings, as_json, summary)
