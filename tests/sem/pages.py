"""Run the `sh` and `python` blocks of a page of the manual, in this process."""

import re
import shlex
from pathlib import Path

from matplotlib.figure import Figure


def blocks(root, page):
    text = (root / "docs" / f"{page}.md").read_text("utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_page(root, page, cli, monkeypatch, **names):
    """Returns the page's Python names. Figures are not rendered: that is slow, and tested apart."""
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: Path(path).touch())
    for language, code in blocks(root, page):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            done = cli(*words)
            assert (program, done.exit_code) == ("surveytao", 0), f"{line}\n{done.stderr}"
    return names
