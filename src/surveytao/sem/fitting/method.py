"""Turn the user's settings into one way of estimating, or say why they do not go together."""

from dataclasses import dataclass
from typing import Literal

from surveytao.config.sem import Sem
from surveytao.errors import InputError
from surveytao.sem.model.syntax import Syntax


@dataclass(frozen=True)
class Method:
    name: str
    discrepancy: Literal["ML", "GLS", "ULS", "WLS", "DWLS", "2SLS"]
    errors: Literal["standard", "scores", "gamma", "normal gamma"]  # what a sandwich is made of
    test: Literal["standard", "yuan.bentler", "satorra.bentler", "scaled.shifted", "browne"]
    missing: str
    levels: int
    is_observed: bool  # the information behind the errors
    is_wishart: bool  # N - 1 takes the place of N
    has_means: bool

    @property
    def is_scaled(self) -> bool:
        return self.test not in ("standard", "browne")

    @property
    def is_stratified(self) -> bool:
        return self.missing == "fiml" or self.levels == 2


_WAYS: dict[str, tuple] = {
    "ML": ("ML", "standard", "standard"),
    "MLM": ("ML", "gamma", "satorra.bentler"),
    "MLR": ("ML", "scores", "yuan.bentler"),
    "GLS": ("GLS", "standard", "standard"),
    "ULS": ("ULS", "normal gamma", "browne"),
    "WLS": ("WLS", "standard", "standard"),
    "WLSMV": ("DWLS", "gamma", "scaled.shifted"),
    "ULSMV": ("ULS", "gamma", "scaled.shifted"),
    "2SLS": ("2SLS", "standard", "browne"),
}


def choose_method(settings: Sem, syntax: Syntax, is_ordinal: bool, has_rows: bool) -> Method:
    name, missing = settings.estimator or ("WLSMV" if is_ordinal else "ML"), settings.missing
    if name == "FIML":
        name, missing = "ML", "fiml"
    levels = 1 + max(term.level for term in syntax.terms)
    has_design = bool(settings.weight or (settings.cluster and levels == 1))
    if name == "ML" and has_design:
        name = "MLR"
    if name == "ULS" and (is_ordinal or has_design):
        name = "ULSMV"
    is_likelihood = name in ("ML", "MLR")
    refusals = {
        f"{name} is for continuous items. Use WLSMV, or leave out `ordered`.": is_ordinal
        and name not in ("WLSMV", "ULSMV", "WLS"),
        "FIML goes with ML or MLR. For ordinal items, set missing to pairwise.": missing == "fiml"
        and not is_likelihood,
        "Pairwise deletion is for ordinal items. Set missing to fiml.": missing == "pairwise"
        and not is_ordinal,
        f"{name} takes neither weights nor clusters. Use MLR.": has_design
        and name in ("GLS", "2SLS"),
        "A model with levels needs the column of clusters.": levels == 2 and not settings.cluster,
        "Two-level models take ML or MLR, complete rows and no weights.": levels == 2
        and (not is_likelihood or missing != "listwise" or settings.weight),
        "A two-level model needs terms under both `level: 1` and `level: 2`.": all(
            term.level for term in syntax.terms
        ),
        f"{name} needs the respondents' rows. A covariance matrix takes ML, GLS, ULS or 2SLS.": (
            not has_rows and name not in ("ML", "GLS", "ULS", "2SLS")
        ),
        "Groups, weights, clusters, ordinal items and FIML need the respondents' rows.": (
            not has_rows and (settings.group or settings.cluster or missing != "listwise")
        ),
        "The bootstrap needs the respondents' rows.": settings.bootstrap and not has_rows,
        "The Bollen-Stine test needs complete rows of continuous items, on one level.": (
            settings.bollen_stine
            and (not has_rows or is_ordinal or missing != "listwise" or levels > 1)
        ),
        "The Wishart likelihood is for plain ML on complete rows.": (
            settings.likelihood == "wishart"
            and (name != "ML" or missing != "listwise" or levels > 1)
        ),
        "The choice of information is for ML and MLR.": settings.information == "observed"
        and not is_likelihood,
        "2SLS fits one group at a time.": name == "2SLS" and settings.group,
        "2SLS takes no composites. Use ML.": name == "2SLS"
        and any(term.op == "<~" for term in syntax.terms),
    }
    for message, applies in refusals.items():
        if applies:
            raise InputError(message)
    discrepancy, errors, test = _WAYS[name]
    prefers_observed = name == "MLR" or missing == "fiml" or levels == 2
    has_means = any(term.op == "~1" for term in syntax.terms) or any(
        [settings.meanstructure, settings.growth, settings.group, settings.cluster, is_ordinal]
    )
    return Method(
        name,
        discrepancy,
        errors,
        test,
        missing,
        levels,
        settings.information == "observed" if settings.information else prefers_observed,
        discrepancy != "ML" or settings.likelihood == "wishart",
        has_means or missing == "fiml",
    )
