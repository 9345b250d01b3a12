"""The report, archive, verify, update and deposit.

The surveys are harmonised for real. The report's fit is simulated, and the other cases have no
model, so that sampling is not timed; a file of random bytes stands in for the draws. Deposits go to
a stand-in for Zenodo on this machine.
"""

import hashlib
import os
import random
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

import yaml

from benchmarks.interfaces import function, rule, verb

SIZES = {"small": (20, 25, 5, 10), "large": (170, 70, 1500, 700)}  # the last is in MB


def cases(folder, scale):
    countries, years, surveys, megabytes = SIZES[scale]
    # In a process of its own, because a case's peak memory counts that of its parent.
    code = f"import benchmarks.report as r; r.write_study(r.Path({str(folder)!r}), "
    code += f"{countries}, {years}, {surveys}, 'main')"
    subprocess.run([sys.executable, "-c", code], check=True)
    size = f"{countries} countries, {years} years, {surveys:,} surveys"
    yield verb("report, the job alone", size, "step", "report", "--force")._replace(
        interface="rule"
    )

    rng = random.Random(3)
    with (folder / "draws.nc").open("wb") as draws:
        for _ in range(megabytes):
            draws.write(rng.randbytes(10**6))
    values = yaml.safe_load((config := folder / "config/config.yaml").read_bytes())
    values |= {"opinion": {}, "archive": {"include": "draws.nc", "authors": "Surveytao"}}
    config.write_text(yaml.safe_dump(values))
    size = f"{surveys:,} surveys, {megabytes} MB"
    yield rule("harmonise and report, with no model", size, "report")
    yield verb("archive", size, "archive", "--out", "study.zip")
    yield verb("verify", size, "verify", "study.zip")
    yield function("verify", size, "assert surveytao.verify('study.zip').ok")
    yield verb("update, first release", size, "update")
    yield verb("update, nothing new", size, "update")
    yield function("update, nothing new", size, "assert not surveytao.update().is_new")
    yield function("archive of a release", size, "surveytao.archive(out='1.zip', release=1)")

    # Most of the last survey's people, a century later.
    head, *rows = (folder / f"survey{surveys}.csv").read_text().splitlines(keepends=True)
    later = (row.replace(",20", ",21", 1) for row in rows if rng.random() < 0.9)
    (folder / f"survey{surveys + 1}.csv").write_text("".join([head, *later]))
    yield verb("update, one new wave", size, "update")
    yield verb("verify --rerun", size, "verify", "study.zip", "--rerun", "--local", ".")
    yield verb("update --template", "", "update", "--template", "cron")
    yield function("schedule", "", "surveytao.schedule('cron')")
    yield from _deposits(folder, size)


def _deposits(folder, size):
    from tests.remote.conftest import Handler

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
