"""Counts the time that a case really had, so that a busy or paused machine uses up no limit."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

IMPORT_SECONDS = 30
"""What the imports ahead of a case may take, beyond its own limit."""
_LONGEST_TICK = 1
# Stopped by a signal, stopped by a debugger, and waiting for a disk.
_HELD = (b"T", b"t", b"D")


def most_seconds(limit: float) -> float:
    """How long a run may take by the wall clock before the machine counts as too busy for it."""
    return 10 * limit + 30


class Clock:
    """Wall time, less (on Linux) the time for which the case was stopped or waited for a core."""

    def __init__(self, pids: list[int]) -> None:
        self.held = 0.0
        """Seconds for which the case, or this process too, was stopped."""
        self._queued = self._computed = 0.0
        self._threads = _threads(pids)
        self._started = self._ticked = time.monotonic()

    @property
    def elapsed(self) -> float:
        return self._ticked - self._started

    @property
    def seconds(self) -> float:
        # Threads that wait for one another are not kept waiting by the machine.
        return min(max(self.elapsed - self.held - self._queued, self._computed), self.elapsed)

    def tick(self, pids: list[int]) -> None:
        now, threads = time.monotonic(), _threads(pids)
        if any(map(_is_held, pids)):
            self.held += now - self._ticked
        else:
            self.held += max(now - self._ticked - _LONGEST_TICK, 0)
        waits = [0.0]
        for thread, (computed, queued) in threads.items():
            computed_before, queued_before = self._threads.get(thread, (0, 0))
            self._computed += computed - computed_before
            waits.append(queued - queued_before)
        self._queued += max(waits)
        self._ticked, self._threads = now, threads


def _threads(pids: list[int]) -> dict[str, tuple[float, float]]:
    """The seconds that each thread has spent on a core, and in the queue for one."""
    found = {}
    for pid in pids:
        with suppress(OSError, ValueError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                computed, queued, _ = (thread / "schedstat").read_bytes().split()
                found[thread.name] = int(computed) / 1e9, int(queued) / 1e9
    return found


def _is_held(pid: int) -> bool:
    with suppress(OSError, IndexError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] in _HELD
    return False
