"""The report of `tvm-repro passes` for a terminal."""

from collections.abc import Iterator

from click import style

from tvm_repro.passes.failure import outside_stages
from tvm_repro.passes.model import Comparison, Diagnosis, PassReport
from tvm_repro.passes.skips import Skips
from tvm_repro.passes.trace import IllFormed
from tvm_repro.reports.model import Cell
from tvm_repro.reports.text import one_line, printable

_MOST_DIFF_LINES = 60
_WIDEST = 200
_FINDINGS = {
    "input": "the IR already differs when the script or the build hands it to {}",
    "after": "the IR first differs after {}",
    "unmatched": "the IR first differs after {}, which only one TVM runs at that point",
    "none": "the IR prints the same after every pass that both run",
    "unknown": "unknown",
}


def render(report: PassReport) -> str:
    parts = [*map(_diagnosis, report.diagnoses), *map(_comparison, report.comparisons)]
    return "\n\n".join("\n".join(part) for part in parts)


def heading(cell: Cell) -> Iterator[str]:
    yield style(one_line(f"{cell.name} on {cell.tvm}: {cell.verdict}"), bold=True)
    if cell.signature:
        yield f"  {one_line(cell.signature)}"


def _diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    yield from heading(diagnosis.cell)
    yield from (f"  {one_line(line)}" for line in _findings(diagnosis))


def _findings(found: Diagnosis) -> Iterator[str]:
    stage = found.cell.stage
    if found.cell.verdict == "pass":
        yield "nothing fails, so there is no pass to name"
    elif not found.answered:
        yield f"where: unknown, because {found.reason}"
    elif stage:
        yield f"where: {stage} (inside {' > '.join(found.within)})" if found.within else f"where: {stage}"
    if ill := found.ill_formed:
        yield f"{_origin(ill)}: {ill.problem[:_WIDEST]}"
    if found.module:
        yield f"module: {found.module}"
    if found.replay:
        yield f"replay: {found.replay} (runs only {found.replayed}, and fails alike)"
    elif stage and found.reason:
        yield f"no {'skips' if stage in outside_stages() else 'replay'}: {found.reason}"
    if found.skips:
        yield from _skips(found.skips)


def _origin(ill: IllFormed) -> str:
    if ill.after:
        return f"the pass {ill.after} made the module ill-formed"
    if ill.following:
        return f"it was handed an ill-formed module, which the build or the script made after {ill.following}"
    return "the module was already ill-formed when the first pass got it"


def _skips(skips: Skips) -> Iterator[str]:
    yield from (f"lead: it passes when {name} is skipped" for name in skips.leads)
    if skips.innocent:
        yield f"fails alike without: {', '.join(skips.innocent)}"
    if skips.unknown:
        yield f"unknown (the reasons are in passes.json): {', '.join(skips.unknown)}"
    if skips.idle:
        yield f"passes that leave the module as it is: {len(skips.idle)}"


def _comparison(found: Comparison) -> Iterator[str]:
    yield from heading(found.old)
    yield from heading(found.new)
    finding = _FINDINGS[found.kind].format(found.at)
    yield one_line(f"{finding}: {found.reason}" if found.reason else finding)
    lines = found.diff.splitlines()
    for line in lines[:_MOST_DIFF_LINES]:
        shown = printable(f"{line[:_WIDEST]}..." if len(line) > _WIDEST else line)
        yield style(shown, fg={"+": "green", "-": "red"}.get(line[:1]))
    if found.path:
        yield one_line(f"all {len(lines)} lines of the diff: {found.path}")
