"""Keeps the script that ran beside the report, so that the page and the comment can show it."""

import re
from importlib.util import decode_source
from pathlib import Path, PurePath

from msgspec.structs import replace

from tvm_repro.reports import files
from tvm_repro.reports.logs import LONGEST_SCRIPT
from tvm_repro.reports.model import Cell
from tvm_repro.repros.case import Case, File


def with_script(cell: Cell, case: Case, out: Path) -> Cell:
    """The cell, with its script and where that came from. Copies the Python files that are short enough."""
    folder, needed = files.scripts_path(out, case.repro), _needed(case)
    for file in needed:
        if (text := _text(file)) is not None:
            files.write(folder / file.name, text, out)
    origin = case.metadata.imported or ""
    return replace(
        cell,
        issue=origin if re.match("https?://", origin) else None,
        files=tuple(file.name for file in needed),
        scripts=str(folder),
    )


def copy_scripts(cell: Cell, out: Path) -> Cell:
    """A cell of another report, with its scripts copied to `out`."""
    if not cell.scripts:
        return cell
    folder = files.scripts_path(out, cell.repro)
    for name in cell.files:
        source = Path(cell.scripts, name)
        if source.is_file() and source.resolve().is_relative_to(cell.scripts) and ".." not in source.parts:
            files.write(folder / source.relative_to(cell.scripts), source.read_bytes(), out)
    return replace(cell, scripts=str(folder))


def _needed(case: Case) -> list[File]:
    """The script, its data, and the modules that it names. A case also sees its siblings, and needs none."""
    needed, others = [case.script], list(case.files)
    for file in needed:
        if others and file.name.endswith(".py"):
            text = file.data.decode(errors="replace")
            found = [other for other in others if not _is_sibling(other) or _is_named(other, text)]
            needed += found
            others = [other for other in others if other not in found]
    return needed


def _is_sibling(file: File) -> bool:
    return "/" not in file.name and file.name.endswith(".py")


def _is_named(file: File, text: str) -> bool:
    name = re.escape(PurePath(file.name).stem)
    return bool(re.search(rf"^\s*(from|import)\b.*\b{name}\b|[\"'/]{name}(\.py)?[\"']", text, re.MULTILINE))


def _text(file: File) -> str | None:
    if not file.name.endswith(".py") or len(file.data) > LONGEST_SCRIPT:
        return None
    try:
        return decode_source(file.data)
    except (SyntaxError, UnicodeError):
        return None
