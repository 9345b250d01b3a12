"""Read a study's surveys and items sheets, and check them against each other."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from surveytao.config.base import Settings
from surveytao.config.rows import ItemRow, SurveyRow
from surveytao.config.study import Study
from surveytao.errors import InputError, suggest
from surveytao.tables.text_table import column_key, read_text_table

_FREE_TEXT = ("note", "comment", "remark")


@dataclass(frozen=True)
class Survey:
    """A row of the surveys sheet with its items. `origin` names the sheet and row, for messages."""

    row: SurveyRow
    origin: str
    items: list[ItemRow] = field(default_factory=list)

    @property
    def facts(self) -> list[object]:
        """What the sheets say that bears on this survey's counts."""
        prose = {"citation", "notes", "wording"}
        return [row.model_dump(mode="json", exclude=prose) for row in (self.row, *self.items)]

    @property
    def path(self) -> Path:
        """Where the file is, or will be once downloaded."""
        return self.row.location


def read_rows[Row: Settings](path: Path, model: type[Row]) -> dict[str, Row]:
    """Each row, under the words that say where it is."""
    required = [name for name, spec in model.model_fields.items() if spec.is_required()]
    table = read_text_table(path, required).rename(
        columns=lambda name: re.sub(r"[ -]", "_", column_key(name))
    )
    if table.columns.has_duplicates:
        raise InputError(
            f"{path}: two columns are named {table.columns[table.columns.duplicated()][0]!r}."
        )
    for name in table.columns:
        # A column that was meant as `weight` must not be passed over.
        if name not in model.model_fields and not name.startswith(_FREE_TEXT):
            raise InputError(
                f"{path}: unknown column {name!r}.{suggest(name, model.model_fields)}"
                " Columns of your own need names that start with 'note'."
            )
    rows, faults = {}, []
    for number, cells in table.to_dict("index").items():
        where = f"{path}, row {number}"
        given = {name: cell for name, cell in cells.items() if cell and name in model.model_fields}
        try:
            rows[where] = model.parse(given, where)
        except InputError as fault:
            faults.append(str(fault))
    if faults:
        raise InputError("\n".join(faults[:20]))
    return rows


def load_surveys(study: Study) -> list[Survey]:
    """Read both sheets, from the current folder."""
    surveys: dict[str, Survey] = {}
    for where, row in read_rows(study.surveys, SurveyRow).items():
        if first := surveys.get(row.survey.casefold()):
            raise InputError(f"{where}: the id {row.survey!r} is already used by {first.origin}.")
        surveys[row.survey.casefold()] = Survey(row, where)
    if not surveys:
        raise InputError(f"{study.surveys}: the sheet lists no surveys.")

    def find(name: str, where: str) -> Survey:
        if name.casefold() not in surveys:
            raise InputError(
                f"{where}: {study.surveys} has no survey {name!r}.{suggest(name, surveys)}"
            )
        return surveys[name.casefold()]

    raw = [survey for survey in surveys.values() if survey.row.format != "counts"]
    first_seen: dict[str, tuple[str, ItemRow]] = {}
    for where, item in read_rows(study.items, ItemRow).items() if raw else ():
        survey = find(item.survey, where)
        there, model = first_seen.setdefault(item.item.casefold(), (where, item))
        if survey.row.format == "counts":
            raise InputError(f"{where}: {item.survey} holds ready counts, which need no items.")
        if len(item.values) != len(model.values):
            raise InputError(
                f"{where}: {item.item} has {len(item.values)} values, but {len(model.values)} in "
                f"{there}. Questions with different scales are different items."
            )
        for other in survey.items:
            if other.item == model.item or column_key(other.variable) == column_key(item.variable):
                raise InputError(
                    f"{where}: {item.survey} already has {other.item} from {other.variable}."
                )
        survey.items.append(item.model_copy(update={"item": model.item}))

    for survey in raw:
        if not survey.items:
            raise InputError(
                f"{survey.origin}: {study.items} has no items for {survey.row.survey}."
            )
    for survey in surveys.values():
        for name in survey.row.overlaps:
            find(name, survey.origin)
    return list(surveys.values())
