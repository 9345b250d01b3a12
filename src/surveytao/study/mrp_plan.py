"""The fits that each `mrp` entry stands for, and digests that say when to run them again.

An entry whose formula has an outcome is one fit. One without adjusts the surveys that name it in
the surveys sheet: it is fitted to each of their items, and its counts replace theirs.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from surveytao.config.mrp import Mrp
from surveytao.config.sheets import Survey
from surveytao.config.study import CONFIG_FILE, Study
from surveytao.digests import digest_file, digest_value
from surveytao.errors import InputError, suggest
from surveytao.formula.syntax import Name
from surveytao.mrp.formula import Specification
from surveytao.study.layout import MRP, MRP_FOLDERS, RESPONDENTS
from surveytao.tables.text_table import column_key

_FIT_FOLDER = r"\.|\w[\w.-]*/[\w-]+"
_OF_ONE_FIT = {"by", "data", "surveys", "family", "values", "nonresponse", "years", "encoding"}


@dataclass(frozen=True)
class MrpJob:
    """One fit. `survey` and `item` name the question that it adjusts, if any."""

    settings: Mrp
    data: Path | pd.DataFrame
    folder: Path
    survey: str = ""
    item: str = ""

    def digest(self, study: Study) -> str:
        if isinstance(self.data, Path):
            data: object = None  # among the settings' files
        else:
            rows = pd.util.hash_pandas_object(self.data, index=False).to_numpy()
            data = [list(self.data), hashlib.sha256(rows.tobytes()).hexdigest()]
        files = list(map(digest_file, self.settings.files))
        choices = [self.settings.model_dump(mode="json"), study.countries.model_dump()]
        return digest_value([data, files, choices])[:16]


def refuse_faults(study: Study, surveys: Sequence[Survey]) -> None:
    """All that can be seen in the config and the sheets alone."""
    faults = []
    for survey in (survey for survey in surveys if survey.row.mrp):
        name = str(survey.row.mrp)
        if name not in study.mrp:
            cause = f"{CONFIG_FILE} has no entry {name!r} under mrp.{suggest(name, study.mrp)}"
        elif not study.mrp[name].adjusts:
            cause = f"mrp.{name} is to be fitted to each item, so start its formula with ~."
        elif not survey.row.has_respondents:
            cause = "MRP needs respondents, and this file has only counts."
        else:
            continue
        faults.append(f"{survey.origin}: {cause}")
    raw = [survey.row.survey for survey in surveys if survey.row.has_respondents]
    for name, settings in study.mrp.items():
        causes = []
        if settings.adjusts:
            if not any(survey.row.mrp == name for survey in surveys):
                causes.append(
                    "give the formula an outcome, or name this entry in a survey's mrp column"
                )
            given = sorted(_OF_ONE_FIT & settings.model_fields_set)
            causes += [f"{key} needs a formula with an outcome" for key in given]
        elif not (settings.data or raw):
            causes.append("the study has no respondents, so give `data`")
        causes += [
            f"no survey {each!r} has respondents and items"
            for each in settings.surveys
            if each.casefold() not in map(str.casefold, raw)
        ]
        faults += [f"{CONFIG_FILE}: mrp.{name}: {cause}." for cause in causes]
    if faults:
        raise InputError("\n".join(faults))


def mrp_jobs(
    study: Study, surveys: Sequence[Survey], name: str, respondents: Path = RESPONDENTS
) -> list[MrpJob]:
    settings = study.mrp[name]
    if settings.data:
        return [MrpJob(settings, settings.data, MRP / name)]
    spec = Specification(settings.formula)
    sizes = {row.item: len(row.values) for survey in surveys for row in survey.items}

    def read(sources: Sequence[Survey], items: Sequence[str]) -> pd.DataFrame:
        named = [
            item
            for item in sizes
            if column_key(item) in [*spec.variables, *map(column_key, settings.by)]
        ]
        traits = [row.demographic for survey in sources for row in survey.demographics]
        columns = ["survey", "country", "iso3", "year", "weight", *traits, *named, *items]
        ids = [survey.row.survey for survey in sources]
        table = pd.read_parquet(
            respondents, columns=list(dict.fromkeys(columns)), filters=[("survey", "in", ids)]
        )
        table.attrs = {"source": f"the respondents of {', '.join(ids)}"}
        return table

    def scaled(item: str, **changes: object) -> Mrp:
        """The sheet knows the whole scale, whichever responses were given."""
        values = settings.values or tuple(str(r + 1) for r in range(sizes[item]))
        return settings.model_copy(update={"values": values, **changes})

    if not settings.adjusts:
        outcomes = spec.outcome_columns.names
        items = [item for item in sizes if column_key(item) in outcomes]
        chosen = [
            s for s in surveys if s.row.survey.casefold() in map(str.casefold, settings.surveys)
        ]
        chosen = chosen or [
            s for s in surveys if s.row.has_respondents and set(items) <= {q.item for q in s.items}
        ]
        if not chosen:
            raise InputError(f"mrp.{name}: no survey has respondents to {spec.formula.left}.")
        is_item = items and isinstance(spec.formula.left, Name)
        return [MrpJob(scaled(items[0]) if is_item else settings, read(chosen, items), MRP / name)]

    jobs = []
    for survey in (survey for survey in surveys if survey.row.mrp == name):
        items = list(dict.fromkeys(row.item for row in survey.items))
        table = read([survey], items)
        for item in items:
            # Only the samples that were asked the item, and no other item's answers.
            is_asked = table.groupby(["country", "year"])[item].transform("count") > 0
            others = [
                other
                for other in items
                if other != item and column_key(other) not in spec.variables
            ]
            outcome = item.replace("`", "'")
            data = table[is_asked].drop(columns=others).rename(columns={item: outcome})
            formula = f"{Name(outcome)} ~ {settings.formula.strip().removeprefix('~').strip()}"
            own = scaled(item, formula=formula, by=("country", "year"))
            folder = MRP / name / survey.row.survey / _folder_name(item)
            jobs += [MrpJob(own, data, folder, survey.row.survey, item)] * bool(is_asked.any())
    return jobs


def _folder_name(item: str) -> str:
    safe = re.sub(r"[^\w-]", "_", item)[:50]
    return safe if safe == item else f"{safe}-{digest_value(item)[:6]}"


def mrp_folders(name: str) -> list[Path]:
    """Where the entry's fits were last published."""
    try:
        folders = json.loads((MRP / name / MRP_FOLDERS).read_bytes())
    except (OSError, ValueError):
        return []
    return [MRP / name / folder for folder in folders if re.fullmatch(_FIT_FOLDER, folder)]
