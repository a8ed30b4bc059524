"""Reads the logs and scripts that lie beside a report."""

import os
from pathlib import Path

from tvm_repro.reports.model import Cell

LONGEST_SCRIPT = 48 << 10
_GAP = "\n[... shortened ...]\n"


def scripts_of(cell: Cell) -> dict[str, str | None]:
    """The text of each file that a cell needs, or None where no copy was kept."""
    texts = {
        name: cell.scripts and excerpt(Path(cell.scripts, name), 4 * LONGEST_SCRIPT) for name in cell.files
    }
    return {name: text or None for name, text in texts.items()}


def excerpt(path: Path | str, size: int) -> str:
    """About `size` bytes of a file, most from its end, where the failure is. Nothing if it cannot be read."""
    try:
        with open(path, "rb") as log:  # noqa: PTH123 (a Path for each of 10,000 logs is slow)
            data = log.read(size + 1)
            if len(data) <= size:
                return data.decode(errors="replace")
            log.seek(-size, os.SEEK_END)
            data += log.read(size)
    except (OSError, ValueError):
        return ""
    return shorten(data.decode(errors="replace"), size)


def shorten(text: str, size: int) -> str:
    """Cuts between words, so that half a secret never escapes being recognised."""
    if len(data := text.encode()) <= size:
        return text
    head = data[: size // 4].decode(errors="ignore")
    tail = data[len(data) - size * 3 // 4 :].decode(errors="ignore")
    head = head[: max(head.rfind(" "), head.rfind("\n"), 0)]
    start = min((found for found in (tail.find(" "), tail.find("\n")) if found >= 0), default=len(tail))
    return head + _GAP + tail[start + 1 :]
