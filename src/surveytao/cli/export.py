from pathlib import Path
from typing import Any

import click

from surveytao.cli.use_options import PATH, dimension_option, quick_imports


@click.command()
@click.argument("fit", type=PATH, metavar="FIT_DIR")
@click.option("--out", type=PATH, metavar="DIR", help="By default, export in the fit's folder.")
@click.option("--draws", default=100, show_default=True, help="How many, evenly spaced.")
@dimension_option
def export(fit: Path, **options: Any) -> None:
    """Write a fit's estimates and draws for R and Stata."""
    with quick_imports():
        from surveytao.opinion.uses import exporting

    paths = exporting.export(fit, **options)
    click.echo(f"Wrote {' and '.join(map(str, paths))}", err=True)
