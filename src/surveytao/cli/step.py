import click


@click.command(hidden=True)
@click.argument("name")
@click.argument("arguments", nargs=-1)
def step(name: str, arguments: tuple[str, ...]) -> None:
    """Run one job of the workflow, in the study's folder."""
    from surveytao.study import steps

    getattr(steps, name)(*arguments)
