"""How a new sheet names a file."""

from pathlib import Path


def seen_from(study: Path, path: Path) -> Path:
    """Relative if the two are near enough to be moved together, and else absolute."""
    study, given = study.resolve(), path.absolute()
    if given.is_relative_to(study) and ".." not in given.parts:
        return given.relative_to(study)  # even if `data` is a link to another disk
    path = path.resolve()
    return path.relative_to(study, walk_up=True) if path.parts[:2] == study.parts[:2] else path
