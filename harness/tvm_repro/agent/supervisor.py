"""Runs one case in a child, holds it to its limits, and says how it ended."""

from __future__ import annotations

import os
import resource
import select
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import case, processes

_OUTPUT_KEPT = 32 << 10
_REPORT_KEPT = 16 << 20
_WATCH_SECONDS = 0.1
_NEARLY_FULL = 1 << 20


class _Stream:
    """A pipe from the case, of which the start and the end are kept."""

    def __init__(self, kept: int) -> None:
        self.reader, self.writer = os.pipe()
        self.dropped = 0
        self._kept = kept
        self._data = bytearray()

    def read(self) -> bool:
        chunk = os.read(self.reader, 1 << 16)
        self._data += chunk
        excess = len(self._data) - 2 * self._kept
        if excess > 0:
            del self._data[self._kept : self._kept + excess]
            self.dropped += excess
        return bool(chunk)

    def finish(self) -> str:
        os.set_blocking(self.reader, False)
        with suppress(BlockingIOError):
            while self.read():
                pass
        os.close(self.reader)
        if self.dropped:
            self._data[self._kept : self._kept] = b"\n[%d bytes left out]\n" % self.dropped
        return self._data.decode("utf-8", "replace")


def supervise(request: dict[str, Any], scratch: list[str], private: list[int]) -> dict[str, Any]:
    home = Path(scratch[0], "case")
    home.mkdir()
    streams = output, report, stack = _Stream(_OUTPUT_KEPT), _Stream(_REPORT_KEPT), _Stream(_OUTPUT_KEPT)
    started = time.monotonic()
    pid = os.fork()
    if pid == 0:
        try:
            for descriptor in (*private, *(stream.reader for stream in streams)):
                os.close(descriptor)
            os.dup2(output.writer, 1)
            os.dup2(output.writer, 2)
            processes.become_ordinary()
            restrict(request["limits"])
            case.start({**request, "home": str(home), "report": report.writer, "stack": stack.writer})
        finally:
            os._exit(1)
    for stream in streams:
        os.close(stream.writer)
    status, stopped = _watch(pid, streams, request["limits"], started)
    seconds = time.monotonic() - started
    processes.kill_descendants(pid)
    disk_full = shutil.disk_usage(scratch[0]).free < _NEARLY_FULL
    return {
        "status": status,
        "stopped": stopped,
        "seconds": seconds,
        "output": output.finish(),
        "truncated": bool(output.dropped),
        "report": report.finish(),
        "stack": stack.finish(),
        "disk_full": disk_full,
        "home": str(home),
        "clean": all([empty(folder) for folder in scratch]),  # noqa: C419
    }


def empty(folder: str) -> bool:
    """Remove all that a folder holds, and say whether that worked."""
    with suppress(OSError, RecursionError):
        for path in Path(folder).iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        return True
    return False


def restrict(limits: dict[str, Any]) -> None:
    # `_watch` enforces the memory limit. This one stops only a single huge request: a tight one, or
    # RLIMIT_AS, makes torch fail in misleading ways.
    data = 2 * limits["memory"] + (2 << 30)
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_DATA, data),
        (resource.RLIMIT_FSIZE, limits["disk"]),
    ):
        with suppress(ValueError):  # The machine's own limit is lower.
            resource.setrlimit(kind, (most, most))


def _watch(
    pid: int, streams: tuple[_Stream, ...], limits: dict[str, Any], started: float
) -> tuple[int, str | None]:
    """Read the case's streams until it ends. Gives its exit code, and the limit that ended it."""
    reading = {stream.reader: stream for stream in streams}
    checked = started
    while True:
        for reader in select.select(list(reading), [], [], _WATCH_SECONDS if reading else 0.001)[0]:
            if not reading[reader].read():
                del reading[reader]
        ended, status = os.waitpid(pid, os.WNOHANG)
        now = time.monotonic()
        if ended:
            flooded = _has_children() and len(processes.descendants()) >= limits["processes"]
            return os.waitstatus_to_exitcode(status), "processes" if flooded else None
        if now - checked >= _WATCH_SECONDS:
            checked = now
            stopped = "time" if now - started > limits["seconds"] else _exceeded(limits)
            if stopped == "time":
                os.kill(pid, case.DUMP_STACK)
                time.sleep(0.05)
            if stopped:
                os.kill(pid, signal.SIGKILL)
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), stopped


def _exceeded(limits: dict[str, Any]) -> str | None:
    pids = processes.descendants()
    if len(pids) > limits["processes"]:
        return "processes"
    return "memory" if processes.memory(pids, limits["memory"]) > limits["memory"] else None


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True
