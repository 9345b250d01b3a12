"""Options that several verbs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator for several options, which the help lists in this order."""

    def decorate(verb: Any) -> Any:
        for option in reversed(options):
            verb = option(verb)
        return verb

    return decorate


directory_option = click.option(
    "--directory",
    default=".",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The study; by default, here.",
)
local_option = click.option(
    "--local",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder searched, by checksum, before anything is downloaded. Repeatable.",
)
cores_option = click.option(
    "--cores", type=click.IntRange(1), help="All by default. The results do not depend on it."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one object.")
running_options = together(
    directory_option,
    local_option,
    cores_option,
    click.option("--profile", metavar="NAME", help="A workflow profile, such as slurm."),
)


def recoding_options[Verb: Callable[..., None]](verb: Verb) -> Verb:
    verb = click.option(
        "--dichotomise",
        metavar="RULE",
        help="Split items in two: above_middle, middle_and_above, highest or above_lowest.",
    )(verb)
    return click.option(
        "--treatment",
        default="drop",
        metavar="NAME",
        help="Non-responses: drop (the default), or count them as the lowest or highest response.",
    )(verb)


sampling_options = together(
    click.option("--seed", type=int, help="The same seed gives the same draws."),
    click.option("--chains", type=int, help="Four by default."),
    click.option("--draws", type=int, help="Draws per chain before convergence is first checked."),
    click.option(
        "--max-draws", type=int, help="Draws per chain at which an unconverged fit fails."
    ),
    click.option("--target-accept", type=float, help="The acceptance rate to aim for at first."),
    cores_option,
)
model_options = together(
    click.option(
        "--model",
        metavar="NAME",
        help="ordinal, dcpo, claassen, claassen5, dgirt, modgirt or indicator.",
    ),
    click.option(
        "--anchor",
        metavar="ITEM:CUT",
        help="The cut that fixes the scale. By default, the most-asked item's most even cut.",
    ),
    click.option(
        "--min-years", type=int, metavar="N", help="Keep countries seen in at least N years."
    ),
    click.option(
        "--min-country-years",
        type=int,
        metavar="N",
        help="Then keep items seen in at least N country-years.",
    ),
    click.option("--items", metavar="A,B", help="Fit only these items."),
    click.option("--exclude-items", metavar="A,B", help="Leave these items out."),
    click.option("--countries", metavar="A,B", help="Fit only these, by name or ISO code."),
    click.option("--exclude-countries", metavar="A,B", help="Leave these countries out."),
    click.option("--years", metavar="1990-2020", help="Fit only these years or ranges."),
    click.option("--exclude-years", metavar="1990-2020", help="Leave these years out."),
    click.option("--reverse", metavar="A,B", help="Turn these items round."),
    click.option(
        "--trust-direction",
        metavar="A,B",
        help="Fit these items as they are, even if they run against the others.",
    ),
    recoding_options,
    click.option("--geography", metavar="COLUMN", help="dgirt: the unit, if not country."),
    click.option("--groups", metavar="A,B", help="dgirt: the demographic columns."),
    click.option("--group-bias", type=bool, help="dgirt: false makes items alike for all groups."),
    click.option("--weight", metavar="COLUMN", help="dgirt: respondents' weights."),
    click.option("--covariates", metavar="FILE", help="dgirt: predictors of the units' opinion."),
    click.option("--covariate-columns", metavar="A,B", help="dgirt: which of them to use."),
    click.option("--census", metavar="FILE", help="dgirt: the population of each unit's groups."),
    click.option("--census-count", metavar="COLUMN", help="dgirt: its counts or shares."),
    click.option("--dimensions", type=int, metavar="N", help="modgirt: how many; two by default."),
    click.option(
        "--pattern",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="modgirt: a sheet of free, zero and signed loadings, for a confirmatory fit.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        help="indicator: your name for a column, as in value=gini. Repeatable.",
    ),
    click.option("--definitions", metavar="A,B", help="indicator: what the values measure."),
    click.option(
        "--baseline-series",
        multiple=True,
        metavar="NAME",
        help="indicator: a series that is the baseline. Repeatable.",
    ),
    click.option("--link", metavar="NAME", help="indicator: ratio (the default) or difference."),
    sampling_options,
)
