"""From a design to a posterior. Everything that this module imports bears on the draws."""

import logging

import xarray as xr

from surveytao.mrp.design import Design

log = logging.getLogger(__name__)

MAX_DRAWS = 5_000


def sample_mrp(design: Design, cores: int) -> xr.DataTree:
    """The result may not have converged. PyMC is imported only now, after the data's checks."""
    from surveytao.mrp.model import Model
    from surveytao.posterior.convergence import sample_until_converged

    problem = design.problem
    log.info(
        "Fitting the %s outcome %s: %s respondents in %s cells, for %s cells of the census",
        problem.outcome.family,
        problem.outcome.name,
        *(
            f"{n:,.0f}"
            for n in (
                problem.outcome.rows["people"].sum(),
                design.survey.shape[0],
                len(problem.census),
            )
        ),
    )
    model = Model(design)
    sampling = problem.settings.sampling
    cap = {"max_draws": sampling.max_draws or max(MAX_DRAWS, sampling.draws)}
    return sample_until_converged(
        model.target, model.report, sampling.model_copy(update=cap), cores
    )
