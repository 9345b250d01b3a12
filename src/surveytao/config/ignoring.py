"""The .gitignore of a new study."""

from pathlib import Path

_IGNORED = """\
# Respondent-level data and generated files stay out of version control.
/results/
/releases/
/resources/
/data/
/.snakemake/
"""


def keep_data_out_of_git(directory: Path) -> None:
    if not (ignore := directory / ".gitignore").exists():
        ignore.write_text(_IGNORED, encoding="utf-8")
