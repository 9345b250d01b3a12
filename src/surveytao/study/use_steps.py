"""The workflow's job for a regression, correlation or sensitivity analysis."""

from surveytao.config.study import load_study
from surveytao.study.layout import OPINION, RESULTS


def analyse(entry: str) -> None:
    from surveytao.opinion.uses import api

    study = load_study()
    settings = study.uses[entry]
    folders = [OPINION / name for name in settings.choose_fits(list(study.opinion))]
    aliases = study.countries.aliases | settings.aliases
    update = {"aliases": aliases, "units": (*study.countries.units, *settings.units)}
    result = api.analyse(folders, settings.model_copy(update=update))
    result.write(RESULTS / entry, study.simulate)
    if "coefficients" not in result.tables:  # the entry may once have had a formula
        for stale in (RESULTS / entry).glob("coefficients.*"):
            stale.unlink()
