"""What a benchmark is given, and what it answers."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tvm_repro.settings import Settings


@dataclass(frozen=True)
class Run:
    folder: Path
    """Empty, and this benchmark's own."""
    settings: Settings
    """Its cache holds wheels and packages, and no results or builds."""
    quick: bool
    """Use only the smallest inputs."""
    repo: str | None = None
    """A TVM clone, for the areas that read real history. They compile nothing of it."""


@dataclass(frozen=True)
class Figure:
    what: str
    ours: float
    baseline: float
    against: str
    """What the baseline is."""
    unit: str = "s"
    goal: float | None = None
    """The least `baseline / ours` that is aimed for."""


@dataclass(frozen=True)
class Score:
    """A figure with no baseline beside it."""

    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None


@dataclass
class Spent:
    wall: float = 0
    cpu: float = 0
    """Of this process, and of the descendants that were waited for."""


@contextmanager
def timed() -> Iterator[Spent]:
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    spent, wall, used = Spent(), time.perf_counter(), cpu()
    yield spent
    spent.wall, spent.cpu = time.perf_counter() - wall, cpu() - used
