from pathlib import Path

import click

import surveytao


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--example",
    default="default",
    metavar="NAME",
    help="default (simulated), democracy, gay-rights or mixed.",
)
def init(directory: Path, example: str) -> None:
    """Start a study that runs as it stands."""
    surveytao.init(directory, example)
    click.echo(
        f"Created {directory / 'config'}. Next: surveytao run --directory {directory}", err=True
    )
