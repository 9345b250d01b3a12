"""A section for each opinion model."""

from collections.abc import Sequence

import pandas as pd

from surveytao.report.blocks import Heading, Notes, Section, Table, Text
from surveytao.report.model import Model
from surveytao.report.sections.convergence import add_convergence
from surveytao.report.sections.coverage import Coverage
from surveytao.report.sections.items import add_items
from surveytao.report.sections.scores import add_scores
from surveytao.report.sections.validation import add_validation
from surveytao.report.wording import joined, named, shortened

LEAST_OBSERVED = 1 / 3
_IN_FULL = 3  # models
_SCORE = "a score from 0 to 1, not a share of people"
_MEANINGS = {
    "dcpo": f"Solt's DCPO model gives {_SCORE}. At 0.5, half the public would {{anchor}}.",
    "ordinal": "The ordinal model's score is the share of the public that would {anchor}, if that "
    "question read the same in every country and all publics were equally divided. It draws on "
    "all the questions, so a country's own answers to that one can be higher or lower.",
    "claassen": f"Claassen's model 6 gives {_SCORE}.",
    "claassen5": f"Claassen's model 5 gives {_SCORE}.",
    "dgirt": "The dgirt model's score is the share of the {population} that would {anchor}.",
    "modgirt": "Multidimensional group-level IRT gives a standardised score on each dimension.",
    "indicator": "The indicator model gives the baseline's value, in the units of its data.",
}
_CAVEATS = {
    "dcpo": "DCPO counts a respondent once for each step of an item's scale, so its intervals can "
    "be too narrow. Compare scores only within one fit.",
    "ordinal": "A change that only one sample shows is mostly read as that sample's error. One "
    "that several samples agree on is read as real.",
    "dgirt": "Items are taken to mean the same in every unit and year, so a change of wording "
    "reads as a change of opinion.",
    "modgirt": "Dimensions are patterns among countries and years, and need not be those among "
    "individuals.",
}


def _above_the_anchor(model: Model) -> str:
    item, cut = model.anchor
    question = named(item)
    if model.reads_surveys and (wording := model.results.wordings.get(item)):
        question = f"\u201c{named(shortened(wording, 160))}\u201d ({question})"
    cuts = model.shares.loc[model.shares["item"] == item, "cut"]
    if cuts.empty or model.facts.get("dichotomise"):
        return f"give a response above {cut} to {question}"
    above = cuts.max() + 1 - cut
    top = f"one of the top {above}" if above > 1 else "the top one"
    return f"give {top} of the {cuts.max() + 1} answers to {question}"


def _meaning(model: Model) -> str:
    facts = model.facts
    population = "population" if facts.get("population") == "census" else "sampled population"
    text = _MEANINGS[model.settings.model].format(
        anchor=_above_the_anchor(model), population=population
    )
    if (treatment := facts.get("treatment", "drop")) != "drop":
        text += f" Non-responses count as the {treatment} response."
    if rule := facts.get("dichotomise"):
        text += f" Items are split in two by the rule {rule}."
    return text


def coverage_of(model: Model) -> Coverage:
    surveys = 0 if model.questions is None else model.questions["survey"].nunique()
    return Coverage(model.cells, surveys, model.facts["data"].get("items", 0))


def opinion_section(model: Model, earlier: Sequence[Model]) -> Section:
    section, coverage = (
        Section(f"opinion-{model.name}", "Estimates", model.name),
        coverage_of(model),
    )
    section.gloss, section.caveat = _meaning(model), _CAVEATS.get(model.settings.model, "")
    section.add(Text(section.gloss, "lead"), Text(section.caveat, "aside"))
    add_scores(section, model, is_brief=len(earlier) >= _IN_FULL)
    section.add(Heading("coverage", "Coverage"))
    if twin := next((other for other in earlier if other.cells.equals(model.cells)), None):
        section.add(Text(f"The data are those of {twin.name}."))
    else:
        coverage.add_to(section)
        text = (
            f"{coverage.share_observed:.0%} of the country-years between first and last "
            "observations have data."
        ) + " The rest are filled in by the model." * (coverage.share_observed < 1)
        section.check(coverage.share_observed >= LEAST_OBSERVED, "Coverage", text, "coverage")
    left_out = [
        f"{reason.capitalize()}: {joined(names, 60) if isinstance(names, list) else names}."
        # A model's own reasons name countries and items. Rows are only counted.
        if not reason.startswith("rows")
        else f"{reason.capitalize()}: {len(names) if isinstance(names, list) else names:,}."
        for reason, names in model.facts.get("left_out", {}).items()
        if names
    ]
    section.add(Notes("Left out of the fit", left_out))
    add_items(section, model)
    add_validation(section, model)
    add_convergence(section, model)
    return section


def comparison(models: Sequence[Model]) -> Section:
    first = models[0].estimates.drop_duplicates(["country", "year"])[["country", "year", "mean"]]
    rows = []
    for model in models:
        own = model.estimates.drop_duplicates(["country", "year"])
        both = own.merge(first, on=["country", "year"], suffixes=("", "_first"))
        facts = model.facts
        rows.append(
            {"name": model.name, "model": model.settings.model}
            | {name: facts.get(name) for name in ("anchor", "treatment", "dichotomise")}
            | {name: facts["data"].get(name) for name in ("countries", "items", "country_years")}
            | {"rhat": facts["max_rhat"], "mae": facts.get("in_sample", {}).get("mae")}
            | {"r": both["mean"].corr(both["mean_first"], min_periods=3)}
        )
    caption = (
        f"r is the correlation of posterior means with those of {models[0].name}, on the first "
        "dimension. MAE is in sample, and depends on how the items are split."
    )
    section = Section("models", "Models side by side")
    section.add(
        Table("models", "The models", pd.DataFrame(rows).dropna(axis=1, how="all"), caption)
    )
    return section
