from pathlib import Path
from typing import Any

import click

import surveytao


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--variable", required=True, help="The question's variable, in any letter case.")
@click.option(
    "--values",
    required=True,
    metavar="CODES",
    help="Responses from lowest to highest, such as 4,3,2,1 or 1:10.",
)
@click.option(
    "--nonresponse",
    default="",
    metavar="CODES",
    help="Codes for no answer; 'other' takes all unlisted codes.",
)
@click.option(
    "--not-asked", default="", metavar="CODES", help="Codes for people who were not asked."
)
@click.option("--weight", metavar="VARIABLE", help="Scaled to average 1 in each country-year.")
@click.option("--country", metavar="NAME", help="The country of every respondent.")
@click.option("--country-column", metavar="VARIABLE", help="Or the variable that gives it.")
@click.option("--year", type=int, help="The year of every interview.")
@click.option("--year-column", metavar="VARIABLE", help="Or the variable that gives it.")
@click.option(
    "--year-rule",
    type=click.Choice(["respondent", "mean"]),
    default="respondent",
    help="'mean' gives a country's whole sample its rounded mean year.",
)
@click.option(
    "--exclude", multiple=True, metavar="COUNTRY", help="Leave a country out. Repeatable."
)
@click.option("--item", metavar="NAME", help="The item's name; by default, the variable's.")
@click.option("--encoding", help="The file's text encoding, such as latin1.")
@click.option(
    "--alias",
    multiple=True,
    metavar="LABEL=COUNTRY",
    help="What an unknown label means. Repeatable.",
)
@click.option(
    "--unit",
    "units",
    multiple=True,
    metavar="NAME",
    help="A unit of your own, such as a province. Repeatable.",
)
def tabulate(file: Path, alias: tuple[str, ...], **options: Any) -> None:
    """Count the answers to one question in one survey file.

    FILE is SPSS, Stata, CSV or Excel. Prints CSV: country, year, item, r, n.
    """
    from surveytao.tables.writing import write_csv

    if not all("=" in pair for pair in alias):
        raise click.BadParameter("write it as LABEL=COUNTRY", param_hint="--alias")
    aliases = {label: country for label, _, country in (pair.rpartition("=") for pair in alias)}
    write_csv(
        surveytao.tabulate(file, aliases=aliases, **options), click.open_file("-", "w", "utf-8")
    )
