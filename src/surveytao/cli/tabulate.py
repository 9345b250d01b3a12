from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import recoding_options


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
    multiple=True,
    metavar="CODES",
    help="Codes for no answer; 'other' takes all unlisted codes.",
)
@click.option(
    "--not-asked", multiple=True, metavar="CODES", help="Codes for people who were not asked."
)
@click.option("--weight", metavar="VARIABLE", help="Scaled to average 1 in each country-year.")
@click.option(
    "--weight-override",
    "weight_overrides",
    multiple=True,
    metavar="RULE",
    help="Such as 'w3 if country = Germany'. Repeatable.",
)
@click.option("--country", metavar="NAME", help="The country of every respondent.")
@click.option("--country-column", metavar="VARIABLE", help="Or the variable that gives it.")
@click.option("--country-codes", metavar="iso|cow", help="The scheme of that variable's codes.")
@click.option("--year", type=int, help="The year of every interview.")
@click.option(
    "--year-column", metavar="VARIABLE", help="Or the variable that gives it or the date."
)
@click.option(
    "--years",
    multiple=True,
    metavar="COUNTRY=YEAR",
    help="Years by country, which take precedence. Repeatable.",
)
@click.option(
    "--date-format", metavar="FORMAT", help="Such as YYMMDD, where the year is not plain."
)
@click.option(
    "--year-rule",
    type=click.Choice(["respondent", "mean"]),
    default="respondent",
    help="'mean' gives a country's whole sample its rounded mean year.",
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="WHOM",
    help="Leave out a country, or a condition such as 'age < 18'. Repeatable.",
)
@click.option(
    "--when", multiple=True, metavar="CONDITION", help="Who was asked, such as 'form = 1'."
)
@recoding_options
@click.option("--item", metavar="NAME", help="The item's name; by default, the variable's.")
@click.option("--encoding", help="The file's text encoding, such as latin1.")
@click.option(
    "--setup",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="An SPSS or SAS setup file, a Stata dictionary or a SAS catalogue.",
)
@click.option("--member", metavar="NAME", help="Which file of a zip, sheet or R data frame.")
@click.option("--positions", metavar="LAYOUT", help="Fixed-width columns: 'q1 72; w 175-183'.")
@click.option("--cards", type=int, help="The lines that each respondent has, with --positions.")
@click.option("--format", metavar="NAME", help="By default, from the file.")
@click.option(
    "--alias",
    "aliases",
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
def tabulate(file: Path, **options: Any) -> None:
    """Count the answers to one question in one survey file.

    FILE is SPSS, Stata, SAS, R, CSV, Excel, Parquet or fixed-width text, perhaps zipped or gzipped.
    Prints CSV: country, year, item, r, n.
    """
    from surveytao.tables.writing import write_csv

    for name in "nonresponse", "not_asked":
        options[name] = (";" if ";" in "".join(options[name]) else ",").join(options[name])
    write_csv(surveytao.tabulate(file, **options), click.open_file("-", "w", "utf-8"))
