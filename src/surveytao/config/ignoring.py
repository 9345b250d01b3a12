"""The .gitignore of a new study."""

import re
from collections.abc import Iterable
from pathlib import Path

_HEADING = "# Respondent-level data and generated files stay out of version control."
_FOLDERS = "results", "releases", "resources", "data", ".snakemake"


def keep_data_out_of_git(directory: Path, files: Iterable[Path] = ()) -> None:
    """Add what the file lacks. `files` are surveys, from the study's folder."""
    patterns = [f"/{folder}/" for folder in _FOLDERS]
    for file in files:
        if not (file.is_absolute() or file.parts[0] in ("..", *_FOLDERS)):
            # Later waves will lie beside it.
            start, end = ("*", file.suffix) if file.suffix else ("", file.name)
            folder = "".join(f"{part}/" for part in file.parent.parts)
            patterns.append(f"/{_literal(folder)}{start}{_literal(end)}")
    ignore = directory / ".gitignore"
    before = ignore.read_bytes() if ignore.exists() else b""
    known = before.decode(errors="replace").splitlines()
    if lacking := [pattern for pattern in dict.fromkeys(patterns) if pattern not in known]:
        with ignore.open("ab") as stream:
            stream.write("\n".join([*[""] * bool(before), _HEADING, *lacking, ""]).encode())


def _literal(name: str) -> str:
    return re.sub(r"[\\*?\[]", r"\\\g<0>", name).replace("\n", "?")
