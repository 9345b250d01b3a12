"""Confirmatory factor analysis, structural equation models and measurement invariance."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from surveytao.config.sem import Invariance, Sem
from surveytao.errors import InputError
from surveytao.sem import inputs
from surveytao.sem.inference.chi_square import p_value
from surveytao.sem.inference.differences import Correction, difference_test
from surveytao.sem.model.syntax import read_model
from surveytao.sem.model.ties import Ties
from surveytao.sem.results import SemResult
from surveytao.sem.rows import Data
from surveytao.sem.specification import Specification
from surveytao.tables.survey_files import ReadOptions

if TYPE_CHECKING:
    from surveytao.sem.invariance.results import InvarianceResult

_FILE_OPTIONS = "encoding", "member", "setup"


def _split(options: dict[str, Any]) -> tuple[dict[str, Any], ReadOptions]:
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: given.pop(name) for name in _FILE_OPTIONS if name in given}
    if not reading:
        return given, ReadOptions()
    from surveytao.config.file_format import FileFormat

    return given, FileFormat.parse(reading).read_options


def fit_sem(
    model: str | Path,
    data: Data | None = None,
    *,
    cov: Data | None = None,
    n: int | None = None,
    settings: Sem | None = None,
    **options: Any,
) -> SemResult:
    """Fit a model in lavaan's syntax, given as text or as a file.

    Args:
        data: Respondents, as a DataFrame or a survey file of any format.
        cov: Or a covariance matrix, with the variables' names as its header.
        n: The sample size behind `cov`.
        options: The fields of `config.sem.Sem`, such as `estimator`, `group`, `equal`, `ordered`
            and `weight`, unless `settings` holds them; and the file's `encoding`, `member`
            or `setup`.
    """
    given, reading = _split(options)
    if settings is None or given:
        settings = Sem.parse((settings.model_dump() if settings else {}) | given)
    if (data is None) == (cov is None) or (cov is None) != (n is None):
        raise InputError("Give either the data, or a covariance matrix and its sample size n.")
    syntax = read_model(model)
    if data is not None:
        table, ordinal = inputs.read_table(data, syntax, settings, reading)
        sample, method = inputs.sample_of_rows(table, ordinal, syntax, settings)
    else:
        assert cov is not None and n is not None
        sample, method = inputs.sample_of_covariances(cov, n, syntax, settings)
    specification = Specification(syntax, sample, method, settings)
    equal = set(settings.equal)
    if sample.categories and "intercepts" in equal and "thresholds" not in equal:
        equal.add("thresholds")
        specification.notes.append(
            "Thresholds are equal too: an ordinal item's intercept needs them."
        )
    is_theta = bool(sample.categories) and "residuals" in equal
    return SemResult(specification, specification.fit(Ties(frozenset(equal)), is_theta))


def invariance(
    model: str | Path, data: Data, *, settings: Invariance | None = None, **options: Any
) -> "InvarianceResult":
    """Test whether a factor model measures the same thing in every group, and find where not.

    Args:
        options: The fields of `config.sem.Invariance`, such as `group`, `ordered` and `weight`,
            unless `settings` holds them; and the file's `encoding`, `member` or `setup`.
    """
    from surveytao.sem.invariance.sequence import analyse

    given, reading = _split(options)
    if settings is None or given:
        settings = Invariance.parse((settings.model_dump() if settings else {}) | given)
    syntax = read_model(model)
    return analyse(syntax, *inputs.read_table(data, syntax, settings.sem, reading), settings)


def compare_models(
    first: SemResult, second: SemResult, correction: Correction | None = None
) -> dict[str, Any]:
    """The chi-square difference test of two models of the same data, one nested in the other.

    The correction is by default Satorra and Bentler's of 2001 for MLM and MLR, and Satorra's of
    2000 for WLSMV.
    """
    if correction not in (None, *get_args(Correction.__value__)):
        raise InputError(f"The correction is one of {', '.join(get_args(Correction.__value__))}.")
    fits = first.require_estimates(), second.require_estimates()
    free, restricted = sorted(fits, key=lambda fit: fit.df)
    one, other = free.evidence, restricted.evidence
    if (
        one.method != other.method
        or sorted(one.sample.names) != sorted(other.sample.names)
        or first.nobs != second.nobs
        or not np.allclose(np.sort(one.moments.cov, None), np.sort(other.moments.cov, None))
    ):
        raise InputError("Only models of the same rows, variables and estimator can be compared.")
    if one.sample.names != other.sample.names and one.method.is_scaled:
        raise InputError("For a scaled test, name the observed variables in one order in both.")
    if free.df == restricted.df or restricted.discrepancy < free.discrepancy - 1e-6:
        raise InputError("Neither model is nested in the other. Compare their AIC or BIC instead.")
    test, name = difference_test(free, restricted, correction)
    return {
        "chisq": test.corrected,
        "df": test.df,
        "pvalue": p_value(test.corrected, test.df),
        "test": name,
    }
