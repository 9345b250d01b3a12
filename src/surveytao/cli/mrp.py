from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import sampling_options
from surveytao.cli.use_options import PATH


@click.command()
@click.argument("survey", type=PATH)
@click.option(
    "--census",
    required=True,
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="The population's cells. Give several tables of margins to rake them.",
)
@click.option("--count", metavar="COLUMN", help="The census's counts or shares.")
@click.option("--formula", required=True, help="Such as 'y ~ x + (1 | age) + (1 | state)'.")
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Estimate for each of its levels. Repeatable."
)
@click.option("--family", metavar="NAME", help="binary, ordinal or continuous; by default, found.")
@click.option("--values", metavar="CODES", help="The outcome's codes, from lowest to highest.")
@click.option("--nonresponse", metavar="CODES", help="The outcome's codes that count as missing.")
@click.option("--predictors", type=PATH, metavar="FILE", help="A table by area, perhaps by year.")
@click.option(
    "--rename",
    multiple=True,
    metavar="CENSUS=SURVEY",
    help="The survey's name for a column of the census or predictors. Repeatable.",
)
@click.option(
    "--level",
    "levels",
    multiple=True,
    metavar="VARIABLE:CENSUS=SURVEY",
    help="The survey's name for a level of the census. Repeatable.",
)
@click.option(
    "--recode",
    multiple=True,
    metavar="VARIABLE:OLD=NEW",
    help="A new name for a level of the survey. Repeatable.",
)
@click.option(
    "--allow-unmatched", is_flag=True, help="Keep levels and cells that the census lacks."
)
@click.option(
    "--absent-factors",
    metavar="HOW",
    help="If the census lacks one: average or zero.",
)
@click.option("--years", metavar="2006..2012", help="Whose population; by default, the survey's.")
@click.option("--rake-from", metavar="NAME", help="survey (the default) or independence.")
@click.option("--weight", metavar="COLUMN", help="Survey weights; by default, weight.")
@click.option("--fit-weights", is_flag=True, help="Use the weights in the model too.")
@click.option("--encoding", help="The survey's, if it does not say and is not UTF-8.")
@sampling_options
@click.option("--out", type=PATH, metavar="DIR", help="Also write tables, draws and a plot here.")
@click.option("--json", "as_json", is_flag=True, help="Print one object, with the notes.")
def mrp(survey: Path, as_json: bool, **options: Any) -> None:
    """Estimate for a population from a small or skewed sample.

    Fits a multilevel regression to SURVEY and post-stratifies every draw to the census. Prints
    CSV: the --by columns, mean, sd, q10 and q90, then the sample's size and its own means.
    """
    from surveytao.mrp.results import DIGITS
    from surveytao.tables.writing import to_json, write_csv

    fit = surveytao.fit_mrp(survey, **options)
    with click.open_file("-", "w", "utf-8") as stream:
        if as_json:
            stream.write(to_json(fit.to_dict()))
        else:
            write_csv(fit.table, stream, DIGITS)
