"""How well a model reproduces its data, and data that it has not seen."""

from typing import Any

import pandas as pd

from surveytao.report.blocks import Check, Figure, Heading, Section, Table, Text
from surveytao.report.charts import Chart
from surveytao.report.model import Model
from surveytao.report.results import read_json
from surveytao.report.sections.panels import internal_validation
from surveytao.report.wording import fixed, joined, named, span

LEAST_R, LEAST_COVERAGE = 0.5, 0.7
_WORST = 20


def add_validation(section: Section, model: Model) -> None:
    section.add(Heading("validation", "Validation"))
    start = len(section.blocks)
    if len(model.shares):
        _add_internal(section, model)
    if "departures" in model.facts.get("tables", []):
        _add_departures(section, model)
    if "in_sample" in model.facts:
        _add_predictions(section, model)
    elif model.settings.crossvalidate:
        _add_held_out_values(section, model)
    if len(section.blocks) == start:
        text = "This fit has no shares of responses to set beside its estimates."
        section.add(Text(text, "aside"))
        section.checks.append(Check("untested", "Fit to the data", text, "validation"))


def _add_internal(section: Section, model: Model) -> None:
    panels, correlations, points = internal_validation(model)
    if model.is_withheld(model.cells).any():
        text = "Shares that are withheld, or rest on fewer than five people, are left out here."
        section.add(Text(text, "aside"))
    if not panels:
        return
    first = correlations.iloc[0]
    # A dimension's sign is arbitrary.
    r = abs(first["r"]) if model.settings.model == "modgirt" else first["r"]
    text = f"Scores correlate {fixed(r)} with responses to the {first['scope']}."
    text += " That is weak: the items may not measure one thing." * bool(r < LEAST_R)
    section.check(r >= LEAST_R, "Internal validation", text, "validation")
    caption = (
        "The items were in the fit, so this shows consistency and not prediction. Correlations are "
        "taken draw by draw, with sampling error added to the shares. Intervals are 80%."
    )
    section.add(
        Figure("internal_validation", "Scores beside the responses", caption, Chart(panels)),
        Table("internal_validation", "Correlations", correlations, most=0),
        Table("internal_validation_points", "Points of the panels", points, most=0),
    )


def _add_departures(section: Section, model: Model) -> None:
    runs = model.table("departures")
    if runs.empty:
        text = "Nowhere do several surveys in a row lie well to one side of the estimates."
        section.check(True, "Runs of residuals", text, "validation")
        return
    places = [f"{named(r.country)} {span(r.first_year, r.last_year)}" for r in runs.itertuples()]
    text = f"Several surveys in a row lie to one side of the estimates in {joined(places, 5)}."
    section.check(False, "Runs of residuals", text, "validation")
    withheld = model.cells["country"][model.is_withheld(model.cells)]
    section.add(
        Table(
            "departures",
            "Where the estimates leave their surveys",
            runs[~runs["country"].isin(withheld)],
            "Either opinion changed there and the model has missed it, or those surveys share a "
            "fault. Both figures are means over the run, on the score's scale.",
        )
    )


def _points(share: float) -> str:
    return f"{100 * share:.1f} percentage points"


def _covered(share: float) -> str:
    return f"{share:.0%} of the shares" + ", which is too few" * (share < LEAST_COVERAGE)


def _add_held_out_values(section: Section, model: Model) -> None:
    held = read_json(model.folder / "crossvalidation.json")
    text = (
        f"The model misses the baseline in held-out {held['hold_out'].replace('_', '-')} by "
        f"{held['mae']:.3g} on average, where country means miss by {held['baseline_mae']:.3g}. "
        f"Its 80% intervals hold {held['coverage80']:.0%} of the values."
    )
    section.check(_is_sound(held), "Held-out prediction", text, "validation")


def _is_sound(held: dict[str, Any]) -> bool:
    return bool(held["mae"] < held["baseline_mae"] and held["coverage80"] >= LEAST_COVERAGE)


def _add_predictions(section: Section, model: Model) -> None:
    inside, shares = model.facts["in_sample"], model.shares
    means = shares.groupby("country")["share"].transform("mean")
    baseline = (shares["share"] - means).abs().mean()
    gain = 1 - inside["mae"] / baseline if baseline else None
    scores: list[dict[str, Any]] = [
        {"data": "In sample", **inside, "baseline_mae": baseline, "gain": gain}
    ]
    said = [
        f"The model misses the response shares that it was fitted to by {_points(inside['mae'])} "
        f"on average. Its 80% intervals hold {_covered(inside['coverage80'])}."
    ]
    section.check(inside["coverage80"] >= LEAST_COVERAGE, "Fit to the data", said[0], "validation")
    if model.settings.crossvalidate:
        held = read_json(model.folder / "crossvalidation.json")
        units = held["hold_out"].replace("_", "-")
        scores.append({**held, "data": f"Held-out {units}, {held['folds']} folds"})
        said.append(
            f"The model misses held-out {units} by {_points(held['mae'])}, where country "
            f"means miss by {_points(held['baseline_mae'])}. Its 80% intervals hold "
            f"{_covered(held['coverage80'])}."
        )
        section.check(_is_sound(held), "Held-out prediction", said[1], "validation")
    else:
        text = "The model was not tried on unseen data (crossvalidate in the config)."
        section.checks.append(Check("untested", "Held-out prediction", text, "validation"))

    table = pd.DataFrame(scores)[["data", "mae", "baseline_mae", "gain", "coverage80"]]
    shown = pd.DataFrame(
        {
            "Data": table["data"],
            "Mean absolute error": table["mae"].map(_points),
            "Error of country means": table["baseline_mae"].map(_points),
            "Error saved": table["gain"].map("{:.0%}".format, na_action="ignore"),
            "Shares in 80% intervals": table["coverage80"].map("{:.0%}".format),
        }
    )
    loo = ""
    if inside.get("elpd_loo_se") is not None:
        loo = (
            f" For comparing models, the leave-one-out ELPD is {fixed(inside['elpd_loo'], 0)} (SE "
            f"{fixed(inside['elpd_loo_se'], 0)}); by Pareto's k, that estimate is unreliable for "
            f"{inside['high_pareto_k']:.0%} of questions."
        )
    caption = (
        "The model's errors, beside those of guessing each country's mean share. In sample, errors "
        f"are smaller than they would be on new data.{loo}"
    )
    questions, is_open = model.table("questions"), not model.is_withheld(model.cells).any()
    section.add(
        Table("prediction", "Errors of prediction", table, caption, shown),
        Figure(
            "predictive_check",
            "Observed against expected shares",
            source=model.folder / "predictive_check",
            is_folded=True,
        )
        if is_open
        else None,
        Table("item_fit", "Fit by item", model.table("item_fit"), is_folded=True),
        Table(
            "worst_questions",
            "The worst predicted questions",
            questions[~model.is_withheld(questions)].head(_WORST),
            "A miscoded sample shows up here. Misfit is the error over that of the model's own "
            "replicates, and p is how often a replicate's is the larger.",
            is_folded=True,
        ),
    )
