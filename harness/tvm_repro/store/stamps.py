"""Tells cheaply whether any of some files or folders has changed."""

import os
import stat
from collections.abc import Iterable

from tvm_repro.store.keys import key_of

# The coarsest times that a file system keeps.
_TICK_SECONDS = 2


def stamp_of(paths: Iterable[str], read_at: float | None = None) -> str | None:
    """It changes when a file does, or the names in a folder. None if a file may have since `read_at`."""
    states: list[object] = []
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 (thousands of them)
            if stat.S_ISDIR(status.st_mode):
                states.append(sorted(filter(_may_be_imported, os.listdir(os.fsencode(path)))))  # noqa: PTH208
            elif read_at and status.st_ctime > read_at - _TICK_SECONDS:
                return None
            else:
                states.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            states.append(None)
    return key_of(states)


def _may_be_imported(name: bytes) -> bool:
    return not (name.startswith((b".", b"#", b"__pycache__")) or name.endswith(b"~"))
