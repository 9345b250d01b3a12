"""Which results may leave the machine. A file goes only if it is named here.

Nothing here has a row for each respondent. The `RESTATING` lists are of files that give their input
away, and so go only if that input may.
"""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from surveytao.countries.registry import Registry
from surveytao.digests import digest_file
from surveytao.errors import SurveytaoError
from surveytao.release import redacting
from surveytao.release.contents import Contents
from surveytao.release.manifest import LeftOut
from surveytao.release.portable import Portable, is_generated
from surveytao.release.references import files_in, model_files
from surveytao.report.nodes import AS_A_WHOLE, Nodes
from surveytao.report.privacy import FEWEST, sample_means
from surveytao.report.results import read_table
from surveytao.study import layout
from surveytao.study.mrp_plan import mrp_jobs
from surveytao.study.network_plan import written_files
from surveytao.study.plan import Plan
from surveytao.study.report_plan import report_files
from surveytao.study.sem_plan import sem_files, sem_job

log = logging.getLogger(__name__)

_FIT = "estimates items item_bias parameters draws diagnostics time_series latest_scores traces"
_FIT_RESTATING = "predictions questions item_fit predictive_check item_curves"
_MRP = "shares effects parameters draws posterior diagnostics"
_SEM = "fit models r_squared reliability icc diagram means pairs loadings factors parallel scree"
# Thresholds and intercepts are the margins in another form.
_SEM_RESTATING = """parameters summary residuals modification_indices instruments groups alignment
    alignment_items items curves information"""
_TEXT = (".csv", ".json", ".txt", ".html", ".graphml")
_ASK = "Ask the authors, or rerun the study with all of its inputs"
_WITHHELD = "It would give away the counts of a survey that withholds them"
_NONE = "The surveys sheet does not let them be passed on (redistribute: none)"
_TOO_FEW = f"It shows the answers of a group of fewer than {FEWEST} people"
_UNDECLARED = "It would give away a table that is not listed under archive.include"


class Results:
    """The shareable results of a study that is up to date, in the current folder."""

    def __init__(self, plan: Plan, portable: Portable) -> None:
        self.contents: Contents = {}
        self.left_out: list[LeftOut] = []
        self._plan, self._portable, self._held_figures = plan, portable, set[str]()
        self._withheld = {s.row.survey for s in plan.surveys if s.row.redistribute == "none"}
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

    def _add(self, paths: Iterable[Path], reason: str = "") -> None:
        """Take the files; or, given a reason, say that they are left out."""
        for path in paths:
            name = path.as_posix()
            if reason:
                self.left_out.append(LeftOut(path=name, reason=reason, remedy=_ASK))
                self._held_figures |= {digest_file(path)} if path.suffix == ".png" else set()
            elif path.is_symlink() or not path.is_file():
                raise SurveytaoError(f"{path} is missing, or is a link. Run the study again.")
            elif path.suffix in _TEXT:
                self._add_text(path, path.read_bytes().decode())
            elif self._portable.scrubber.finds_in(path):
                self._add([path], "It holds a secret, or a path of the machine that made it")
            else:
                self.contents[name] = path

    def _add_text(self, path: Path, text: str) -> None:
        self.contents[path.as_posix()] = self._portable.scrubber.text(text).encode()

    def _add_table(self, path: Path, table: pd.DataFrame) -> None:
        if path.suffix == ".csv":
            self._add_text(path, table.to_csv(index=False, lineterminator="\n"))
        else:
            self.contents[path.as_posix()] = table.to_parquet(index=False)

    def _open_rows(self, path: Path, column: str = "source") -> pd.DataFrame:
        """A table, less the withheld surveys' rows."""
        table = redacting.read_cells(path) if path.suffix == ".csv" else pd.read_parquet(path)
        return table[~table[column].isin(self._withheld)]

    def _restriction(self, files: Iterable[Path], reads_surveys: bool = False) -> str:
        """Why what is made from these must not restate them; empty if it may."""
        closed = [path for path in files if not self._portable.may_share(path)]
        if self._withheld and (reads_surveys or any(map(is_generated, closed))):
            return _WITHHELD
        is_tabulated = (path.is_relative_to(layout.HARMONISED) for path in closed)
        return "" if all(is_tabulated) else _UNDECLARED

    def _harmonised(self) -> None:
        for path in layout.COUNTS, layout.COUNTS.with_suffix(".csv"):
            self._add_table(path, self._open_rows(path))
        raw = [survey for survey in self._plan.surveys if survey.row.has_respondents]
        closed = [s.row.survey for s in raw if not self._portable.may_share(s.path)]
        audit = self._open_rows(path := layout.HARMONISED / "audit.csv")
        countries = self._plan.study.countries
        registry = Registry(countries.aliases, countries.units)
        self._add_table(path, redacting.without_quotations(audit, closed, registry.find))
        sources = redacting.read_cells(path := layout.HARMONISED / "sources.csv")
        sources.loc[sources["source"].isin(self._withheld), "rows"] = ""
        self._add_table(path, sources)
        reason = "Its messages quote the raw files. The report has what may be shown of them"
        self._add([layout.HARMONISED / "checks.csv"], reason * bool(closed or self._withheld))
        for survey in sorted(self._withheld):
            what = f"The counts and audit of {survey}"
            self.left_out.append(LeftOut(path=what, reason=_NONE, remedy=_ASK))
        if raw:
            self._add([layout.RESPONDENTS, layout.INGESTED], "It has a row for each respondent")

    def _fit(self, name: str) -> None:
        settings, folder = self._plan.study.opinion[name], layout.OPINION / name
        tables = json.loads((folder / "diagnostics.json").read_bytes())["tables"]
        data = set(files_in(settings)) - set(model_files(settings))
        reason = self._restriction(data, reads_surveys=not settings.data)
        self._add([*_named(folder, _FIT), *_named(folder / "export", "opinion")])
        self._add(_named(folder, _FIT_RESTATING) if "predictions" in tables else (), reason)
        if settings.crossvalidate:
            self._add([folder / "crossvalidation.json", folder / "crossvalidation_folds.csv"])
            self._add([folder / "crossvalidation.csv"], reason)
        # A model's own tables summarise its posterior. dgirt's also give each group's size.
        for stem in sorted(set(tables) - {*_FIT.split(), *_FIT_RESTATING.split()}):
            table = redacting.read_cells(path := folder / f"{stem}.csv")
            self._add_table(path, table.drop(columns="share" if reason else [], errors="ignore"))
        posterior = (folder / "posterior.nc").as_posix()
        if reason:
            clean = self._portable.scrubber.text
            self.contents[posterior] = redacting.draws_alone(Path(posterior), clean)
            what = f"The data, predictions and log-likelihood in {posterior}"
            self.left_out.append(LeftOut(path=what, reason=reason, remedy=_ASK))
        else:
            self._add([Path(posterior)])

    def _mrp(self, name: str) -> None:
        """An MRP's estimates are close to its survey's own shares, so nothing withheld has any."""
        folder, plan = layout.MRP / name, self._plan
        for job in mrp_jobs(plan.study, plan.surveys, name):
            read = set() if isinstance(job.data, Path) else set(job.data["survey"].unique())
            reason = _WITHHELD * bool(read & self._withheld) or self._borrowed(job.settings.data)
            self._add(_named(job.folder, _MRP), reason)
            path, *figures = _named(job.folder, "estimates")
            if reason:
                self._add([path, *figures], reason)
            else:
                self._add(figures, _TOO_FEW * self._add_means(path, redacting.read_cells(path)))
        if plan.study.mrp[name].adjusts:
            self._add_means(path := folder / "estimates.csv", self._open_rows(path, "survey"))
            self._add_table(path := folder / "counts.csv", self._open_rows(path))
            # Unrounded, as the opinion models read them.
            exact = plan.mrp_fits(name)[1] / layout.COUNTS.name
            self._add_table(folder / exact.name, self._open_rows(exact))

    def _add_means(self, path: Path, table: pd.DataFrame) -> bool:
        """An MRP's estimates. Returns whether any group is too small to keep its own mean."""
        is_small = pd.to_numeric(table["n"]).between(0, FEWEST, inclusive="neither")
        table.loc[is_small, sample_means(table)] = ""
        self._add_table(path, table)
        return bool(is_small.any())

    def _borrowed(self, data: Path | None) -> str:
        """An entry's own `data` may be a withheld survey's file, or the study's respondents."""
        files = {s.path.resolve() for s in self._plan.surveys if s.row.survey in self._withheld}
        files |= {layout.RESPONDENTS.resolve()} if files else set()
        files |= {(layout.INGESTED / f"{name}.parquet").resolve() for name in self._withheld}
        return _WITHHELD * bool(data and data.resolve() in files)

    def _sem(self, name: str) -> None:
        job = sem_job(self._plan.study, self._plan.surveys, name)
        read = {survey.row.survey for survey in job.surveys}
        reason = _WITHHELD * bool(read & self._withheld) or self._borrowed(job.settings.data)
        files = [path for path in sem_files(name) if path.parent == layout.SEM / name]
        self._add(path for path in files if path.stem in _SEM.split())
        self._add((path for path in files if path.stem in _SEM_RESTATING.split()), reason)
        known = {*_SEM.split(), *_SEM_RESTATING.split(), "files"}
        self._add((path for path in files if path.stem not in known), "It is not known to be safe")

    def _network(self, name: str) -> None:
        """Tables of nodes and ties restate the user's own, whose nodes may be people."""
        settings = self._plan.study.network[name]
        is_of_items = getattr(settings, "ties", None) == "items"
        answers = [getattr(settings, key) for key in ("counts", "respondents") if is_of_items]
        reason = self._restriction(path for path in files_in(settings) if path not in answers)
        nodes = Nodes(self._plan.study, settings, layout.NETWORK / name) if reason else None
        # The report lists the ties of countries, which are not private.
        self._report_restates |= bool(nodes and not nodes.are_private)
        for path in written_files(name):
            if path.suffix in (".png", ".pdf"):
                self._add([path], reason * bool(nodes and nodes.are_drawn))
                continue
            is_whole = path.suffix == ".csv" and path.stem in AS_A_WHOLE.split()
            # A model may have a term for each node, whose statistic is its degree.
            is_whole = is_whole and not (nodes and nodes.are_in(read_table(path)))
            self._add([path], "" if is_whole else reason)

    def _use(self, entry: str) -> None:
        settings, folder = self._plan.study.uses[entry], layout.RESULTS / entry
        # A correlation's figure has a point for each value of its indicators.
        reason = self._restriction(files_in(settings)) * entry.startswith("correlation/")
        for path in _named(folder, " ".join([*settings.results, "ranks", "summary"])):
            self._add([path], reason * (path.suffix not in _TEXT))

    def _report(self) -> None:
        """It withholds counts by itself. Should it show a result that is left out, so is it."""
        files = report_files()
        figures = (digest_file(path) for path in files if path.suffix == ".png")
        if self._report_restates or not self._held_figures.isdisjoint(figures):
            self._add([layout.REPORT, layout.REPORT_FILES], "It shows results that are left out")
            log.warning(
                "The report is left out, because it shows data that may not be passed on. If a "
                "table of your own may be, list it under archive.include in the config."
            )
        else:
            self._add(files)


def _named(folder: Path, stems: str) -> list[Path]:
    suffixes = "csv", "json", "parquet", "nc", "png", "pdf", "rda", "dta"
    paths = (folder / f"{stem}.{suffix}" for stem in stems.split() for suffix in suffixes)
    return [path for path in paths if path.exists()]
