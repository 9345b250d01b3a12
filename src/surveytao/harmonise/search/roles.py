"""Find a file's country, year and weight: names and labels propose them, and values confirm."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from surveytao.countries.registry import Registry
from surveytao.errors import InputError
from surveytao.harmonise.checks.design import SHORT_DATES, likely_fieldwork, likely_weights
from surveytao.harmonise.years import years_in
from surveytao.tables.dates import FIRST_POLL
from surveytao.tables.lexicon import words
from surveytao.tables.survey_files import SurveyData, Variable
from surveytao.tables.text_table import column_key
from surveytao.tables.typed import column_of

# Each pattern matches a whole label or name. Earlier ones are preferred.
_OF_THE_STUDY = r"( (of|the|de|del|do|da|la|survey|study|interview|estudio|investigacion))*"
_COUNTRY_LABELS = [
    r"((country|nation|sample|code|prefix|all|samples) )*iso ?3166(?! 2)( (\d|alpha|numeric|"
    r"country|code|alphanumeric|crosstabulation|variable))*|iso( ?[23]c?)?( country)?( code)?",
    r"(country|cntry|nation|pais|pays|paese|страна|国家)"
    rf"( (code|name|region|id|iso|sample|series|standard|all|samples))*{_OF_THE_STUDY}",
]
_COUNTRY_NAMES = {"isocntry": 0, "c_alphan": 0, "idenpa": 1, "s003": 1}
_YEAR_LABELS = [
    rf"(survey |study |gss )?(year|ano|anio|annee|jahr){_OF_THE_STUDY}( for this respondent)?"
]
_YEAR_NAMES = {"numinves": 0, "dateyr": 0, "s020": 0, "a_year": 0}
_WEIGHT_LABELS = [
    r"weight result from target.*|individual country weight",
    r"(weight )?(weight|wt|wgt|weighting|ponderacion|ponderador)( factor| variable)?( weight)?",
]
# The programmes' weights within a country, which their codebooks recommend.
_WEIGHT_NAMES = {"withinwt_hh": 0, "withinwt": 0, "pspwght": 0, "wtssps": 0, "s017": 0}
_MOST = 0.9
_FEWEST_ROWS = 10  # with fewer, values say nothing
_MOST_CODES = 12
_LONGEST_FIELDWORK = 2  # years, between a date's readings


@dataclass
class Role:
    """The variables that may serve, by rank. The lowest rank is the likeliest."""

    ranks: dict[str, int]
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def best(self) -> list[str]:
        return [name for name, rank in self.ranks.items() if rank == min(self.ranks.values())]

    def keep(self, is_confirmed: Callable[[str], bool]) -> None:
        self.ranks = {name: rank for name, rank in self.ranks.items() if is_confirmed(name)}


def propose(dictionary: Sequence[Variable]) -> dict[str, Role]:
    """By column of the surveys sheet."""
    years = _ranked(dictionary, _YEAR_LABELS, _YEAR_NAMES)
    if fieldwork := likely_fieldwork(dictionary):
        years[fieldwork] = -1
    weights = dict.fromkeys(likely_weights(dictionary), len(_WEIGHT_LABELS))
    weights |= _ranked(dictionary, _WEIGHT_LABELS, _WEIGHT_NAMES)
    # Beside cellweight or wt2, the plain name is the main one.
    weights |= {name: min(weights[name], 1) for name in weights if name.lower() in ("weight", "wt")}
    # Eurobarometer lists its weight for each sample first, and then those that merge samples.
    for later in [name for name, rank in weights.items() if rank == 0][1:]:
        weights[later] = 1
    return {
        "country_column": Role(_ranked(dictionary, _COUNTRY_LABELS, _COUNTRY_NAMES)),
        "year_column": Role(years),
        "weight": Role(weights),
    }


def confirm(roles: Mapping[str, Role], data: SurveyData) -> None:
    """Strike out the variables whose values do not suit their role."""
    if len(data.table) < _FEWEST_ROWS:
        return
    tests = {
        "country_column": _confirm_country,
        "year_column": _confirm_year,
        "weight": _confirm_weight,
    }
    for column, role in roles.items():
        # One that needs an encoding cannot be read yet, and stands on its label.
        if all(column_key(name) in data.variables for name in role.ranks):
            tests[column](role, data)


def _ranked(
    dictionary: Sequence[Variable], patterns: Sequence[str], names: Mapping[str, int]
) -> dict[str, int]:
    """A usual name counts only if the label adds nothing: `country` may be that of one's birth."""
    ranks = {}
    for variable in dictionary:
        label, name = words(variable.label), words(variable.name)
        label = label[len(name) :] if label[: len(name)] == name else label
        texts = {" ".join(label or name), " ".join(words(variable.label))}
        found = [k for k, each in enumerate(patterns) if any(re.fullmatch(each, t) for t in texts)]
        if variable.name.lower() in names:
            found.append(names[variable.name.lower()])
        if found:
            ranks[variable.name] = min(found)
    return ranks


def _confirm_country(role: Role, data: SurveyData) -> None:
    """Bare numbers may be the survey's own codes, so they are only second best."""
    registry = Registry()
    known = {}
    for name in role.ranks:
        levels = column_of(data, name).as_places().answers
        scheme = registry.scheme(level.label for level in levels)
        rows = sum(level.rows for level in levels if registry.find(level.label, scheme))
        if rows > len(data.table) / 2:
            known[name] = rows
        elif not levels or any(level.is_worded for level in levels):
            known[name] = 0
    if any(known.values()):  # any of them would do
        best = min(filter(known.get, known), key=lambda name: (role.ranks[name], -known[name]))
        role.keep(lambda name: name == best)
    else:
        role.keep(lambda name: name not in known)


def _confirm_year(role: Role, data: SurveyData) -> None:
    formats = {name: _date_formats(data, name) for name in role.ranks}
    role.keep(lambda name: len(formats[name]) == 1)
    if len(role.best) == 1 and (date_format := formats[role.best[0]][0]):
        role.settings["date_format"] = date_format


def _date_formats(data: SurveyData, name: str) -> list[str | None]:
    """The ways of reading a variable that give nearly everyone a year in which polls were taken."""
    found: list[str | None] = []
    for date_format in None, *SHORT_DATES:
        years = years_in(data, name, date_format)
        is_likely = (years >= FIRST_POLL) & (years <= date.today().year)
        if is_likely.mean() < _MOST:
            continue
        if date_format is None:
            return [None]
        if np.ptp(years[is_likely]) <= _LONGEST_FIELDWORK:
            found.append(date_format)
    return found


def _confirm_weight(role: Role, data: SurveyData) -> None:
    role.keep(lambda name: _holds_weights(data, name))


def _holds_weights(data: SurveyData, name: str) -> bool:
    """Nearly everyone has a positive one, and they are neither codes nor pounds."""
    column = column_of(data, name)
    if column.kind == "date" or (column.is_categorical and len(column.answers) > 1):
        return False
    try:
        weights = column.numbers()
    except InputError:
        return False
    if (weights < 0).any() or (weights > 0).mean() < _MOST:
        return False
    is_whole = not (weights.dropna() % 1).any()
    is_body_weight = 40 < weights.median() < 250 and weights.quantile(0.01) > 25
    has_codes = is_whole and 1 < weights.nunique() <= _MOST_CODES and not column.variable.label
    return not (has_codes or (is_body_weight and abs(weights.mean() - 100) > 1 and is_whole))
