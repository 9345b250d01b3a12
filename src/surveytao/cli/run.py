from pathlib import Path

import click

import surveytao


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", metavar="[TARGET] [SNAKEMAKE OPTIONS]", nargs=-1, type=click.UNPROCESSED
)
@click.option(
    "--directory",
    default=".",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The study; by default, here.",
)
@click.option(
    "--local",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder searched, by checksum, before anything is downloaded. Repeatable.",
)
def run(arguments: tuple[str, ...], directory: Path, local: tuple[Path, ...]) -> None:
    """Run whatever is out of date in a study.

    TARGET is `harmonise`, `opinion` or a file under results/. Further options, such as --cores 4
    or --dry-run, go to Snakemake.
    """
    surveytao.run(directory, *arguments, local=local)
