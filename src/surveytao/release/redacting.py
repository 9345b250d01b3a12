"""Copies of results without the parts that may not be passed on."""

import re
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

_CODE = re.compile(r"(code (?:-?\d{1,5}(?:\.\d{1,2})?|\.[a-z]|empty))(?: \(.*\))?( x \d+)")
_OWN_WORDS = re.compile(r"excluded as .* x \d+|overlaps [\w.-]+")


def read_cells(path: Path) -> pd.DataFrame:
    """As text, so that writing it back changes no number."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def without_quotations(
    audit: pd.DataFrame, sources: Collection[str], is_country: Callable[[str], object]
) -> pd.DataFrame:
    """The audit quotes each non-response met, which in a column of text is what someone wrote.

    It also quotes the country of those who are excluded, which need not be one.
    """

    def redacted(cell: str) -> str:
        kept = [
            code[1] + code[2]
            if (code := _CODE.fullmatch(entry))
            else entry
            if _OWN_WORDS.fullmatch(entry)
            else "text"
            for entry in filter(None, cell.split("; "))
        ]
        return "; ".join(dict.fromkeys(kept))

    audit, is_closed = audit.copy(), audit["source"].isin(sources)
    for column in "note", "taken_by_other", "not_asked_codes":
        cells = audit.loc[is_closed, column]
        audit.loc[is_closed, column] = cells.map({c: redacted(c) for c in cells.unique()})
    is_unused = is_closed & (audit["excluded"] == audit["respondents"])
    strange = [name for name in audit.loc[is_unused, "country"].unique() if not is_country(name)]
    audit.loc[is_unused & audit["country"].isin(set(strange) - {""}), "country"] = "text"
    audit.loc[is_unused, "country_labels"] = ""
    return audit


def draws_alone(path: Path, clean: Callable[[str], str]) -> bytes:
    """A posterior without its data, its predictions of them and its groups' sizes."""
    # Few archives need these, and an update with nothing new should not wait for them.
    import xarray as xr

    from surveytao.posterior.files import open_posterior, write_posterior

    with open_posterior(path) as tree, tempfile.TemporaryDirectory() as folder:
        groups = {name: tree[name].to_dataset() for name in ("posterior", "sample_stats")}
        draws = groups["posterior"].drop_vars("cell_share", errors="ignore")
        groups["posterior"] = draws.assign_attrs(fit=clean(draws.attrs["fit"]))
        write_posterior(xr.DataTree.from_dict(groups), copy := Path(folder, path.name))
        return copy.read_bytes()
