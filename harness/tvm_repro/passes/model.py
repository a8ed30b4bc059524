"""The report of `tvm-repro passes`. Its JSON form is `passes.json`: add keys, never change one."""

from typing import Literal

import msgspec

from tvm_repro.passes.skips import Skips
from tvm_repro.passes.trace import IllFormed
from tvm_repro.reports.model import SCHEMA, Cell


class Diagnosis(msgspec.Struct, frozen=True):
    """Where one case fails on one TVM."""

    cell: Cell
    within: tuple[str, ...] = ()
    """The passes around the failing one, outermost first."""
    ill_formed: IllFormed | None = None
    module: str | None = None
    """The path of the saved module."""
    replay: str | None = None
    """The path of a script that was seen to fail alike."""
    replayed: str | None = None
    """The pass that it runs."""
    skips: Skips | None = None
    reason: str | None = None
    """Why the place is unknown, or why there is no replay."""

    @property
    def answered(self) -> bool:
        return self.cell.verdict == "pass" or bool(self.cell.stage or (self.skips and self.skips.leads))


class Comparison(msgspec.Struct, frozen=True):
    """Where the passes of two TVMs first part ways on one case."""

    old: Cell
    new: Cell
    kind: Literal["input", "after", "unmatched", "none", "unknown"]
    at: str | None = None
    """The name of the pass."""
    diff: str = ""
    path: str | None = None
    """Of the saved diff."""
    reason: str | None = None

    @property
    def answered(self) -> bool:
        return self.kind != "unknown"


class PassReport(msgspec.Struct, frozen=True):
    """All that one command found."""

    schema: int = SCHEMA
    diagnoses: tuple[Diagnosis, ...] = ()
    comparisons: tuple[Comparison, ...] = ()

    @property
    def status(self) -> int:
        answers = [each.answered for each in self.diagnoses] + [each.answered for each in self.comparisons]
        return 0 if all(answers) else 3
