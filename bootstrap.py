"""Create .venv with the pinned dependencies, then run a Python module in it.

    python bootstrap.py surveytao run
    python bootstrap.py pytest

It needs only the standard library of any recent Python 3; uv finds or fetches Python 3.12.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

UV = "uv==0.14.0"
ROOT = Path(__file__).resolve().parent
VENV, TOOLS = ROOT / ".venv", ROOT / ".bootstrap"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def call(*command, **options):
    if code := subprocess.call([str(word) for word in command], cwd=ROOT, **options):
        sys.exit(code)


def uv(*arguments):
    if not (TOOLS / "uv").is_dir():
        call(sys.executable, "-m", "pip", "install", "--quiet", "--quiet", "--target", TOOLS, UV)
    call(sys.executable, "-m", "uv", *arguments, env={**os.environ, "PYTHONPATH": str(TOOLS)})


def set_up():
    recipe = b"".join((ROOT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml"))
    digest, stamp = hashlib.sha256(recipe + bytes(ROOT)).hexdigest(), VENV / "installed"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    print("Setting up .venv", file=sys.stderr)
    if not PYTHON.exists():
        uv("venv", "--quiet", "--allow-existing", "--no-project", VENV)
    # Without bytecode, every import takes several times as long.
    uv("pip", "sync", "--quiet", "--python", PYTHON, "--compile-bytecode", "requirements.txt")
    uv("pip", "install", "--quiet", "--python", PYTHON, "--no-deps", "--editable", ".")
    stamp.write_text(digest)


if __name__ == "__main__":
    if sys.argv[1:2] == ["uv"]:
        uv(*sys.argv[2:])
    else:
        set_up()
        if sys.argv[1:]:
            call(PYTHON, "-m", *sys.argv[1:])
