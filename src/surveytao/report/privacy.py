"""Keep single answers, this machine's paths and credentials out of the report."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from surveytao.scrubbing import Scrubber

FEWEST = 5  # the mean of fewer respondents is close to being their answers


def sample_means(estimates: pd.DataFrame) -> list[str]:
    """The columns of an MRP's estimates that are its respondents' own, and not the model's."""
    after_groups = list(estimates)[list(estimates).index("mean") :]
    return [name for name in after_groups if name.startswith(("raw_", "weighted_"))]


def scrubber_for(known: Iterable[Path]) -> Scrubber:
    """A path with spaces in it is found whole only if it is `known`."""
    names = {str(path): path.name for path in known if path.is_absolute() and len(path.parts) > 2}
    return Scrubber(names, is_prose=True)


def scrubbed(table: pd.DataFrame, scrubber: Scrubber) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name in table.select_dtypes(["str", "object"]):
        found = {t: scrubber.text(t) for t in table[name].unique() if isinstance(t, str)}
        if changed := {text: new for text, new in found.items() if new != text}:
            table[name] = table[name].replace(changed)
    return table
