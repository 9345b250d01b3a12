"""The appendix of items, and a model's other parameters."""

import pandas as pd

from surveytao.report.blocks import Figure, Heading, Section, Table
from surveytao.report.model import Model
from surveytao.report.results import Results
from surveytao.report.wording import fixed, heading, joined

_PARAMETERS = {"alpha": "dispersion", "beta": "difficulties", "gamma": "slope"}
_PARAMETERS |= {"lambda": "intercept", "phi": "precision", "difficulty": "difficulties"}
_EXPLAINED = {
    "dispersion": "An item of low dispersion follows opinion closely.",
    "difficulties": "Each step from one answer to the next has a difficulty: the higher it is, "
    "the fewer take that step.",
    "precision": "An item of high precision varies little from sample to sample.",
    "loadings": "There is a loading for each dimension.",
}
# Those that are shown elsewhere, or that hold a survey's own figures.
_NOT_PARAMETERS = {"diagnostics", "estimates", "items", "predictions", "questions", "item_fit"}
_TITLES = {
    "parameters": "Scalar parameters",
    "item_bias": "Item bias by country",
    "group_estimates": "Estimates by group",
    "sd_evolve": "Yearly step size of each dimension",
}


def item_table(
    results: Results, cells: pd.DataFrame, questions: pd.DataFrame | None
) -> pd.DataFrame:
    """By item, the most asked first."""
    table = cells.groupby("item").agg(
        countries=("country", "nunique"), country_years=("country", "size")
    )
    if questions is not None:
        by_item = questions.groupby("item")
        table.insert(0, "categories", by_item["categories"].max())
        table["surveys"] = by_item["survey"].unique().map(lambda names: "; ".join(sorted(names)))
        if results.wordings:
            table.insert(0, "wording", pd.Series(results.wordings, dtype="str"))
    return table.sort_values("country_years", ascending=False, kind="stable")


def appendix(table: pd.DataFrame, caption: str = "") -> Table:
    table = shown = table.reset_index()
    if "surveys" in table:
        surveys = table.pop("surveys").fillna("")
        shown = table.assign(surveys=[joined(names.split("; "), 4) for names in surveys])
        table["surveys"] = surveys
    return Table("items", "The items", table, caption, shown, most=1000)


def add_items(section: Section, model: Model) -> None:
    parameters = model.table("items")
    has_items = len(parameters) > 0
    section.add(Heading("items", "Items" if has_items else "Parameters"))
    if has_items:
        table = pd.DataFrame(index=pd.Index(parameters["item"].unique(), name="item"))
        if "item" in model.cells:
            table = item_table(model.results, model.cells, model.questions)
            if "categories" not in table:
                table.insert(0, "categories", model.shares.groupby("item")["cut"].max() + 1)
        if len(loadings := model.table("loadings")):
            parameters = pd.concat([parameters, loadings.assign(parameter="loadings")])
        for name, rows in parameters.groupby("parameter"):
            column = _PARAMETERS.get(str(name), str(name))
            table[column] = rows.groupby("item")["mean"].agg(lambda x: ", ".join(map(fixed, x)))
        explained = (text for column, text in _EXPLAINED.items() if column in table)
        caption = " ".join(["Parameters are posterior means.", *explained])
        section.add(
            appendix(table, caption),
            Table(
                "item_parameters", "Item parameters, with intervals", model.table("items"), most=0
            ),
        )
        if "expected" in model.shares and not model.is_withheld(model.cells).any():
            title = "Each item's responses against opinion"
            source = model.folder / "item_curves"
            section.add(Figure("item_curves", title, source=source, is_folded=True))
    for stem in model.facts.get("tables", ["parameters"]):
        if stem not in _NOT_PARAMETERS:
            # dgirt's `share` is a group's size, which restates a census table or a survey.
            table = model.table(stem).drop(columns="share", errors="ignore")
            title = _TITLES.get(stem, heading(stem))
            most = 100 * (len(table) <= 100)
            section.add(Table(stem, title, table, is_folded=has_items, most=most))
