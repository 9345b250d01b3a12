from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import cores_option, json_option

_VERDICTS = {
    0: "The archive is whole",
    1: "The archive does not verify",
    3: "The archive is whole, but its main results could not be rerun",
}


@click.command()
@click.argument("archive", metavar="FILE.zip", type=click.Path(path_type=Path))
@click.option("--rerun", is_flag=True, help="Rebuild the results in a clean folder, and compare.")
@click.option(
    "--local",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with inputs that the archive leaves out. Repeatable.",
)
@click.option("--keep", type=click.Path(path_type=Path), metavar="DIR", help="Rebuild in DIR.")
@click.option(
    "--archived-code", is_flag=True, help="Rerun with the archive's code, if you trust it."
)
@cores_option
@json_option
def verify(archive: Path, as_json: bool, **options: Any) -> None:
    """Check an archive or a release, zipped or unpacked.

    Prints CSV with a row for each changed, missing or added file, or for each result of a rerun.
    Exits with 0 if all is well, 1 if not, and 3 if the main results could not be rerun.
    """
    result = surveytao.verify(archive, **options)
    rows: list[Any] = result.problems or result.comparisons
    if as_json or rows:
        import pandas as pd

        from surveytao.tables.writing import to_json, write_csv

        if as_json:
            click.echo(to_json(result.to_dict()), nl=False)
        else:
            write_csv(pd.DataFrame(rows), click.open_file("-", "w", "utf-8"))
    more = ", and what was rerun agrees with it" * (result.ok and bool(result.comparisons))
    click.echo(f"{_VERDICTS[result.exit_code]}{more}.", err=True)
    raise SystemExit(result.exit_code)
