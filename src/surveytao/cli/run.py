from pathlib import Path

import click

import surveytao
from surveytao.cli.options import directory_option, local_option


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", metavar="[TARGET] [SNAKEMAKE OPTIONS]", nargs=-1, type=click.UNPROCESSED
)
@directory_option
@local_option
def run(arguments: tuple[str, ...], directory: Path, local: tuple[Path, ...]) -> None:
    """Run whatever is out of date in a study.

    TARGET is `harmonise`, `mrp`, `opinion`, `uses`, `sem`, `network`, `report` or a file under
    results/. Further options, such as --cores 4 or --dry-run, go to Snakemake.
    """
    if report := surveytao.run(directory, *arguments, local=local).report:
        click.echo(f"The report is {report}", err=True)
