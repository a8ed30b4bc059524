"""The report of `tvm-repro reduce`. Its JSON form is `reduce.json`: add keys, never change one."""

from collections.abc import Iterator

import msgspec

from tvm_repro.passes.terminal import heading
from tvm_repro.reports.model import SCHEMA, Cell
from tvm_repro.reports.text import one_line


class Shrunk(msgspec.Struct, frozen=True):
    """A script or module, with its size before and after."""

    path: str
    before: dict[str, int]
    after: dict[str, int]
    finished: bool
    """False when the budget ran out first."""


class Reduction(msgspec.Struct, frozen=True):
    """The report of `tvm-repro reduce`."""

    cell: Cell
    schema: int = SCHEMA
    script: Shrunk | None = None
    module: Shrunk | None = None
    replay: str | None = None
    """The path of the script that runs the failing pass on the module."""
    passes_on: str | None = None
    """Where the result was seen to pass still."""
    reason: str | None = None
    """Why there is no script, or no module."""

    @property
    def status(self) -> int:
        return 0 if self.script else 3


def render(report: Reduction) -> str:
    return "\n".join([*heading(report.cell), *(f"  {one_line(line)}" for line in _findings(report))])


def _findings(report: Reduction) -> Iterator[str]:
    if report.cell.stage:
        yield f"where: {report.cell.stage}"
    for name, shrunk in (("script", report.script), ("module", report.module)):
        if shrunk:
            sizes = ", ".join(
                f"{shrunk.after[unit]} of {count} {unit} left" for unit, count in shrunk.before.items()
            )
            yield f"{name}: {shrunk.path} ({sizes}{'' if shrunk.finished else '; --budget ran out'})"
    if report.replay:
        yield f"replay: {report.replay}"
    if report.script:
        known = report.passes_on and f"the script still passes on {report.passes_on}"
        yield known or "no TVM is known on which it passes, so only the failure was held; see --passes-on"
    if report.reason:
        yield f"{'no module' if report.script else 'not reduced'}: {report.reason}"
