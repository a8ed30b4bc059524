"""Tells which of the things that a user types name pytest tests, and finds those."""

import codecs
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from tvm_repro.errors import UsageError
from tvm_repro.repros.case import LARGEST_SCRIPT, Case
from tvm_repro.repros.suites import Suite, is_test_file
from tvm_repro.repros.trees import DiskTree

if TYPE_CHECKING:
    from tvm_repro.history.repository import History

_ROOT_MARKS = (".git", "pytest.ini", "pyproject.toml")
_IN_THE_CLONE = re.compile(
    r"(?:pr:(?P<pull>[0-9]+)|(?:git:)?(?P<rev>[^:]+)):(?P<path>(?!/)[^:]*(?:test[^:]*|\.py))"
)
_OWN_METADATA = re.compile(rb"^# /// script\s", re.MULTILINE)
_DEFINES_TESTS = re.compile(rb"^(def test|class Test)", re.MULTILINE)
_STARTS_ITSELF = re.compile(rb"__main__|\.main\(|^(test\w*|main)\(", re.MULTILINE)


class PytestFinder:
    """Finds tests on disk, and in the clone if `history` can open one."""

    def __init__(self, history: "Callable[[], History] | None" = None) -> None:
        self._history = history
        self._suites: dict[object, Suite] = {}

    def find(self, target: str, forced: bool = False) -> list[Case] | None:
        """None if the target is something else. `forced` takes a script that has tests for a pytest file."""
        place, separator, node = target.partition("::")
        if Path(place).exists():
            if not (separator or _holds_tests(Path(place), forced)):
                return None
            root = project_root(Path(place))
            suite, path = self.on_disk(root), Path(place).resolve().relative_to(root).as_posix()
        elif self._history and (found := _IN_THE_CLONE.fullmatch(place)):
            if found["rev"] in ("git", "pr", "env", "fast", "release"):
                return None
            suite = self.at(f"pr:{found['pull']}" if found["pull"] else found["rev"])
            path = posixpath.normpath(found["path"])
        elif separator:
            raise UsageError(f"there is no file {place}. For one of the clone, type REV:{target}")
        else:
            return None
        if separator or not (files := suite.test_files(path)):
            files = [path]
        cases = [case for file in files for case in suite.cases(file, [node] if separator else None)]
        if not cases:
            raise UsageError(f"{place} has no tests")
        return cases

    def on_disk(self, root: Path) -> Suite:
        if root not in self._suites:
            self._suites[root] = Suite.on_disk(root)
        return self._suites[root]

    def at(self, name: str) -> Suite:
        """The tests of a revision, or of `pr:N`."""
        assert self._history
        if name not in self._suites:
            history = self._history()
            if pull := re.fullmatch("pr:([0-9]+)", name):
                commit, trusted = history.pull_request(int(pull[1])), False
            else:
                commit = history.resolve(name)
                trusted = not history.is_strangers(commit)
            self._suites[name] = Suite.at(history, commit, trusted, name)
        return self._suites[name]


def project_root(path: Path) -> Path:
    """The folder that node ids start from, and above which no conftest.py counts."""
    folders = _upwards(path)
    marked = (folder for folder in folders if any((folder / mark).exists() for mark in _ROOT_MARKS))
    here = Path.cwd()
    return next(marked, here if here in folders else folders[0])


def _holds_tests(path: Path, forced: bool) -> bool:
    """Whether a path with no node id means tests, and not a script or a repro."""
    root = project_root(path)
    folders = [folder for folder in _upwards(path) if folder.is_relative_to(root)]
    in_suite = any((folder / "conftest.py").is_file() for folder in folders) or (
        root / "tests" in folders and (root / "python/tvm").is_dir()
    )
    if path.is_dir():
        files = (file for file in path.rglob("*.py") if is_test_file(file.name))
        # A folder whose scripts have metadata is a repro, wherever it lies.
        scripts = any(map(_is_script, path.glob("[!_.]*.py")))
        return (forced or (in_suite and not scripts)) and any(_holds_tests(file, forced) for file in files)
    if not (forced or is_test_file(path.name)) or not path.is_file() or folders[0].parent.name == "repros":
        return False
    text = _start_of(path)
    if not _DEFINES_TESTS.search(text):
        return False
    return forced or (not _OWN_METADATA.search(text) and (in_suite or not _STARTS_ITSELF.search(text)))


def _is_script(path: Path) -> bool:
    return bool(_OWN_METADATA.search(_start_of(path)))


def _start_of(path: Path) -> bytes:
    return DiskTree(path.parent).read(path.name, LARGEST_SCRIPT).removeprefix(codecs.BOM_UTF8)


def _upwards(path: Path) -> list[Path]:
    path = path.resolve()
    return [path, *path.parents] if path.is_dir() else list(path.parents)
