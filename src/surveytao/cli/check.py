from pathlib import Path

import click

import surveytao
from surveytao.cli.options import cores_option, directory_option, json_option, local_option


@click.command()
@directory_option
@local_option
@cores_option
@json_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
def check(
    directory: Path, local: tuple[Path, ...], cores: int | None, as_json: bool, strict: bool
) -> None:
    """Report all problems in a study, before any sampling.

    Prints CSV with a row for each error, warning and note. Exits with 1 if there are errors.
    """
    from surveytao.tables.writing import to_json, write_csv

    table = surveytao.check(directory, local=local, cores=cores)
    totals = {
        f"{level}s": int((table["level"] == level).sum()) for level in ("error", "warning", "note")
    }
    if as_json:
        click.echo(to_json(totals | {"findings": table.to_dict("records")}), nl=False)
    else:
        write_csv(table, click.open_file("-", "w", "utf-8"))
    click.echo(
        ", ".join(f"{name}: {total}" for name, total in totals.items()).capitalize(), err=True
    )
    if totals["errors"] or (strict and totals["warnings"]):
        raise SystemExit(1)
