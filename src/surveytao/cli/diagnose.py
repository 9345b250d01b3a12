from pathlib import Path

import click

import surveytao


@click.command()
@click.argument("chains", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--json", "as_json", is_flag=True, help="Print one object, with every chain's figures."
)
@click.option("--thin", type=click.IntRange(1), default=1, help="Iterations for each stored draw.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the results.")
def diagnose(chains: tuple[Path, ...], as_json: bool, thin: int, out: Path | None) -> None:
    """Run the MCMC diagnostics on draws from any sampler.

    CHAINS is a netCDF posterior, a table with chain, draw and a column for each parameter, or
    CmdStan's file for each chain. Prints CSV with a row for each parameter, the worst first.
    """
    from surveytao.tables.writing import to_json, write_csv

    diagnosis = surveytao.diagnose(chains, thin=thin, out=out)
    if as_json:
        click.echo(to_json(diagnosis.to_dict()), nl=False)
    else:
        write_csv(diagnosis.table, click.open_file("-", "w", "utf-8"), digits=6)
    failures = "; ".join(diagnosis.verdict.failures)
    click.echo(f"Not converged: {failures}." if failures else "Converged.", err=True)
