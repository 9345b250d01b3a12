"""SHA-256 digests of files, values and code. They decide what has to be run again."""

import ast
import hashlib
import json
import sys
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_PACKAGE = Path(__file__).parent
_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef


def digest_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def digest_table(table: "pd.DataFrame") -> str:
    """Of its columns' names and its rows, in order."""
    from pandas.util import hash_pandas_object

    rows = hash_pandas_object(table, index=False).to_numpy()
    return digest_value([list(table), hashlib.sha256(rows.tobytes()).hexdigest()])


def file_stamp(path: Path) -> str:
    """Changes with any write, even one that restores the size and the modification time."""
    if not path.is_file():
        return f"{path} is absent"
    stat = path.stat()
    return f"{path} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def digest_value(value: object) -> str:
    """Digest anything that JSON can hold; the order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _source(module: str) -> Path | None:
    """A module's file. One of ours is found without being imported."""
    top, *parts = module.split(".")
    if top != _PACKAGE.name:
        name = getattr(sys.modules.get(module), "__file__", None)
        return Path(name) if name else None
    path = _PACKAGE.joinpath(*parts).with_suffix(".py")
    return path if parts and path.is_file() else None


@cache
def _read_module(path: Path) -> tuple[str, list[str]]:
    """The digest of a module and its table, and what it imports of ours."""
    digest, imports = _remembered(path)
    table = path.with_suffix(".csv")
    return digest_value([digest, table.is_file() and digest_file(table)]), imports


def _remembered(path: Path) -> tuple[str, list[str]]:
    """Parsing every module would add half a second to a run, so digests lie by the bytecode."""
    source, memo = path.read_bytes(), Path(cache_from_source(str(path))).with_suffix(".digest")
    key = hashlib.sha256(Path(__file__).read_bytes() + source).hexdigest()
    with suppress(OSError, ValueError):  # none yet, or one that is half written
        known, digest, imports = json.loads(memo.read_bytes())
        if known == key:
            return digest, imports
    parsed = _parse(source)
    with suppress(OSError):  # a read-only installation
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(json.dumps([key, *parsed]), encoding="utf-8")
    return parsed


def _parse(source: bytes) -> tuple[str, list[str]]:
    """Comments, docstrings and layout do not enter the digest."""
    tree = ast.parse(source)
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_PACKAGE.name):
            imports += [str(node.module), *(f"{node.module}.{name.name}" for name in node.names)]
        elif isinstance(node, _DOCUMENTED) and ast.get_docstring(node):
            del node.body[0]
    return digest_value(ast.dump(tree)), imports


def digest_code(*modules: str) -> str:
    """Digest these modules and every module of this package that they reach by imports.

    A CSV file that shares a module's name counts as part of it.
    """
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and (path := _source(module)):
            found[module], imports = _read_module(path)
            waiting += imports
    return digest_value(found)
