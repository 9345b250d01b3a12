"""A fit in words and aligned text."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from surveytao.sem.results import SemResult

# The limits of a good and of a tolerable value.
CUT_OFFS = {"cfi": (0.95, 0.9), "tli": (0.95, 0.9), "rmsea": (0.05, 0.08), "srmr": (0.05, 0.08)}
STRAY_CODES = "Some answers look like non-response codes, which would distort this: see the notes."
BOLLEN_STINE = "pvalue.bollen.stine"
_WIDTH = 96
_SECTIONS = {
    "=~": "Loadings",
    "<~": "Composite weights",
    "~": "Regressions",
    "covariance": "Covariances",
    "|": "Thresholds",
    "~1": "Intercepts and means",
    "~~": "Variances",
    "~*~": "Scale factors",
    ":=": "Defined parameters",
}


def preferred(indices: Mapping[str, float], name: str) -> tuple[float, str]:
    """The robust version of an index, else the scaled, else the plain; and which it is."""
    for version in "robust", "scaled":
        if np.isfinite(value := indices.get(f"{name}.{version}", np.nan)):
            return value, version
    return indices.get(name, np.nan), ""


def grade(name: str, value: float) -> int:
    """0 is good, 1 tolerable and 2 poor. An index that is not known counts against nothing."""
    good, tolerable = CUT_OFFS[name]
    sign = 1 if good > tolerable else -1
    return int(sign * value < sign * good) + int(sign * value < sign * tolerable)


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def verdict(result: "SemResult") -> str:
    if not result.has_estimates:
        return f"No estimates. {result.trouble[0].message}"
    if not result.admissible:
        first = next(each for each in result.trouble if each.kind == "inadmissible")
        return f"The solution is inadmissible, whatever its fit indices say. {first.message}"
    fit = result.fit
    if not fit["df"]:
        return "The model has no degrees of freedom, so the data cannot test it."
    grades, misses = [], []
    for name, (good, tolerable) in CUT_OFFS.items():
        key = "srmr_within" if name == "srmr" and "srmr_within" in fit else name
        value, version = preferred(fit, key)
        grades.append(level := grade(name, value))
        if level:
            side, limit = "below" if good > tolerable else "above", (good, tolerable)[level - 1]
            misses.append(f"{version} {name.upper()} {value:.3f} is {side} {limit:.2f}".strip())
    word = ("well", "tolerably", "poorly")[max(grades)]
    reasons = "; ".join(misses) or "CFI, TLI, RMSEA and SRMR all meet the usual cut-offs"
    chisq, p = preferred(fit, "chisq")[0], preferred(fit, "pvalue")[0]
    name = "chi-square"
    if BOLLEN_STINE in fit:
        name, chisq, p = "Bollen-Stine", fit["chisq"], fit[BOLLEN_STINE]
    test = "rejects" if p < 0.05 else "does not reject"
    caution = " Mind the warnings." * bool(result.trouble)
    return (
        f"The model fits {word}: {reasons}. The {name} test {test} exact fit "
        f"({chisq:.3f} on {fit['df']} df, {p_text(p)}).{caution}"
    )


def paragraphs(texts: Iterable[str], bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return [
        textwrap.fill(t, _WIDTH, initial_indent=bullet, subsequent_indent=indent) for t in texts
    ]


def aligned(table: pd.DataFrame) -> str:
    """Text to the left and numbers to the right, with nothing for NaN."""
    columns = []
    for name, column in table.items():
        is_number = pd.api.types.is_numeric_dtype(column) and column.dtype != bool
        cells = [str(name), *map(_cell, column.tolist())]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    return "\n".join(("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:z.3f}" if abs(value) < 1e9 else f"{value:.3e}"
    return "" if value is None or value is pd.NA else str(value)


def describe(result: "SemResult") -> str:
    groups = f" in {len(result.groups)} groups" if result.groups else ""
    ordinal = f", {len(result.ordinal)} ordinal items" if result.ordinal else ""
    lines = [
        f"{result.estimator}: {sum(result.nobs):,} observations{groups}{ordinal}, "
        f"{result.fit['npar']} free parameters",
        "",
        *paragraphs([result.verdict]),
    ]
    others = [each.message for each in result.trouble if each.message not in result.verdict]
    for title, texts in ("Warnings", others), ("Notes", result.notes):
        lines += ["", title, *paragraphs(texts, "  - ")] if texts else []
    if result.has_estimates:
        lines += ["", "Fit", aligned(_fit_table(result.fit)), *_estimates(result)]
        for name, table in result.brief_tables.items():
            if name not in ("parameters", "r_squared") and len(table):
                title = "ICC" if name == "icc" else name.capitalize()
                lines += ["", title, aligned(table.drop(columns="group", errors="ignore"))]
    return "\n".join(lines) + "\n"


def _fit_table(fit: Mapping[str, float]) -> pd.DataFrame:
    titles = {
        "chisq": "Chi-square",
        "df": "  degrees of freedom",
        "pvalue": "  p",
        BOLLEN_STINE: "  Bollen-Stine p",
        "baseline.chisq": "Baseline chi-square",
        "baseline.df": "  degrees of freedom",
        **{name: name.upper() for name in ("cfi", "tli", "ifi", "rmsea")},
        "rmsea.ci.lower": "  90% interval from",
        "rmsea.ci.upper": "  to",
        "rmsea.pvalue": "  p of RMSEA <= 0.05",
        "rmsea.notclose.pvalue": "  p of RMSEA >= 0.08",
        "srmr": "SRMR",
        "srmr_within": "  within",
        "srmr_between": "  between",
        "logl": "Log-likelihood",
        "aic": "AIC",
        "bic": "BIC",
        "bic2": "SABIC",
    }
    names = [name for name in titles if name in fit]
    columns: dict[str, list[str]] = {"": [titles[name] for name in names]}
    for title, suffix in ("standard", ""), ("scaled", ".scaled"), ("robust", ".robust"):
        if f"cfi{suffix}" in fit:
            columns[title.rjust(12)] = [_cell(fit.get(name + suffix)).rjust(12) for name in names]
    return pd.DataFrame(columns)


def _estimates(result: "SemResult") -> list[str]:
    table, lines = result.parameters, []
    is_covariance = (table.op == "~~") & (table.lhs != table.rhs)
    is_idle = ~table.free & ((table.op == "~1") & (table.est == 0) | (table.op == "~*~"))
    table = table.assign(
        parameter=(table.lhs + " " + table.op + " " + table.rhs).str.strip(),
        section=table.op.mask(is_covariance, "covariance"),
        se=table.se.where(table.se > 0),
    )[~is_idle]
    shown = [
        "parameter",
        *["label"] * bool((table.label != "").any()),
        "est",
        "se",
        "z",
        "pvalue",
        "std_all",
    ]
    blocks = [name for name in ("group_label", "level") if name in table]
    for block, part in table.groupby(blocks, sort=False) if blocks else [((), table)]:
        words = [
            value if name == "group_label" else ("", "within", "between")[value]
            for name, value in zip(blocks, block, strict=True)
        ]
        place = f" ({', '.join(words)})" if any(words) else ""
        header, *rows = aligned(part[shown]).split("\n")
        for section, title in _SECTIONS.items():
            if own := [
                row for row, each in zip(rows, part.section, strict=True) if each == section
            ]:
                lines += ["", title + place, header, *own]
    return lines
