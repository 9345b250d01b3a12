from pathlib import Path
from typing import Any

import click

from surveytao.cli.options import json_option, together
from surveytao.cli.use_options import PATH, quick_imports

file_options = together(
    click.option("--encoding", help="The data's, if they do not say and are not UTF-8."),
    click.option("--member", metavar="NAME", help="Which sheet, R data frame or file of a zip."),
    click.option("--setup", type=PATH, metavar="FILE", help="An SPSS, SAS or Stata setup file."),
    click.option("--out", type=PATH, metavar="DIR", help="Also write tables and figures here."),
)
answer_options = together(
    click.option("--nonresponse", metavar="CODES", help="Codes that are no answer, such as 8,9."),
    click.option(
        "--nonresponse-in", multiple=True, metavar="COLUMN=CODES", help="Those of one column."
    ),
    click.option("--as-coded", metavar="A,B", help="Columns whose codes are all quantities."),
)
estimation_options = together(
    click.option(
        "--estimator",
        metavar="NAME",
        help="ML, MLM, MLR, FIML, GLS, ULS, WLS, WLSMV, ULSMV or 2SLS.",
    ),
    click.option("--ordered", metavar="A,B|all", help="The ordinal items."),
    click.option("--missing", metavar="HOW", help="listwise (the default), fiml or pairwise."),
    answer_options,
    click.option("--weight", metavar="COLUMN", help="Sampling weights."),
    click.option("--weight-scaling", metavar="HOW", help="To average 1 by group, or in total."),
    click.option("--cluster", metavar="COLUMN", help="For clustered errors, or the upper level."),
    click.option("--reference", metavar="GROUP", help="By default, the first in the data."),
    click.option(
        "--partial", multiple=True, metavar="PARAMETER", help="Keep it unequal: 'x3 ~ 1'."
    ),
    click.option("--std-lv", is_flag=True, help="Factors have variance 1, and no marker."),
    click.option("--orthogonal", is_flag=True, help="Factors are uncorrelated."),
    click.option("--switch-marker/--keep-marker", default=True, help="If a first item is poor."),
    click.option("--fixed-x/--random-x", default=True, help="Condition on covariates, or not."),
    click.option("--parameterization", metavar="NAME", help="Ordinal items: delta or theta."),
    file_options,
    click.option("--summary", is_flag=True, help="Print a readable summary instead of CSV."),
    json_option,
)


def show(result: Any, warnings: list[str], as_json: bool, summary: bool) -> None:
    """The verdict and warnings go to standard error, unless the summary has them."""
    from surveytao.sem.writing import write_table
    from surveytao.tables.writing import to_json

    if summary and not as_json:
        click.echo(str(result), nl=False)
        return
    if as_json:
        click.echo(to_json(result.to_dict()), nl=False)
    else:
        write_table(result.table, click.open_file("-", "w", "utf-8"))
    for line in [*result.notes, *(w for w in warnings if w not in result.verdict), result.verdict]:
        click.echo(line, err=True)


@click.command()
@click.argument("model", type=PATH, metavar="MODEL_FILE")
@click.option("--data", type=PATH, metavar="FILE", help="Respondents, in any survey format.")
@click.option("--cov", type=PATH, metavar="FILE", help="Or covariances, with names as the header.")
@click.option("--n", type=int, help="The sample size behind --cov.")
@click.option("--group", metavar="COLUMN", help="Fit the model in each group.")
@click.option("--equal", metavar="KINDS", help="Equal across groups, such as loadings,intercepts.")
@click.option("--meanstructure", is_flag=True, help="Model the means too.")
@click.option("--growth", is_flag=True, help="Zero intercepts and free factor means.")
@click.option("--information", metavar="KIND", help="expected or observed.")
@click.option("--likelihood", metavar="KIND", help="normal, or wishart for N - 1.")
@click.option("--bootstrap", type=int, metavar="N", help="Errors and intervals from N resamples.")
@click.option("--bollen-stine", type=int, metavar="N", help="A test of fit from N resamples.")
@click.option("--seed", type=int, help="For those resamples.")
@click.option("--scores", type=PATH, metavar="FILE", help="Write each row's factor scores as CSV.")
@estimation_options
def sem(model: Path, scores: Path | None, as_json: bool, summary: bool, **options: Any) -> None:
    """Fit a CFA or structural equation model written in lavaan's syntax.

    Prints the estimates as CSV. A model that is not identified or does not converge has none, and
    the command fails with the cause.
    """
    with quick_imports():
        from surveytao.sem import api
        from surveytao.sem.writing import write_table
        from surveytao.tables.writing import staged, to_json

    inputs = [path.resolve() for path in (model, options["data"], options["cov"]) if path]
    if scores and scores.resolve() in inputs:
        raise click.BadParameter("it would overwrite an input.", param_hint="--scores")
    result = api.fit_sem(model, **options)
    if as_json and not result.has_estimates:
        click.echo(to_json(result.to_dict()), nl=False)
    result.require_estimates()
    if scores:
        with staged(scores.parent) as staging:
            write_table(result.scores().rename_axis("row").reset_index(), staging / scores.name)
    show(result, [each.message for each in result.trouble], as_json, summary)
