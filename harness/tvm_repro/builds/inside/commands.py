"""How the driver runs commands, and how many at once."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .job import MACHINE_FAULT, STEP, Job


class StepError(Exception):
    """A command failed. Its argument is the command's output."""


def step(title: str) -> None:
    print(STEP + title, flush=True)


def run(*command: str | Path) -> None:
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        for line in child.stdout or ():
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
            lines.append(line)
    if child.returncode < 0:
        print(f"{MACHINE_FAULT}{command[0]} was killed by signal {-child.returncode}")
    if child.returncode:
        raise StepError(os.fsdecode(b"".join(lines)))


def ask(*command: str | Path) -> str:
    return os.fsdecode(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def ninja(job: Job, folder: Path, targets: list[str]) -> None:
    """With as many jobs as were asked for, or as fit in memory."""
    if targets:
        run(job.ninja, "-C", folder, "-j", str(max(1, min(job.jobs, free_mib() // job.job_mib))), *targets)


def free_mib() -> int:
    kib = [sys.maxsize]
    with suppress(OSError):
        kib += map(int, re.findall(r"MemAvailable: *([0-9]+) kB", Path("/proc/meminfo").read_text()))
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            kib.append(int(Path(limit).read_text()) >> 10)
    return min(kib) >> 10
