import contextlib
import os
import shutil
from functools import cache

import pytest

from surveytao.release import environment
from surveytao.study import archiving, layout, report_steps, stamps, steps
from surveytao.study.plan import Plan
from tests.release.studies import write_study
from tests.remote.conftest import serve  # noqa: F401


@pytest.fixture(autouse=True)
def no_tokens(monkeypatch):
    for name in [name for name in os.environ if "TOKEN" in name or "proxy" in name.lower()]:
        monkeypatch.delenv(name)


def run_here(directory, arguments, local=(), stdout=None):
    """The jobs of a study without models, minus the seconds that Snakemake takes to start them."""
    with contextlib.chdir(directory):
        steps.fetch()
        if Plan().surveys:
            steps.harmonise("1")
        if not layout.REPORT.exists():
            report_steps.report()
            stamps.renew(stamps.STAMPS / "report")


@pytest.fixture(scope="session")
def little_code():
    """One file in place of the package's hundreds."""

    @cache
    def code(workflow, whole=environment.code):
        files, software = whole(workflow)
        return {"code/LICENSE": files["code/LICENSE"]}, software

    return code


@pytest.fixture
def quick(monkeypatch, little_code):
    monkeypatch.setattr(archiving, "run_workflow", run_here)
    monkeypatch.setattr(environment, "code", little_code)


@pytest.fixture(scope="session")
def plain_study(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("plain"))
    run_here(folder, ())
    return folder


@pytest.fixture
def study(plain_study, tmp_path, quick):
    """A harmonised study without models, whose runs skip Snakemake."""
    return shutil.copytree(plain_study, tmp_path / "study")
