"""What a change to a path of TVM's repository can affect, inside its submodules too."""

import posixpath
import re
from enum import Enum
from fnmatch import fnmatchcase
from functools import cache

from tvm_repro.data import table

PACKAGE = "python/tvm"
"""Where the Python tree lies in TVM's repository."""

# A path in the innermost project that TVM builds on: a submodule, or one of those that began in the tree.
_IN_PROJECT = re.compile(r"(?:(?:.*/)?3rdparty/[^/]+|ffi|tirx)/(.+)", re.DOTALL)


class PathKind(Enum):
    """What it takes to see a change to a path."""

    INERT = "inert"
    """No run can see it."""
    PYTHON = "python"
    """It needs no build."""
    NATIVE = "native"


@cache
def kind_of(path: str) -> PathKind:
    """The kind of a path from TVM's root. One that is not known is native."""
    kind = _kind("rows", path)
    if kind is PathKind.NATIVE and (inner := _IN_PROJECT.fullmatch(path)):
        return _kind("submodule-rows", inner[1])
    return kind


@cache
def is_native_input(path: str) -> bool:
    """Whether a build depends on a path. It takes a submodule whole, since it copies its Python."""
    return _kind("rows", path) is PathKind.NATIVE


def module_path(path: str) -> str | None:
    """Where a path from TVM's root lies in a Python tree, as in `python/tvm_ffi/core.py`, if it is there."""
    inner = _IN_PROJECT.fullmatch(path)
    own = inner[1] if inner and is_native_input(path) else path
    return own if kind_of(path) is PathKind.PYTHON and own.count("/") > 1 else None


def affects_runs(path: str) -> bool:
    """Whether a run may differ when a change to this path is left out."""
    return kind_of(path) is PathKind.NATIVE or bool(module_path(path))


def is_unused_submodule(path: str) -> bool:
    """Whether a CPU build does without it."""
    return any(fnmatchcase(posixpath.basename(path), name) for name in table("build")["unused-submodules"])


def _kind(rows: str, path: str) -> PathKind:
    return next((kind for kind, pattern in _rows(rows) if pattern.fullmatch(path)), PathKind.NATIVE)


@cache
def _rows(name: str) -> list[tuple[PathKind, re.Pattern[str]]]:
    return [
        (PathKind(row["kind"]), re.compile("|".join(map(_regex, row["patterns"])), re.DOTALL))
        for row in table("paths")[name]
    ]


def _regex(pattern: str) -> str:
    return re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
