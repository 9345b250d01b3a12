import json
from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import json_option


@click.command()
@click.argument("archive", metavar="FILE.zip", type=click.Path(path_type=Path))
@click.option("--to", required=True, metavar="NAME", help="zenodo, zenodo-sandbox or dataverse.")
@click.option("--server", metavar="URL", help="The installation. Dataverse needs it.")
@click.option("--draft", metavar="ID", help="Replace the archive in this record.")
@click.option("--author", "authors", multiple=True, help="In place of the archive's. Repeatable.")
@click.option("--collection", metavar="ALIAS", help="Dataverse: where to make the dataset.")
@click.option("--contact", metavar="EMAIL", help="Dataverse: the dataset's contact.")
@json_option
def deposit(archive: Path, as_json: bool, **options: Any) -> None:
    """Upload an archive as a draft, and print where to review it. It is never published."""
    draft = surveytao.deposit(archive, **options)
    click.echo(json.dumps(draft.to_dict()) if as_json else draft.url)
    click.echo(f"The draft {draft.id} is not published. Review it, and publish it there.", err=True)
