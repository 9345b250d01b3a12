"""The `surveytao` command."""

import logging
from typing import Any

import click

from surveytao.cli.archive import archive
from surveytao.cli.arguments import command_line
from surveytao.cli.check import check
from surveytao.cli.compare import compare
from surveytao.cli.correlate import correlate
from surveytao.cli.crossvalidate import crossvalidate
from surveytao.cli.deposit import deposit
from surveytao.cli.diagnose import diagnose
from surveytao.cli.efa import efa
from surveytao.cli.export import export
from surveytao.cli.fit import fit
from surveytao.cli.import_dcpotools import import_dcpotools
from surveytao.cli.init import init
from surveytao.cli.invariance import invariance
from surveytao.cli.irt import irt
from surveytao.cli.mrp import mrp
from surveytao.cli.network import network
from surveytao.cli.regress import regress
from surveytao.cli.run import run
from surveytao.cli.search import search
from surveytao.cli.sem import sem
from surveytao.cli.sensitivity import sensitivity
from surveytao.cli.step import step
from surveytao.cli.tabulate import tabulate
from surveytao.cli.update import update
from surveytao.cli.verify import verify
from surveytao.errors import SurveytaoError
from surveytao.garbage import collect_less


class _Verbs(click.Group):
    def main(self, args: Any = None, *more: Any, **options: Any) -> Any:
        return super().main(command_line() if args is None else args, *more, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SurveytaoError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Verbs,
    commands=[
        init,
        import_dcpotools,
        search,
        check,
        compare,
        run,
        update,
        archive,
        verify,
        deposit,
        tabulate,
        mrp,
        fit,
        crossvalidate,
        diagnose,
        regress,
        correlate,
        sensitivity,
        export,
        sem,
        invariance,
        efa,
        irt,
        network,
        step,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="surveytao")
def main() -> None:
    """Comparable public opinion from raw survey files."""
    collect_less()
    log = logging.getLogger("surveytao")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
