import re
import subprocess
import sys

import yaml

import surveytao
from tests.release.studies import commands


def test_every_job_declares_what_it_needs_and_the_profile_names_real_rules(root):
    text = "".join(path.read_text("utf-8") for path in (root / "workflow/rules").glob("*.smk"))
    parts = re.split(r"^ *(?:rule|checkpoint) (\w+):", text, flags=re.MULTILINE)
    jobs = {
        name: body for name, body in zip(parts[1::2], parts[2::2], strict=True) if "shell:" in body
    }
    manual = (root / "docs/clusters.md").read_text("utf-8")
    for name, body in jobs.items():
        assert all(word in body for word in ("threads:", "mem_mb=", "runtime=")), name
        assert f"`{name}`" in manual
    profile = yaml.safe_load((root / "workflow/profiles/slurm/profile.yaml").read_text("utf-8"))
    assert {*profile["groups"], *profile["set-threads"]} < jobs.keys()


def test_the_slurm_profile_plans_the_default_study(root, tmp_path):
    """With the target and the options that the manual gives."""
    surveytao.init(tmp_path)
    target, options = commands(root, "report")[-1], commands(root, "clusters")[1]
    assert (target[0], *options[:3]) == ("run", "run", "--workflow-profile", "slurm")
    command = [sys.executable, "-m", "surveytao", *target, *options[1:], "--dry-run"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"harmonise:.*?threads: 8.*?runtime=60", done.stdout, re.DOTALL)
