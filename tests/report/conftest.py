import shutil

import pytest

from tests.report import simulated_study as simulated


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """Seven units in the even years of 2000-2008. The survey `late` has the last of them."""
    folder = tmp_path_factory.mktemp("report") / "my study"
    folder.mkdir()
    truth = simulated.true_opinion(simulated.UNITS, 9)
    sites = truth[truth["year"] % 2 == 0]
    groups = {"early": sites[sites["year"] < 2008], "late": sites[sites["year"] == 2008]}
    simulated.write_surveys(folder, truth, groups)
    title = "信頼 </title> $x$"
    simulated.configure(
        folder, title=title, countries={"units": simulated.UNITS}, opinion={"main": {}}
    )
    simulated.harmonise(folder)
    simulated.write_opinion(folder, "main", truth)
    simulated.report(folder)
    return folder


@pytest.fixture
def copy(reported, tmp_path):
    return shutil.copytree(reported, tmp_path / "elsewhere")


@pytest.fixture
def study(copy, monkeypatch):
    """A copy whose charts are not drawn again as PNG and PDF, which is most of a report's time."""
    monkeypatch.setattr("surveytao.report.files.draw_chart", lambda *_: None)
    return copy
