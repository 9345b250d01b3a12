from pathlib import Path
from typing import Any

import click

import surveytao


@click.command()
@click.argument("query")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE_OR_FOLDER]...")
@click.option(
    "--directory",
    default=".",
    type=click.Path(path_type=Path),
    help="The study whose surveys are searched if no file is named.",
)
@click.option("--item", metavar="NAME", help="Every row's item; by default, SURVEY_VARIABLE.")
@click.option("--limit", default=50, show_default=True, help="The most rows to print.")
@click.option("--encoding", help="The files' text encoding, such as latin1.")
@click.option("--setup", metavar="FILE", help="A setup file, Stata dictionary or SAS catalogue.")
def search(query: str, paths: tuple[Path, ...], **options: Any) -> None:
    """Find questions by their labels, and draft rows for the items sheet.

    Put a QUERY of several words in quotes. Prints CSV, best match first.
    """
    from surveytao.tables.writing import write_csv

    write_csv(surveytao.search(query, *paths, **options), click.open_file("-", "w", "utf-8"))
