"""Writes a report, and the log of each cell, to the output folder."""

import os
import re
import uuid
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

from tvm_repro.errors import UsageError
from tvm_repro.reports import html, junit, markdown
from tvm_repro.reports.model import Cell, Report
from tvm_repro.reports.opening import opening
from tvm_repro.reports.text import code_span, quoted
from tvm_repro.reports.wording import Quote
from tvm_repro.settings import MIB
from tvm_repro.store.keys import key_of


def log_path(out: Path, repro: str, case: str, tvm: str) -> Path:
    return out / "logs" / _file_name(repro) / _file_name(case) / f"{_file_name(tvm)}.log"


def scripts_path(out: Path, repro: str) -> Path:
    return out / "scripts" / _file_name(repro)


def write(path: Path, content: str | bytes, out: Path | None = None) -> None:
    """Follows no link below `out`, the folder that the user chose. It defaults to the file's own.

    A checkout can hold links that lead anywhere, so a link in the file's place is replaced.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        for folder in takewhile((out or path.parent).__ne__, path.parents):
            if folder.is_symlink():
                raise UsageError(f"{folder} is a link, and nothing is written through one. Remove it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content if isinstance(content, bytes) else content.encode())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Choose another --out.") from None


def write_report(report: Report, out: Path, sentence: Callable[[Quote], str] | None = None) -> list[Path]:
    """`sentence` takes the place of the report's own opening."""
    sentence = sentence or partial(opening, report)
    inside = f"{out}{os.sep}"

    def link(cell: Cell) -> str:
        # `relpath` is slow enough to show at 10,000 cells.
        log = cell.log or str(out)
        return quote(log.removeprefix(inside) if log.startswith(inside) else os.path.relpath(log, out))

    files: dict[Path, str | bytes] = {
        out / "matrix.html": html.render(report, link, sentence(quoted)),
        out / "matrix.md": f"{sentence(code_span)}\n\n{markdown.body(report, link)}",
        out / "matrix.json": report.json(),
        out / "junit.xml": junit.render(report),
    }
    for path, content in files.items():
        write(path, content)
    return list(files)


def add_summary(path: Path, draw: Callable[[int], str]) -> None:
    """Append to the job summary of GitHub Actions, which is dropped whole if it is too large.

    `draw` gives Markdown of at most so many bytes.
    """
    try:
        with path.open("ab") as summary:
            summary.write(f"\n{draw(MIB - 1 - summary.tell())}".encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}, which GITHUB_STEP_SUMMARY names: {error.strerror}") from None


def _file_name(name: str) -> str:
    safe = re.sub(r"[^\w.+-]|^\.", "_", name)[:50]
    return safe if safe == name else f"{safe}-{key_of(name)[:6]}"
