"""What a release says of its fits."""

import json
from pathlib import Path


def fit_summary(folder: Path, name: str) -> dict[str, str]:
    """The `model` and any `anchor` of an opinion model in a study or a release, if it has one."""
    try:
        facts = json.loads((folder / "results/opinion" / name / "diagnostics.json").read_bytes())
        return {key: facts[key] for key in ("model", "anchor") if isinstance(facts.get(key), str)}
    except (OSError, ValueError, AttributeError):
        return {}
