"""Numbers, names and tables as a reader wants them."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# Hebrew, Arabic and their neighbours, and the marks that set the direction of what follows.
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\u200f\u202b\u202e\ufb1d-\ufdff\ufe70-\ufefc]")
_YEARS = 1900, 2100  # numbers that are all in this range get no comma
_MINUS = "\N{MINUS SIGN}"
_P_VALUE = re.compile(r"pvalue(_\w+)?|(\w+_)?[pq]_value|p_(greater|less|two_sided|abs)")
_ACRONYM = re.compile(
    r"\b(sd|se|ess|mae|cfi|tli|rmsea|srmr|srmsr|aic|bic|ave|kmo|loo|elpd|mi|mc|epc)\b"
)
_HEADINGS = {
    "q10": "10%",
    "q90": "90%",
    "q025": "2.5%",
    "q975": "97.5%",
    "ci_lower": "Lower limit",
    "ci_upper": "Upper limit",
    "rhat": "R-hat",
    "max_rhat": "Largest R-hat",
    "ess_bulk": "Bulk ESS",
    "ess_tail": "Tail ESS",
    "coverage80": "80% coverage",
    "est": "Estimate",
    "std_all": "Standardised",
    "chisq": "χ²",
    "chisq_diff": "Δχ²",
    "df_diff": "Δdf",
    "pvalue_diff": "p of Δχ²",
    "pvalue": "p",
    "p_value": "p",
    "naive": "Means only",
    "naive_se": "Its SE",
    "country_years": "Country-years",
    "morans_i": "Moran's I",
    "gelman_rubin": "Gelman-Rubin",
    "iso3": "ISO",
    "r2": "R²",
    "sha256": "SHA-256",
    "q_value": "q",
} | {name: name for name in ("n", "p", "z", "r", "df")}


def named(label: object) -> str:
    """A label for use in a sentence. One written from the right must not reorder its neighbours."""
    return f"\u2068{label}\u2069" if _RIGHT_TO_LEFT.search(str(label)) else str(label)


def plain(text: str) -> str:
    return text.replace("\u2068", "").replace("\u2069", "")


def shortened(text: str, letters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= letters else text[: letters - 1] + "…"


def name_and_year(label: str) -> tuple[str, str]:
    """A label's closing " (2006)" apart, since a label too long for its place must keep it."""
    return (label[:-7], label[-7:]) if re.search(r" \(\d{4}\)\Z", label) else (label, "")


def joined(words: Iterable[object], most: int = 12) -> str:
    parts = list(map(named, words))
    parts = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most + 1 else parts
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def noun(count: float, one: str) -> str:
    return one if count == 1 else re.sub(r"(?<=[^aeiou])y$", "ie", one) + "s"


def counted(count: float, one: str) -> str:
    return f"{count:,.0f} {noun(count, one)}"


def span(first: object, last: object) -> str:
    return str(first) if first == last else f"{first}\N{EN DASH}{last}"


def fixed(value: float, decimals: int = 2, is_signed: bool = False) -> str:
    return f"{value:{'+' * is_signed}z,.{decimals}f}".replace("-", _MINUS)


def decimals_for(values: Any, least: int = 0) -> int:
    """Enough for about three digits of the largest."""
    sizes = np.abs(np.asarray(values, float))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return int(np.clip(2 - math.floor(math.log10(2 * largest or 1)), least, 8))


def heading(name: object) -> str:
    """Names that are not our own lower-case ones, such as a user's items, stay as they are."""
    name = str(name)
    if name in _HEADINGS or not re.fullmatch(r"[a-z]+|[a-z][a-z0-9]*_[a-z0-9_]+", name):
        return _HEADINGS.get(name, name)
    words = _ACRONYM.sub(lambda found: found[0].upper(), name.replace("_", " "))
    words = words.replace("q10", "10%").replace("q90", "90%")
    return words[0].upper() + words[1:]


def cell(value: Any, name: str = "", decimals: int | None = None) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    value = float(value)
    if value.is_integer() and re.search(r"(^|_)(year|period|adoption|seed)$", name):
        return f"{value:.0f}"
    if _P_VALUE.fullmatch(name):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if decimals is None:
        decimals = 0 if value.is_integer() else decimals_for(value / 2)
    return fixed(value, decimals)


def cells(column: pd.Series) -> list[str]:
    """A column's numbers share their decimals, unless they are of very different sizes."""
    decimals = None
    if column.dtype.kind == "f" and len(known := column[np.isfinite(column)].abs()):
        usual = known[known > 0].median() if known.any() else 0
        if (known % 1 == 0).all() or usual >= 100:
            decimals = 0
        elif known.max() < 100:
            decimals = max(3, decimals_for(known)) if usual < 10 else 1
    name = str(column.name)
    if column.dtype.kind in "if" and column.dropna().between(*_YEARS).all():
        name, column = "year", column.round()
    return [cell(value, name, decimals) for value in column.tolist()]
