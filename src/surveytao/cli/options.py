"""Options that several verbs share."""

from collections.abc import Callable
from pathlib import Path

import click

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
