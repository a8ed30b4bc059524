"""Which functions of TVM each test ran, kept in the cache for the next review."""

from collections.abc import Iterable, Sequence

import msgspec

from tvm_repro.repros.case import Case
from tvm_repro.review.edits import Edit
from tvm_repro.runs.coverage import FunctionRun
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of


class _Run(msgspec.Struct, array_like=True):
    conditions: str
    """A digest of the test's code and of the TVM that it ran on."""
    functions: list[int]
    """Places in the file's list of functions."""


class _File(msgspec.Struct):
    functions: list[tuple[str, str]] = []
    runs: dict[str, _Run] = {}


class Recorded:
    """The coverage of tests. One that was recorded on another TVM, or before an edit, rules nothing out."""

    def __init__(self, cache: Cache, tvm: str, edits: Sequence[Edit]) -> None:
        self._cache, self._tvm, self._edits = cache, tvm, edits
        self._files: dict[str, _File] = {}
        self._changed: dict[str, set[int]] = {}

    def reaching(self, path: str) -> list[str]:
        """The tests of a file that were seen to run the changed code."""
        runs = self._file(path).runs
        return [name for name, run in runs.items() if not self._changed[path].isdisjoint(run.functions)]

    def misses(self, case: Case) -> bool:
        """Whether the case is known not to run any of the change."""
        run = self._file(case.repro).runs.get(case.name)
        if not run or run.conditions != self._conditions(case):
            return False
        return all(edit.in_functions for edit in self._edits) and self._changed[case.repro].isdisjoint(
            run.functions
        )

    def add(self, runs: Iterable[tuple[Case, Sequence[FunctionRun]]]) -> None:
        paths = set()
        for case, functions in runs:
            file = self._file(case.repro)
            places = {function: place for place, function in enumerate(file.functions)}
            ran = {places.setdefault((each.path, each.name), len(places)) for each in functions}
            file.functions, file.runs[case.name] = list(places), _Run(self._conditions(case), sorted(ran))
            paths.add(case.repro)
        for path in paths:
            self._keep(path, self._cache.remember(_fact(path), self._files[path]))

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._keep(path, self._cache.recall(_fact(path), _File) or _File())
        return self._files[path]

    def _keep(self, path: str, file: _File) -> None:
        by_module = {edit.module: edit for edit in self._edits}
        self._files[path] = file
        self._changed[path] = {
            place
            for place, (module, name) in enumerate(file.functions)
            if module in by_module and by_module[module].is_run_by(module, name)
        }

    def _conditions(self, case: Case) -> str:
        code = [line for line in case.source.split("\n") if line]
        return key_of(self._tvm, code, [file.digest for file in case.files])[:12]


def _fact(path: str) -> str:
    return f"coverage-{key_of(path)}"
