"""Put a study's results on one page."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from surveytao.config.sheets import Survey
from surveytao.config.study import Study
from surveytao.report import wording
from surveytao.report.blocks import Check, Section, Table
from surveytao.report.files import Files
from surveytao.report.model import Model
from surveytao.report.results import Results
from surveytao.report.sections import data, opinion
from surveytao.report.sections.measurement import measurement_section
from surveytao.report.sections.mrp import mrp_section
from surveytao.report.sections.networks import network_section
from surveytao.report.sections.uses import use_section
from surveytao.report.summary import Summary
from surveytao.sharing.scrubbing import Scrubber, paths_in, scrubber_for
from surveytao.tables.writing import staged, to_json

PAGE, FOLDER, LISTING = "report.html", "report", "files.json"
FORMAT = 1
_TEMPLATES = Path(__file__).parent / "templates"
_PROSE = 45  # letters in a cell, past which its column wraps


def write_report(study: Study, surveys: Sequence[Survey], folder: Path) -> Path:
    """From the finished results in `folder`, write report.html and the files under report/."""
    results = Results(study, surveys, folder)
    models = [Model(results, name) for name in study.opinion]
    sections = _sections(results, models)
    scrubber = scrubber_for([*paths_in(study), *(survey.path for survey in surveys)])
    facts = None
    if models or surveys:
        facts = (opinion.coverage_of(models[0]) if models else data.study_coverage(results)).facts

    # The page is replaced last, so that it never links to a file that is yet to come.
    with staged(folder) as beside, staged(folder / FOLDER) as staging:
        files = Files(sections, staging, scrubber, study.simulate)
        names = sorted(path.name for path in staging.iterdir())
        (staging / LISTING).write_text(to_json({"format": FORMAT, "files": names}), "utf-8")
        text = _render(
            scrubber,
            study=study,
            sections=sections,
            summary=Summary(sections),
            facts=facts,
            files=files,
        )
        (beside / PAGE).write_text(text, "utf-8", newline="\n")
    # An earlier report may have had what is now withheld.
    for path in (folder / FOLDER).iterdir():
        if path.suffix in (".csv", ".png", ".pdf") and path.name not in names:
            path.unlink()
    return folder / PAGE


def _sections(results: Results, models: list[Model]) -> list[Section]:
    study, sections = results.study, []
    for k, model in enumerate(models):
        sections.append(opinion.opinion_section(model, models[:k]))
        vars(model).pop("draws", None)  # one model's at a time
    if models and not study.correlation:
        text = (
            "The estimates were not compared with any outside measure (correlation in the config)."
        )
        sections[0].checks.append(Check("untested", "Outside validation", text, "validation"))
    if len(models) > 1:
        sections.insert(0, opinion.comparison(models))
    if results.surveys and not any(model.reads_surveys for model in models):
        sections.append(data.coverage_section(results))
    sections += [use_section(results, entry) for entry in study.uses]
    if results.surveys:
        sections.append(data.audit_section(results))
    sections += [mrp_section(results, name) for name in study.mrp]
    sections += [measurement_section(results, name) for name in study.measurements]
    sections += [network_section(results, name) for name in study.network]
    if results.surveys:
        sections.append(data.sources_section(results))
    return sections


def _columns(table: Table) -> tuple[list[tuple[str, str]], list[tuple[str, ...]]]:
    """Each column's heading and class, and the rows' text."""
    shown = (table.data if table.shown is None else table.shown).head(table.most)
    heads, columns = [], []
    for name, column in shown.items():
        columns.append(texts := wording.cells(column))
        is_number = pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "b"
        is_prose = max(map(len, texts)) > _PROSE
        heads.append((wording.heading(name), "n" if is_number else "w" if is_prose else ""))
    return heads, list(zip(*columns, strict=True))


def _render(scrubber: Scrubber, **values: Any) -> str:
    def finalize(value: Any) -> Any:
        return scrubber.text(value) if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"kind": lambda block: type(block).__name__, "columns": _columns}
    environment.globals |= {"counted": wording.counted, "joined": wording.joined}
    environment.globals |= {"name_and_year": wording.name_and_year}
    environment.globals |= {"folder": FOLDER, "files": values["files"]}
    script, style = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.js", "page.css"))
    return environment.get_template("page.html").render(
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        style=Markup(style),
        version=version("surveytao"),
        **values,
    )
