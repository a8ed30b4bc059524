"""Finds, measures and ends the processes below this one. All but the ending needs Linux."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_SET_DUMPABLE = 4
_SET_CHILD_SUBREAPER = 36


def take_charge() -> None:
    """Adopt orphans, and keep cases from reading or writing this process through /proc or ptrace."""
    _prctl(_SET_CHILD_SUBREAPER, 1)
    _prctl(_SET_DUMPABLE, 0)


def become_ordinary() -> None:
    os.setsid()
    _prctl(_SET_DUMPABLE, 1)
    with suppress(OSError):
        # When memory runs out, the kernel should kill the case and not its supervisor.
        Path("/proc/self/oom_score_adj").write_text("1000")


def descendants() -> list[int]:
    listed = Path(f"/proc/self/task/{os.getpid()}/children").exists()
    children_of = _listed_children if listed else _all_children().__getitem__
    found = list(children_of(os.getpid()))
    for pid in found:
        found.extend(children_of(pid))
    return found


def _listed_children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (thread / "children").read_bytes().split())
    return found


def _all_children() -> dict[int, list[int]]:
    """The slow way, for a kernel that keeps no lists."""
    children = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            children[int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1])].append(
                int(entry.name)
            )
    return children


def threads() -> int:
    """How many this process has."""
    return len(list(Path("/proc/self/task").glob("*")))


def memory(pids: list[int], limit: int) -> int:
    """Bytes in use. Pages shared between forks are slow to count once, so that waits until it matters."""
    rough = _kilobytes(pids, "status", (b"RssAnon:", b"RssShmem:", b"VmSwap:")) * 1024
    if rough <= limit or len(pids) == 1:
        return rough
    return _kilobytes(pids, "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")) * 1024


def kill_descendants(leader: int | None = None) -> None:
    if leader:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in descendants():
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)


def _kilobytes(pids: list[int], file: str, fields: tuple[bytes, ...]) -> int:
    total = 0
    for pid in pids:
        with suppress(OSError):
            lines = Path(f"/proc/{pid}/{file}").read_bytes().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(fields))
    return total


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
