"""Harmonise one file of respondents, finding as many of its faults as one pass can."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from surveytao.config.cells import Condition
from surveytao.config.rows import DemographicRow, Layout, Question
from surveytao.countries.registry import Registry
from surveytao.errors import InputError
from surveytao.harmonise.checks import answers, design
from surveytao.harmonise.checks.coverage import check_coverage
from surveytao.harmonise.checks.scales import check_scale, scale_of
from surveytao.harmonise.demographics import harmonise_demographic
from surveytao.harmonise.findings import Finding, has_errors, noting
from surveytao.harmonise.parts import Part
from surveytao.harmonise.respondents import respondents_table
from surveytao.harmonise.responses import Responses, find_responses
from surveytao.harmonise.samples import Samples, find_samples
from surveytao.harmonise.selection import names_in, variables_in
from surveytao.harmonise.tabulation import account, count
from surveytao.harmonise.weights import check_overrides, find_weights, weight_variables
from surveytao.tables.survey_files import SurveyData, Variable, read_survey
from surveytao.tables.text_table import column_key


class RawSurvey:
    """Reads the file once, for just the variables that the sheets and the checks need."""

    def __init__(
        self,
        path: Path,
        layout: Layout,
        questions: Sequence[Question],
        demographics: Sequence[DemographicRow] = (),
    ) -> None:
        self.layout, self.questions, self.demographics = layout, questions, demographics
        self.fieldwork = layout.fieldwork_column
        self.dictionary: Sequence[Variable] = ()
        conditions = [
            *layout.exclude,
            *(override.condition for override in layout.weight_overrides),
            *(condition for question in questions for condition in question.when),
        ]
        names = [
            *filter(None, [layout.country_column, layout.year_column, self.fieldwork]),
            *weight_variables(layout),
            *variables_in(conditions),
            *(question.variable for question in questions),
            *(row.variable for row in demographics),
        ]
        self.data: SurveyData = read_survey(path, names, layout.read_options, self._see_dictionary)
        self._refuse_hidden_variables(conditions)

    def _see_dictionary(self, dictionary: Sequence[Variable]) -> list[str]:
        self.dictionary = dictionary
        self.fieldwork = self.fieldwork or design.likely_fieldwork(
            dictionary, bool(self.layout.years)
        )
        return [self.fieldwork] if self.fieldwork else []

    def harmonise(
        self, survey: str, registry: Registry, keep_subnational: bool
    ) -> tuple[Part, pa.Table | None]:
        """The counts with all that was found, and the respondents if nothing is wrong."""
        part, layout = Part(rows=len(self.data.table)), self.layout
        found = part.findings
        samples = find_samples(self.data, layout, registry, keep_subnational)
        weights = None
        with noting(found, "weights"):
            found += check_overrides(layout, samples)
            weights = find_weights(layout, samples)
        items = self._responses(samples, found)
        demographics = {}
        for row in self.demographics:
            with noting(found, "demographics"):
                demographics[row.demographic] = harmonise_demographic(samples, row)
                if row.levels:
                    part.levels[row.demographic] = (
                        demographics[row.demographic].drop_null().unique().to_pylist()
                    )

        found += check_coverage(samples, layout)
        if self.fieldwork and column_key(self.fieldwork) in self.data.variables:
            found += design.check_fieldwork(samples, self.fieldwork, layout)
        found += answers.check_correlations(samples, items)
        for responses in items:
            part.audit += account(survey, samples, responses)
            for ballot in responses.ballots:
                part.scales.append(scale_of(survey, ballot))
                found += check_scale(ballot)
        found += answers.check_silence(part.audit)
        if weights is None or has_errors(found):
            return part, None

        found += design.check_weights(samples, weights, layout, self.dictionary)
        for responses in items:
            part.counts += count(survey, samples, weights, responses)
        return part, respondents_table(samples, weights, demographics, items)

    def _responses(self, samples: Samples, found: list[Finding]) -> list[Responses]:
        ballots: dict[str, list[Question]] = {}
        for question in self.questions:
            ballots.setdefault(question.item, []).append(question)
        items = []
        for item, questions in ballots.items():
            with noting(found, "codes", item):
                items.append(find_responses(samples, questions))
        return items

    def _refuse_hidden_variables(self, conditions: Sequence[Condition]) -> None:
        """Beside a constant country or year, a condition on one probably means the file's own."""
        constants = {
            "country": self.layout.country,
            "year": not self.layout.years and self.layout.year,
        }
        for name in names_in(conditions) & {name for name in constants if constants[name]}:
            if any(column_key(variable.name) == name for variable in self.dictionary):
                raise InputError(
                    f"{self.data.table.attrs['source']}: in a condition, `{name}` is the sheet's "
                    f"{constants[name]}. Write `[{name}]` for the file's own variable."
                )
