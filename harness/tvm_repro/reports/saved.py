"""Reads a report that another job wrote. That job ran a stranger's code, so it is only ever data."""

import os
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tvm_repro.errors import UsageError
from tvm_repro.reports.files import log_path, scripts_path
from tvm_repro.reports.model import SCHEMA, Bisection, Cell, Report
from tvm_repro.settings import MIB

LARGEST_REPORT = 32 * MIB
_SHA = re.compile("[0-9a-f]{7,64}")


class _Version(msgspec.Struct):
    schema: int


def read_report(path: Path) -> Report:
    """From a matrix.json or its folder."""
    path = path / "matrix.json" if path.is_dir() else path
    folder = path.parent.resolve()
    if not _is_inside(path, folder):
        raise UsageError(f"{path} is not a file, or is a link that leaves its folder")
    if path.stat().st_size > LARGEST_REPORT:
        raise UsageError(f"{path} is larger than {LARGEST_REPORT // MIB} MiB, the limit for a report")
    try:
        text = path.read_text("utf-8-sig")
        if (schema := msgspec.json.decode(text, type=_Version).schema) != SCHEMA:
            raise UsageError(f"{path} has schema {schema}, and this tvm-repro reads schema {SCHEMA}")
        report = msgspec.json.decode(text, type=Report)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a matrix.json: {error}") from None
    if not all(map(_is_sound, report.bisections)):
        raise UsageError(f"{path} is not a matrix.json: a bisection has bad commits or a bad confidence")
    return replace(report, cells=tuple(_located(cell, folder) for cell in report.cells))


def _is_sound(found: Bisection) -> bool:
    shas = [*found.commits, *(sha for commit in found.details for sha in (commit.sha, *commit.copies))]
    shas += [*(each.sha for each in (*found.leads, *found.suspects)), *filter(None, [found.pin])]
    named = found.commits or found.change == "none" or found.evidence == "range"
    return bool(named) and all(map(_SHA.fullmatch, shas)) and 0 <= found.confidence <= 1


def _located(cell: Cell, folder: Path) -> Cell:
    """The paths that the file gives are ignored: logs and scripts have fixed places beside the report."""
    log = log_path(folder, cell.repro, cell.case, cell.tvm)
    scripts = scripts_path(folder, cell.repro)
    sound = all(_is_inside(scripts / name, folder) for name in cell.files if os.path.lexists(scripts / name))
    return replace(
        cell, log=str(log) if _is_inside(log, folder) else "", scripts=str(scripts) if sound else ""
    )


def _is_inside(path: Path, folder: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(folder)
