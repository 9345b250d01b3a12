import os
import re
import subprocess
import sys
from pathlib import Path

from surveytao.example.simulation import write_surveys


def test_the_commands_page_runs_as_written(root, tmp_path):
    write_surveys(tmp_path / "results/simulated")
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (root / "docs/commands.md").read_text("utf-8"), re.DOTALL
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert len(blocks) == 5
    for language, code in blocks:
        subprocess.run(
            [language, "-c", code], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
        )
    assert '"converged": true' in (tmp_path / "diagnosis.json").read_text()
