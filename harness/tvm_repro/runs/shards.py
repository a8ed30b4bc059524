"""Joins the shards of a matrix."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tvm_repro.errors import UsageError
from tvm_repro.reports import files
from tvm_repro.reports.model import Cell, Report
from tvm_repro.reports.saved import read_report
from tvm_repro.reports.scripts import copy_scripts
from tvm_repro.runs.matrix import annotate


def merged(paths: Sequence[Path], out: Path) -> Report:
    """The report that one run would have given. Copies the logs to `out`."""
    shards: dict[tuple[int, int], Report] = {}
    for path in paths:
        if not (shard := (report := read_report(path)).shard):
            raise UsageError(f"{path} is not the output of `run --shard`")
        shards[shard.number, shard.total] = report
    total = min(total for _, total in shards)
    if sorted(shards) != [(number + 1, total) for number in range(min(total, len(paths) + 1))]:
        given = ", ".join(f"{number}/{total}" for number, total in sorted(shards))
        raise UsageError(f"every shard of one run is needed, and these are {given}")
    cells = [cell for _, report in sorted(shards.items()) for cell in report.cells]
    whole = Report(cells=tuple(cells))
    rows, columns = whole.rows(), whole.columns()
    if len(cells) != len(rows) * len(columns) or any(len(row) < len(columns) for row in rows.values()):
        raise UsageError("the shards do not make one matrix. Run each with the same repros and TVMs.")
    return Report(cells=annotate([_moved(row[column], out) for row in rows.values() for column in columns]))


def _moved(cell: Cell, out: Path) -> Cell:
    cell = copy_scripts(cell, out)
    if not cell.log:
        return cell
    log = files.log_path(out, cell.repro, cell.case, cell.tvm)
    files.write(log, Path(cell.log).read_bytes(), out)
    return replace(cell, log=str(log))
