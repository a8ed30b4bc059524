"""What runs on a worker: the local executor, on the worker's own cache and clone."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from distributed import get_worker

from tvm_repro.environments.recipe import Recipe
from tvm_repro.errors import MachineError, ReproError
from tvm_repro.progress import Silent
from tvm_repro.runs.jobs import Built, Result, Task
from tvm_repro.runs.machine import Machine, open_machine
from tvm_repro.settings import Settings

T = TypeVar("T")
_ABANDONED_SECONDS = 1800
_INSTALL_SECONDS = 5


@dataclass(frozen=True)
class Caller:
    """One command. Its fork servers stay warm from one call to the next."""

    name: str
    settings: Settings


@dataclass
class _Stay:
    stack: ExitStack = field(default_factory=ExitStack)
    turn: threading.Lock = field(default_factory=threading.Lock)
    machine: Machine | None = None
    used: float = field(default_factory=time.monotonic)


def serve(caller: Caller, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of this module with the caller's machine."""
    stays = _stays()
    for name, other in list(stays.items()):
        if (
            name != caller.name
            and not other.turn.locked()
            and time.monotonic() - other.used > _ABANDONED_SECONDS
        ):
            leave(name)
    stay = stays.setdefault(caller.name, _Stay())
    with stay.turn:
        if not stay.machine:
            cache = Path(os.environ.get("TVM_REPRO_CACHE") or Settings().cache)
            jobs = get_worker().state.nthreads
            own = replace(caller.settings, cache=cache, jobs=jobs, keep_warm=0)
            stay.machine = stay.stack.enter_context(open_machine(own, Silent(), (own.sandbox,)))
        try:
            return function(stay.machine, *arguments)
        finally:
            stay.used = time.monotonic()


def leave(name: str) -> None:
    if stay := _stays().pop(name, None):
        with stay.turn:
            stay.stack.close()


def observe(machine: Machine, tasks: Sequence[Task], key: str) -> tuple[list[Result], Built]:
    """The tasks share one environment. `key` is what the caller will store the first one's result under."""
    recipe, before = tasks[0].recipe, machine.executor.built()
    if machine.records.key(replace(tasks[0], recipe=machine.environments.resolve(recipe.spec))) != key:
        raise MachineError(
            f"the worker {get_worker().address} would run {recipe.spec} with another Python, toolchain, "
            "image or tvm-repro than this machine. Make them alike, or use one Docker base image on all."
        )
    results = list(machine.executor.observe(tasks))
    machine.cache.remember(_served(recipe), True)
    return results, machine.executor.built().since(before)


def delays(machine: Machine, recipes: Sequence[Recipe]) -> dict[str, float]:
    def delay(recipe: Recipe) -> float:
        if not recipe.toolchain:
            return 0 if machine.cache.recall(_served(recipe), bool) else _INSTALL_SECONDS
        try:
            return machine.environments.checkouts.cost(recipe.spec).seconds
        except ReproError:  # Its run will report that.
            return _ABANDONED_SECONDS

    return {recipe.key: delay(recipe) for recipe in recipes}


def costs(machine: Machine, commits: Sequence[str], profile: str | None) -> list[float]:
    return machine.executor.costs(commits, profile)


def _served(recipe: Recipe) -> str:
    return f"served-{recipe.key}"


def _stays() -> dict[str, _Stay]:
    stays: dict[str, _Stay] = vars(get_worker()).setdefault("tvm_repro_stays", {})
    return stays
