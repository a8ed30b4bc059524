"""The part of a comment that lets a reader run the repro: its script, and a command free of our machine."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from tvm_repro.data import bundled
from tvm_repro.reports.logs import scripts_of
from tvm_repro.reports.model import Cell, Report
from tvm_repro.reports.text import code_block, code_span
from tvm_repro.reports.wording import listed

_PUBLIC = re.compile(r"[0-9][0-9a-z.]*|pr:\d+\^?|git:[0-9a-f]{7,64}\^?")
_PORTABLE_OPTIONS = ("--with", "--profile", "--timeout", "--memory", "--repeat")
_FOLDER = "repro"


def instructions(report: Report, clean: Callable[[str], str], room: int) -> str:
    """`clean` takes secrets out of a script. Scripts that need more than `room` bytes are only named."""
    cells = list({cell.name: cell for cell in report.cells}.values())
    scripts = {name: text for cell in cells for name, text in scripts_of(cell).items()}
    if not cells:
        return ""
    commands = code_block("\n".join(map(clean, _commands(report))), "sh")
    if not scripts:
        return commands
    parts = [f"Save this in a new folder `{_FOLDER}`, and run the command below with tvm-repro."]
    missing = []
    for name, text in scripts.items():
        part = f"{code_span(clean(name))}:\n\n{code_block(clean(text), 'python')}" if text else ""
        if part and len(part.encode()) <= room:
            parts.append(part)
            room -= len(part.encode())
        else:
            missing.append(code_span(clean(name)[:100]))
    if missing:
        parts.append(f"The folder also needs {listed(missing)}, which a comment cannot hold.")
    return "\n\n".join([*parts, commands])


def _commands(report: Report) -> Iterator[str]:
    columns = {cell.tvm: _public_spec(cell) for cell in report.cells}
    tvms = [word for spec in dict.fromkeys(columns.values()) if spec for word in ("--tvm", spec)]
    # A test of TVM's has no script here: it is named as it was typed.
    targets = [_FOLDER if cell.files else "".join(_words(cell)[2:3]) for cell in report.cells]
    start = [*filter(None, list(dict.fromkeys(targets))[:20]), *_options(_words(report.cells[0]))]
    yield shlex.join(["tvm-repro", "run", *start, *tvms])
    ends = dict.fromkeys((found.old, found.new) for found in report.bisections if found.commits)
    for old, new in list(ends)[:3]:
        given = ["--old", old, "--new", new] if _PUBLIC.fullmatch(old) and _PUBLIC.fullmatch(new) else []
        yield shlex.join(["tvm-repro", "bisect", *_without_repeat(start), *given])


def _public_spec(cell: Cell) -> str | None:
    """A spec that means the same to the reader, unless the TVM or its patch is on our machine alone."""
    base = cell.tvm.removesuffix(f"+{cell.patches}")
    if base.startswith("git:") and cell.commit:
        base = f"git:{cell.commit[:10]}"
    if not _PUBLIC.fullmatch(base):
        return None
    if not cell.patches:
        return base
    shipped = cell.patches in (folder.name for folder in bundled("patches").iterdir())
    return f"{base}+{cell.patches}" if shipped or _PUBLIC.fullmatch(cell.patches) else None


def _words(cell: Cell) -> list[str]:
    with suppress(ValueError):
        return shlex.split(cell.command[:2000])
    return []


def _options(words: Sequence[str]) -> list[str]:
    pairs = [pair for pair in pairwise(words) if pair[0] in _PORTABLE_OPTIONS]
    return [*(word for pair in pairs for word in pair), *(word for word in words if word == "--no-shims")]


def _without_repeat(words: Sequence[str]) -> list[str]:
    return [word for before, word in pairwise(["", *words]) if "--repeat" not in (before, word)]
