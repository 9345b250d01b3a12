import os
import sys
from types import SimpleNamespace

from surveytao import digests


def test_a_remembered_digest_follows_the_code_and_survives_damage(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", None)
    monkeypatch.setitem(sys.modules, "model", SimpleNamespace(__file__=tmp_path / "model.py"))

    def digest(code):
        os.utime(write("model.py", code), (0, 0))
        digests._read_module.cache_clear()
        return digests.digest_code("model")

    first = digest("x = 1")
    assert first == digest('"""Why."""\nx = 1  # one') != digest("x = 2")
    (memo,) = tmp_path.glob("__pycache__/*")
    memo.write_text(memo.read_text()[:20])
    assert digest("x = 1") == first
    monkeypatch.setattr(digests, "_parse", None)
    assert digest("x = 1") == first
