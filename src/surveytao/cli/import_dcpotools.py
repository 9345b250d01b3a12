from pathlib import Path

import click

import surveytao

_PATH = click.Path(path_type=Path)


@click.command("import-dcpotools")
@click.argument("catalogue", type=_PATH)
@click.argument("item_tables", metavar="[ITEM_TABLE]...", nargs=-1, type=_PATH)
@click.option("--out", required=True, metavar="DIR", type=_PATH, help="The study to write.")
@click.option(
    "--additions",
    multiple=True,
    metavar="FILE",
    type=_PATH,
    help="A further catalogue, whose rows replace those with the same id. May be repeated.",
)
@click.option(
    "--data",
    metavar="DIR",
    type=_PATH,
    help="DCPOtools' folder of survey files. By default ../data/dcpo_surveys, from the study.",
)
@click.option(
    "--encoding",
    metavar="E",
    help="Of the item tables or, if there are none, of the catalogues. By default UTF-8.",
)
def import_dcpotools(
    catalogue: Path,
    item_tables: tuple[Path, ...],
    out: Path,
    additions: tuple[Path, ...],
    data: Path | None,
    encoding: str | None,
) -> None:
    """Start a study from DCPOtools' survey catalogue and item tables."""
    from surveytao.harmonise.dcpotools.importing import REFUSED_FILE
    from surveytao.tables.writing import write_csv

    report = surveytao.import_dcpotools(
        catalogue, item_tables, out=out, additions=additions, data=data, encoding=encoding
    )
    write_csv(report.tables, click.open_file("-", "w", "utf-8"))
    if len(report.refused):
        click.echo(f"{out / REFUSED_FILE} says why each other row is not converted.", err=True)
    click.echo(f"Created {out / 'config'}. Next: surveytao check --directory {out}", err=True)
