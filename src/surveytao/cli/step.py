from pathlib import Path

import click


@click.command(hidden=True)
@click.argument("name")
@click.argument("arguments", nargs=-1)
@click.option("--stamp", type=click.Path(path_type=Path), help="A file to write on success.")
def step(name: str, arguments: tuple[str, ...], stamp: Path | None) -> None:
    """Run one job of the workflow, in the study's folder."""
    from surveytao.study import (
        mrp_steps,
        network_steps,
        report_steps,
        sem_steps,
        stamps,
        steps,
        use_steps,
    )

    homes = steps, use_steps, mrp_steps, sem_steps, network_steps, report_steps
    home = next(module for module in homes if hasattr(module, name))
    getattr(home, name)(*arguments)
    if stamp:
        stamps.renew(stamp)
