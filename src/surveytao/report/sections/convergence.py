"""Whether the chains of an opinion model or an MRP can be relied on."""

import math
from collections.abc import Sequence
from typing import Any

from surveytao.config.sampling import Gate
from surveytao.report.blocks import Facts, Figure, Heading, Section, Table, Text
from surveytao.report.model import Model
from surveytao.report.wording import counted, joined

_USUAL, _WORST = Gate(), 20
_COLUMNS = ["parameter", "mean", "sd", "rhat", "ess_bulk", "ess_tail", "gelman_rubin", "geweke_z"]


def check_convergence(section: Section, fits: Sequence[dict[str, Any]], stem: str = "") -> Facts:
    """Judged by the usual gate, since a study may have loosened its own."""
    rhat = max(fit["max_rhat"] for fit in fits)
    bulk, tail = (math.floor(min(f[f"min_ess_{kind}"] for f in fits)) for kind in ("bulk", "tail"))
    divergences = sum(fit["divergences"] or 0 for fit in fits)
    draws = sum(fit["chains"] * fit["draws"] for fit in fits)
    is_sound = (
        rhat <= _USUAL.max_rhat
        and min(bulk, tail) >= _USUAL.min_ess
        and divergences <= _USUAL.max_divergent_share * draws
    )
    text = (
        f"R-hat is at most {rhat:.3f}, effective sample sizes are at least {min(bulk, tail):,}, "
        f"and {f'{divergences:,}' if divergences else 'none'} of {draws:,} draws diverged."
    )
    loosened = (
        f"This passed only a loosened gate: the usual limits are {_USUAL.max_rhat:g}, "
        f"{_USUAL.min_ess:g} and {_USUAL.max_divergent_share:.1%}."
    )
    text = f"The chains agree. {text}" if is_sound else f"{text} {loosened}"
    title = "Convergence" + " of MRP" * (section.kind == "MRP")
    section.check(is_sound, title, text, stem)
    return Facts(
        {
            "largest R-hat": f"{rhat:.3f}",
            "least bulk ESS": f"{bulk:,}",
            "least tail ESS": f"{tail:,}",
            "divergences": f"{divergences:,}",
            "draws": f"{draws:,}",
        }
    )


def add_convergence(section: Section, model: Model) -> None:
    facts, table = model.facts, model.table("diagnostics")
    figures = check_convergence(section, [facts], "convergence")
    geweke, heidel = facts["geweke"], facts["heidelberger_welch"]
    text = (
        f"{facts['chains']} chains of {facts['draws']:,} draws were run from seed "
        f"{facts['sampling']['seed']}, and all {facts['quantities']:,} reported quantities were "
        f"checked. {section.checks[-1].text}"
    )
    classic = (
        f"Each quantity is also tested in each chain. Of {geweke['tests']:,} Geweke tests, "
        f"{geweke['significant']:,} are significant at 5%, where chance gives "
        f"{geweke['expected_by_chance']:,.0f}, and Holm's correction leaves "
        f"{geweke['failed_after_holm']:,}. Heidelberger and Welch's test finds "
        f"{heidel['not_stationary']:,} of {heidel['tests']:,} not stationary."
    )
    if unsettled := facts.get("unsettled"):
        text += (
            f" That leaves aside {joined(unsettled, 8)}, which the data do not pin down, and which "
            "have no figures."
        )
    if restarts := facts.get("restarts"):
        text += f" The sampler made {counted(len(restarts), 'restart')}."
    section.add(
        Heading("convergence", "Convergence"),
        figures,
        Text(text),
        Text(classic, "aside"),
        Figure("traces", "Traces of the worst quantities", "", None, model.folder / "traces", True),
        Table(
            "diagnostics",
            "The quantities with the highest R-hat",
            table.filter(_COLUMNS).head(_WORST),
            is_folded=True,
        ),
    )
