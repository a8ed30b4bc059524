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

from . import case, processes, stages
from .clock import IMPORT_SECONDS, Clock, most_seconds

_HELD_SECONDS = 2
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

    def ends_with(self, text: str) -> bool:
        return self._data.endswith(text.encode())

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
    reply = _attempt(request, scratch, private)
    loaded = request["stages"][: reply["progress"].count(stages.LOADED)]
    if loaded != request["stages"] and reply["clean"] and reply["stopped"] != "stall":
        # An import failed ahead of the case, which must meet that failure itself.
        reply = _attempt({**request, "stages": loaded}, scratch, private)
    return reply


def _attempt(request: dict[str, Any], scratch: list[str], private: list[int]) -> dict[str, Any]:
    home = Path(scratch[0], "case")
    home.mkdir()
    output, report, stack, ready = streams = tuple(
        map(_Stream, (_OUTPUT_KEPT, _REPORT_KEPT, _OUTPUT_KEPT, _OUTPUT_KEPT))
    )
    pid = os.fork()
    if pid == 0:
        try:
            for descriptor in (*private, *(stream.reader for stream in streams)):
                os.close(descriptor)
            os.dup2(output.writer, 1)
            os.dup2(output.writer, 2)
            processes.become_ordinary()
            restrict(request["limits"])
            request = {**request, "home": str(home), "report": report.writer, "stack": stack.writer}
            request["ready"] = ready.writer
            if request["cold"]:
                os.set_inheritable(ready.writer, True)
            else:
                stages.finish(request)
            case.start(request)
        finally:
            os._exit(1)
    for stream in streams:
        os.close(stream.writer)
    status, stopped, clock = _watch(pid, streams, ready, request["limits"])
    processes.kill_descendants(pid)
    disk_full = shutil.disk_usage(scratch[0]).free < _NEARLY_FULL
    return {
        "progress": ready.finish(),
        "status": status,
        "stopped": stopped,
        "seconds": clock.seconds,
        "waited": clock.elapsed - clock.seconds,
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
    pid: int, streams: tuple[_Stream, ...], ready: _Stream, limits: dict[str, Any]
) -> tuple[int, str | None, Clock]:
    """Read the case's streams until it ends. Gives its exit code, the limit that ended it, and its time."""
    reading = {stream.reader: stream for stream in streams}
    clock, allowed = Clock([]), limits["seconds"] + IMPORT_SECONDS
    checked = time.monotonic()
    while True:
        for reader in select.select(list(reading), [], [], _WATCH_SECONDS if reading else 0.001)[0]:
            if not reading[reader].read():
                del reading[reader]
            elif reader == ready.reader and ready.ends_with(stages.BEGAN):
                del reading[reader]
                clock, allowed = Clock([pid]), limits["seconds"]
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            clock.tick([])
            flooded = _has_children() and len(processes.descendants()) >= limits["processes"]
            return os.waitstatus_to_exitcode(status), "processes" if flooded else None, clock
        if time.monotonic() - checked >= _WATCH_SECONDS:
            checked, pids = time.monotonic(), processes.descendants()
            clock.tick(pids or [pid])
            stopped = _out_of_time(clock, allowed) or _exceeded(pids, limits)
            if stopped == "time":
                _dump_stack(pid, streams[2])
            if stopped:
                os.kill(pid, signal.SIGKILL)
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), stopped, clock


def _out_of_time(clock: Clock, allowed: float) -> str | None:
    """A `stall` is the machine's fault, and says nothing of the case."""
    if clock.seconds > allowed:
        return "time"
    stalled = clock.held > allowed + _HELD_SECONDS or clock.elapsed > most_seconds(allowed)
    return "stall" if stalled else None


def _dump_stack(pid: int, stack: _Stream) -> None:
    os.kill(pid, case.DUMP_STACK)
    select.select([stack.reader], [], [], 1)
    time.sleep(0.05)


def _exceeded(pids: list[int], limits: dict[str, Any]) -> str | None:
    if len(pids) > limits["processes"]:
        return "processes"
    return "memory" if processes.memory(pids, limits["memory"]) > limits["memory"] else None


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True
