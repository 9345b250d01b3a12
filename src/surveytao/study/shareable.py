"""Which results may leave the machine. A file goes only if it is named here.

Nothing here has a row for each respondent. The `RESTATING` lists are of files that give their input
away, and so go only if that input may.
"""

import json
import logging
from pathlib import Path

import pandas as pd

from surveytao.countries.registry import Registry
from surveytao.release import redacting
from surveytao.release.portable import Portable
from surveytao.release.references import files_in, model_files
from surveytao.release.selection import TEXT, Selection
from surveytao.report.nodes import AS_A_WHOLE, Nodes
from surveytao.report.privacy import FEWEST, sample_means
from surveytao.report.results import read_table
from surveytao.study import layout
from surveytao.study.jobs.mrp import FitMrp
from surveytao.study.mrp_plan import mrp_jobs
from surveytao.study.plan import Plan
from surveytao.study.restrictions import Restrictions
from surveytao.study.sem_plan import sem_job

log = logging.getLogger(__name__)

_FIT = "estimates items item_bias parameters draws diagnostics time_series latest_scores traces"
_FIT_RESTATING = "predictions questions item_fit predictive_check item_curves"
_MRP = "shares effects parameters draws posterior diagnostics"
_SEM = "fit models r_squared reliability icc diagram means pairs loadings factors parallel scree"
# Thresholds and intercepts are the margins in another form.
_SEM_RESTATING = """parameters summary residuals modification_indices instruments groups alignment
    alignment_items items curves information"""
_NONE = "The surveys sheet does not let them be passed on (redistribute: none)"
_TOO_FEW = f"It shows the answers of a group of fewer than {FEWEST} people"


class Results(Selection):
    """The shareable results of a study that is up to date, in the current folder."""

    def __init__(self, plan: Plan, portable: Portable) -> None:
        super().__init__(portable.scrubber)
        self._plan, self._portable, self._limits = plan, portable, Restrictions(portable)
        self._report_restates = False
        if plan.surveys:
            self._harmonised()
        for name in plan.study.opinion:
            self._fit(name)
        for name in plan.study.mrp:
            self._mrp(name)
        for name in plan.study.measurements:
            self._sem(name)
        for name in plan.study.network:
            self._network(name)
        for entry in plan.study.uses:
            self._use(entry)
        self._report()

    def _harmonised(self) -> None:
        for path in layout.COUNTS, layout.COUNTS.with_suffix(".csv"):
            self.add_table(path, self._limits.open_rows(path))
        raw = [survey for survey in self._plan.surveys if survey.row.has_respondents]
        closed = [s.row.survey for s in raw if not self._portable.may_share(s.path)]
        audit = self._limits.open_rows(path := layout.HARMONISED / "audit.csv")
        countries = self._plan.study.countries
        registry = Registry(countries.aliases, countries.units)
        self.add_table(path, redacting.without_quotations(audit, closed, registry.find))
        sources = redacting.read_cells(path := layout.HARMONISED / "sources.csv")
        sources.loc[sources["source"].isin(self._limits.withheld), "rows"] = ""
        self.add_table(path, sources)
        reason = "Its messages quote the raw files. The report has what may be shown of them"
        self.add([layout.HARMONISED / "checks.csv"], reason * bool(closed or self._limits.withheld))
        for survey in sorted(self._limits.withheld):
            self.leave_out(f"The counts and audit of {survey}", _NONE)
        if raw:
            self.add([layout.RESPONDENTS, layout.INGESTED], "It has a row for each respondent")

    def _fit(self, name: str) -> None:
        settings, folder = self._plan.study.opinion[name], layout.OPINION / name
        tables = json.loads((folder / "diagnostics.json").read_bytes())["tables"]
        data = set(files_in(settings)) - set(model_files(settings))
        reason = self._limits.on_tables(data, reads_surveys=not settings.data)
        self.add([*_named(folder, _FIT), *_named(folder / "export", "opinion")])
        self.add(_named(folder, _FIT_RESTATING) if "predictions" in tables else (), reason)
        if settings.crossvalidate:
            self.add([folder / "crossvalidation.json", folder / "crossvalidation_folds.csv"])
            self.add([folder / "crossvalidation.csv"], reason)
        # A model's own tables summarise its posterior. dgirt's also give each group's size.
        for stem in sorted(set(tables) - {*_FIT.split(), *_FIT_RESTATING.split()}):
            table = redacting.read_cells(path := folder / f"{stem}.csv")
            self.add_table(path, table.drop(columns="share" if reason else [], errors="ignore"))
        posterior = (folder / "posterior.nc").as_posix()
        if reason:
            clean = self._portable.scrubber.text
            self.contents[posterior] = redacting.draws_alone(Path(posterior), clean)
            self.leave_out(f"The data, predictions and log-likelihood in {posterior}", reason)
        else:
            self.add([Path(posterior)])

    def _mrp(self, name: str) -> None:
        """An MRP's estimates are close to its survey's own shares, so nothing withheld has any."""
        folder, plan = layout.MRP / name, self._plan
        for job in mrp_jobs(plan.study, plan.surveys, name):
            read = set() if isinstance(job.data, Path) else set(job.data["survey"].unique())
            reason = self._limits.on_respondents(read, job.settings.data)
            self.add(_named(job.folder, _MRP), reason)
            path, *figures = _named(job.folder, "estimates")
            if reason:
                self.add([path, *figures], reason)
            else:
                self.add(figures, _TOO_FEW * self._add_means(path, redacting.read_cells(path)))
        if plan.study.mrp[name].adjusts:
            self._add_means(
                path := folder / "estimates.csv", self._limits.open_rows(path, "survey")
            )
            self.add_table(path := folder / "counts.csv", self._limits.open_rows(path))
            # Unrounded, as the opinion models read them.
            exact = plan.job(FitMrp, name).folder / layout.COUNTS.name
            self.add_table(folder / exact.name, self._limits.open_rows(exact))

    def _add_means(self, path: Path, table: pd.DataFrame) -> bool:
        """An MRP's estimates. Returns whether any group is too small to keep its own mean."""
        is_small = pd.to_numeric(table["n"]).between(0, FEWEST, inclusive="neither")
        table.loc[is_small, sample_means(table)] = ""
        self.add_table(path, table)
        return bool(is_small.any())

    def _sem(self, name: str) -> None:
        job = sem_job(self._plan.study, self._plan.surveys, name)
        read = {survey.row.survey for survey in job.surveys}
        reason = self._limits.on_respondents(read, job.settings.data)
        files = self._plan.jobs[f"publish_sem/{name}"].results()
        self.add(path for path in files if path.stem in _SEM.split())
        self.add((path for path in files if path.stem in _SEM_RESTATING.split()), reason)
        known = {*_SEM.split(), *_SEM_RESTATING.split(), "files"}
        self.add((path for path in files if path.stem not in known), "It is not known to be safe")

    def _network(self, name: str) -> None:
        """Tables of nodes and ties restate the user's own, whose nodes may be people."""
        settings = self._plan.study.network[name]
        is_of_items = getattr(settings, "ties", None) == "items"
        answers = [getattr(settings, key) for key in ("counts", "respondents") if is_of_items]
        reason = self._limits.on_tables(path for path in files_in(settings) if path not in answers)
        nodes = Nodes(self._plan.study, settings, layout.NETWORK / name) if reason else None
        # The report lists the ties of countries, which are not private.
        self._report_restates |= bool(nodes and not nodes.are_private)
        for path in self._plan.jobs[f"analyse_network/{name}"].results():
            if path.suffix in (".png", ".pdf"):
                self.add([path], reason * bool(nodes and nodes.are_drawn))
                continue
            is_whole = path.suffix == ".csv" and path.stem in AS_A_WHOLE.split()
            # A model may have a term for each node, whose statistic is its degree.
            is_whole = is_whole and not (nodes and nodes.are_in(read_table(path)))
            self.add([path], "" if is_whole else reason)

    def _use(self, entry: str) -> None:
        settings, folder = self._plan.study.uses[entry], layout.RESULTS / entry
        # A correlation's figure has a point for each value of its indicators.
        reason = self._limits.on_tables(files_in(settings)) * entry.startswith("correlation/")
        for path in _named(folder, " ".join([*settings.results, "ranks", "summary"])):
            self.add([path], reason * (path.suffix not in TEXT))

    def _report(self) -> None:
        """It withholds counts by itself. Should it show a result that is left out, so is it."""
        files = self._plan.jobs["report"].results()
        if self._report_restates or any(map(self.holds_back, files)):
            self.add([layout.REPORT, layout.REPORT_FILES], "It shows results that are left out")
            log.warning(
                "The report is left out, because it shows data that may not be passed on. If a "
                "table of your own may be, list it under archive.include in the config."
            )
        else:
            self.add(files)


def _named(folder: Path, stems: str) -> list[Path]:
    suffixes = "csv", "json", "parquet", "nc", "png", "pdf", "rda", "dta"
    paths = (folder / f"{stem}.{suffix}" for stem in stems.split() for suffix in suffixes)
    return [path for path in paths if path.exists()]
