"""Create a study, and run it through Snakemake."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from surveytao.config.ignoring import keep_data_out_of_git
from surveytao.errors import InputError, SurveytaoError, listing
from surveytao.study.layout import LOCAL_VARIABLE

STDERR = 2


def shipped(name: str) -> Path:
    """The workflow or config folder: in the package once installed, and else in the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "shipped" / name
    return installed if installed.is_dir() else package.parents[1] / name


def init(directory: str | Path, example: str = "default") -> None:
    """Copy an example study's config into `directory`. Nothing is ever overwritten."""
    root, target = shipped("config"), Path(directory) / "config"
    examples = {"default": root} | {
        path.parent.name: path.parent for path in sorted(root.glob("*/config.yaml"))
    }
    if example not in examples:
        raise InputError(f"There is no example {example!r}. The examples are {listing(examples)}.")
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target} already holds files. Choose another folder.")
    target.mkdir(parents=True, exist_ok=True)
    for path in examples[example].iterdir():
        if path.is_file():
            shutil.copyfile(path, target / path.name)
    keep_data_out_of_git(target.parent)


def require_folder(directory: str | Path) -> Path:
    if not Path(directory).is_dir():
        raise InputError(
            f"{directory}: there is no such folder. `surveytao init DIR` starts a study."
        )
    return Path(directory)


def run(directory: str | Path = ".", *arguments: str, local: Iterable[str | Path] = ()) -> None:
    """Run whatever is out of date. `arguments`, such as a target or `--dry-run`, go to Snakemake.

    `local` names folders that are searched, by checksum, before anything is downloaded.
    """
    run_workflow(require_folder(directory), arguments, local)


def run_workflow(
    directory: Path,
    arguments: Iterable[str],
    local: Iterable[str | Path] = (),
    stdout: int | None = None,
) -> None:
    """A verb with output of its own gives `STDERR` as `stdout`."""
    folders = [
        *(str(Path(folder).resolve()) for folder in local),
        os.environ.get(LOCAL_VARIABLE, ""),
    ]
    environment = os.environ | {LOCAL_VARIABLE: os.pathsep.join(filter(None, folders))}
    snakefile = shipped("workflow") / "Snakefile"
    # -P keeps the study's own files from shadowing modules.
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(snakefile), *arguments]
    if subprocess.run(command, cwd=directory, env=environment, stdout=stdout).returncode:
        raise SurveytaoError("The run stopped; the cause is above.")
