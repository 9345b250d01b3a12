"""Write files so that a failure or a kill never leaves half of one."""

import json
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. On success, its files replace their namesakes in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=folder) as staging:
        yield Path(staging)
        for path in sorted(Path(staging).iterdir()):
            path.replace(folder / path.name)


def write_csv(table: pd.DataFrame, target: Path | IO[str], digits: int | None = None) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(["str", "object", "category"]):
        safe[name] = table[name].astype("str").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    safe.to_csv(target, index=False, lineterminator="\n", float_format=f"%.{digits or 15}g")


def to_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite becomes null."""

    def plain(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, dict):
            return {key: plain(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [plain(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(value), indent=1) + "\n"
