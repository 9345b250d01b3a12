import json
from pathlib import Path
from typing import Any

import click

import surveytao
from surveytao.cli.options import json_option, running_options

WAITING, UNCONVERGED, RELEASED, BUSY = 3, 4, 10, 75


@click.command()
@running_options
@json_option
@click.option("--detailed-exit-code", is_flag=True, help="Add 10 if a release was written.")
@click.option(
    "--template",
    metavar="NAME",
    help="Only print a schedule: cron, systemd-service, systemd-timer or github.",
)
def update(
    directory: Path, as_json: bool, detailed_exit_code: bool, template: str | None, **options: Any
) -> None:
    """Take in new waves, run what has changed, and write a numbered release.

    Exits with 0 if all is well, 1 on failure, 3 if a file waits for a person, 4 if a fit did not
    converge, and 75 if another update is at work.
    """
    if template:
        click.echo(surveytao.schedule(template, directory), nl=False)
        return
    try:
        result = surveytao.update(directory, **options)
    except (surveytao.ConvergenceError, surveytao.BusyError) as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(BUSY if isinstance(error, surveytao.BusyError) else UNCONVERGED) from None
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=1))
    elif result.is_new:
        click.echo((result.folder / "CHANGES.md").read_text("utf-8"), nl=False)
    done = "Wrote" if result.is_new else "Nothing new since"
    click.echo(f"{done} release {result.release}, in {result.folder}", err=True)
    for held in result.held:
        lines = [f"Not used: {held.file}", *held.reasons]
        lines += [f"Its draft rows are in {held.draft}."] * bool(held.draft)
        click.echo("\n  ".join(lines), err=True)
    raise SystemExit(
        WAITING * bool(result.held) + RELEASED * (result.is_new and detailed_exit_code)
    )
