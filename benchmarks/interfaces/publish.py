"""The report, archive, verify, update and deposit.

The surveys are harmonised for real. The report's fit is simulated, and the other cases have no
model, so that sampling is not timed; a file of random bytes stands in for the draws. Deposits go to
a stand-in for Zenodo on this machine.
"""

import hashlib
import os
import shutil
import threading
from http.server import ThreadingHTTPServer

import numpy as np
import pandas as pd

from benchmarks.interfaces import function, rule, verb
from benchmarks.report import write_study
from tests.remote.conftest import Handler
from tests.report.simulated_study import configure

SIZES = {"small": (20, 25, 5, 10), "large": (170, 70, 1500, 700)}  # the last is in MB


def cases(folder, scale):
    countries, years, surveys, megabytes = SIZES[scale]
    write_study(folder, countries, years, surveys, "main")
    size = f"{countries} countries, {years} years, {surveys:,} surveys"
    yield verb("report, the job alone", size, "step", "report")._replace(interface="rule")

    rng = np.random.default_rng(3)
    with (folder / "draws.nc").open("wb") as draws:
        for _ in range(megabytes):
            draws.write(rng.bytes(10**6))
    configure(folder, opinion={}, archive={"include": "draws.nc", "authors": "Surveytao"})
    size = f"{surveys:,} surveys, {megabytes} MB"
    yield rule("harmonise and report, with no model", size, "report")
    yield verb("archive", size, "archive", "--out", "study.zip")
    yield verb("verify", size, "verify", "study.zip")
    yield function("verify", size, "assert surveytao.verify('study.zip').ok")
    yield verb("update, first release", size, "update")
    yield verb("update, nothing new", size, "update")
    yield function("update, nothing new", size, "assert not surveytao.update().is_new")
    yield function("archive of a release", size, "surveytao.archive('1.zip', release=1)")
    yield from _deposits(folder, size)

    # The same people, asked in the next round of years.
    wave = pd.read_csv(folder / f"survey{surveys}.csv")
    wave = wave.assign(year=wave["year"] + years).sample(frac=0.9, random_state=1)
    wave.to_csv(folder / f"survey{surveys + 1}.csv", index=False)
    yield verb("update, one new wave", size, "update")
    shutil.rmtree(folder / "releases")
    yield verb("verify --rerun", size, "verify", "study.zip", "--rerun", "--local", ".")
    yield verb("update --template", "", "update", "--template", "cron")
    yield function("schedule", "", "surveytao.schedule('cron')")


def _deposits(folder, size):
    if not (folder / "study.zip").exists():  # --only passed over the archive
        return
    with (folder / "study.zip").open("rb") as file:
        checksum = hashlib.file_digest(file, "md5").hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url, api = f"http://127.0.0.1:{server.server_port}", "/api/deposit/depositions"
        draft = {"id": 7, "links": {"bucket": f"{url}/bucket"}}
        server.requests, server.bodies = [], {}
        server.routes = {f"POST {api}": [draft], f"PUT {api}/7": [draft]}
        server.routes["PUT /bucket/study.zip"] = [{"checksum": f"md5:{checksum}"}]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["SURVEYTAO_TOKENS"] = f"{url}=a-made-up-token"
        yield verb("deposit", size, "deposit", "study.zip", "--to", "zenodo", "--server", url)
        del os.environ["SURVEYTAO_TOKENS"]
        server.shutdown()
