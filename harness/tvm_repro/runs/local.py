"""Runs tasks on this machine, on a few fork servers that stay warm."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tvm_repro.data import table
from tvm_repro.environments.provider import Environments
from tvm_repro.errors import MachineError, ReproError
from tvm_repro.runs.collecting import share_collections
from tvm_repro.runs.health import Health
from tvm_repro.runs.jobs import Built, Result, Task
from tvm_repro.runs.lanes import Lane, Lanes
from tvm_repro.runs.placement import Placer
from tvm_repro.runs.pool import Pool
from tvm_repro.runs.records import Records
from tvm_repro.runs.server import Placed, Stage
from tvm_repro.runs.shimming import wants_shims
from tvm_repro.verdicts.observation import Observation

_TASK_SECONDS = 0.25
_Item = tuple[int, Placed]


class LocalExecutor:
    """Prepares the layers that tasks need, and runs the tasks side by side."""

    def __init__(self, environments: Environments, pool: Pool, records: Records, jobs: int) -> None:
        self._environments, self._pool, self._jobs = environments, pool, jobs
        self._placer = Placer(environments)
        self._health = Health(self._placer, records)

    def machines(self) -> int:
        return 1

    def costs(self, commits: Sequence[str], profile: str | None) -> list[float]:
        return self._environments.checkouts.costs(commits, profile)

    def built(self) -> Built:
        checkouts = self._environments.checkouts
        return Built(
            checkouts.native_builds, checkouts.units_compiled + self._environments.overlays.units_compiled
        )

    def observe(self, tasks: Sequence[Task]) -> Iterator[Result]:
        self._health.forget_outages()
        alone: dict[int, Placed] = {}
        for index, placed in self._prepare(tasks):
            if isinstance(placed, ReproError):
                yield index, placed
            else:
                alone[index] = _housed_by_file(placed)
        items = list(share_collections(alone).items())
        lanes = Lanes(_lanes(items))
        layers = frozenset().union(*(p.mounts for _, p in items if not p.housing.stranger))
        results: queue.Queue[tuple[int, Observation | BaseException]] = queue.Queue(4 * self._jobs)
        stopping = threading.Event()

        def work() -> None:
            while not stopping.is_set() and (taken := lanes.next(threading.current_thread())):
                index, placed = taken
                try:
                    results.put((index, self._attempt(placed, layers)))
                except BaseException as error:
                    results.put((index, error))

        for _ in range(min(self._jobs, len(items))):
            threading.Thread(target=work, daemon=True).start()
        try:
            for _ in items:
                index, result = results.get()
                if not isinstance(result, Observation | ReproError):
                    raise result
                yield index, result
        finally:
            stopping.set()

    def close(self) -> None:
        self._pool.close()

    def _prepare(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Placed | ReproError]]:
        """Install and build side by side, and only once for the tasks that need the same layers."""

        def place(task: Task) -> Placed | ReproError:
            try:
                return self._placer.place(task)
            except ReproError as error:
                return error

        def needs(task: Task) -> object:
            return task.recipe.key, task.packages

        samples = {needs(task): task for task in tasks}
        pool = ThreadPoolExecutor(self._jobs)
        prepared = dict(zip(samples, pool.map(place, samples.values()), strict=True))
        pool.shutdown()
        for index, task in enumerate(tasks):
            sample = prepared[needs(task)]
            yield index, sample if isinstance(sample, ReproError) else place(task)

    def _attempt(self, placed: Placed, layers: frozenset[Path]) -> Observation:
        try:
            return self._observe(placed, layers)
        except MachineError:
            return self._observe(placed, layers)

    def _observe(self, placed: Placed, layers: frozenset[Path]) -> Observation:
        self._health.require(placed, lambda check: self._check(check, placed, layers))
        observation = self._run(placed, layers)
        if wants_shims(placed.task, observation):
            return structs.replace(observation, shimmed=self._run(placed, layers, shims=True))
        return observation

    def _check(self, check: Placed, placed: Placed, layers: frozenset[Path]) -> Observation:
        """A health check, from the task's own parent where it can be, so that a new TVM is imported once."""
        stages = placed.stages[: _through_tvm(placed)]
        if stages and (check.housing, check.folders) == (placed.housing, placed.folders):
            observation = self._run(replace(check, stages=stages), layers)
            # A failure may come from the task's other imports.
            if not observation.status:
                return observation
        return self._run(check, layers)

    def _run(self, placed: Placed, layers: frozenset[Path], shims: bool = False) -> Observation:
        server = self._pool.take(placed, layers)
        try:
            return server.run(placed, shims)
        finally:
            self._pool.give_back(server)


def _housed_by_file(placed: Placed) -> Placed:
    """A stranger's tests of one file are one stranger's code."""
    if not (placed.housing.stranger and (test := placed.task.case.test)):
        return placed
    stranger = f"{placed.task.recipe.key}-{test.rev}-{test.file_digest}"
    return replace(placed, housing=replace(placed.housing, stranger=stranger))


def _lanes(items: list[_Item]) -> Iterator[Lane[_Item]]:
    grouped: dict[object, list[_Item]] = {}
    for item in sorted(items, key=lambda item: [_order(stage) for stage in item[1].stages]):
        grouped.setdefault((item[1].housing, item[1].task.packages), []).append(item)
    preload = table("packages")["preload"]
    for group in grouped.values():
        first = group[0][1]
        seconds = sum(preload.get(name, {}).get("seconds", 0) for s in first.stages for name in s.modules)
        yield Lane(deque(group), 0 if first.task.cold else seconds // _TASK_SECONDS)


def _through_tvm(placed: Placed) -> int:
    return next((n + 1 for n, stage in enumerate(placed.stages) if stage.modules == ("tvm",)), 0)


def _order(stage: Stage) -> tuple[str, tuple[str, ...], str]:
    return str(stage.folder), stage.modules, stage.batch
