import shlex
from pathlib import Path

import click

import surveytao


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--example", metavar="NAME", help="default (simulated), democracy, gay-rights or mixed."
)
@click.option(
    "--data",
    multiple=True,
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="Or a survey file or folder of your own, to draft the surveys sheet from. Repeatable.",
)
def init(directory: Path, example: str | None, data: tuple[Path, ...]) -> None:
    """Start a study, from an example or your own files."""
    study = surveytao.init(directory, example=example, data=data)
    where = f" --directory {shlex.quote(str(directory))}" * (directory != Path())
    lines = [f"  {survey}: {note.removesuffix('.')}." for survey, note in study.notes.items()]
    if data:
        lines.append(
            f"Created {directory / 'config'}. Confirm and complete its surveys.csv, then draft "
            f"items.csv with: surveytao search WORDS{where}"
        )
    else:
        lines.append(f"Created {directory / 'config'}. Next: surveytao run{where}")
    click.echo("\n".join(lines), err=True)
