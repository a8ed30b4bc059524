"""Runs tasks on this machine, on a few fork servers that stay warm."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import takewhile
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
from tvm_repro.runs.records import Records
from tvm_repro.runs.server import Placed, Server, Stage
from tvm_repro.runs.shimming import wants_shims
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.store.cache import Cache
from tvm_repro.verdicts.observation import Observation

_TASK_SECONDS = 0.25
_Item = tuple[int, Placed]


class LocalExecutor:
    def __init__(
        self, environments: Environments, sandbox: Sandbox, cache: Cache, records: Records, jobs: int
    ) -> None:
        self._environments, self._sandbox, self._cache, self._jobs = environments, sandbox, cache, jobs
        self._placer = Placer(environments)
        self._health = Health(self._placer, records)
        self._idle: list[Server] = []
        self._guard = threading.Lock()

    def machines(self) -> int:
        return 1

    def costs(self, commits: Sequence[str], profile: str | None) -> list[float]:
        return self._environments.checkouts.costs(commits, profile)

    def built(self) -> Built:
        checkouts = self._environments.checkouts
        return Built(checkouts.native_builds, checkouts.units_compiled)

    def observe(self, tasks: Sequence[Task]) -> Iterator[Result]:
        self._health.forget_outages()
        alone: dict[int, Placed] = {}
        for index, placed in self._prepare(tasks):
            if isinstance(placed, ReproError):
                yield index, placed
            else:
                alone[index] = _housed_by_file(placed)
        shared, later = share_collections(alone), []
        for index, result in self._observe_all(list(shared.items())):
            # A run with shims must collect for itself, so it waits until the others are done with theirs.
            if (
                _is_collected(shared[index])
                and isinstance(result, Observation)
                and wants_shims(shared[index].task, result)
            ):
                later.append((index, alone[index]))
            else:
                yield index, result
        yield from self._observe_all(later)

    def _observe_all(self, items: list[_Item]) -> Iterator[Result]:
        lanes = Lanes(_lanes(items))
        layers = frozenset().union(*(p.mounts for _, p in items if not p.housing.stranger))
        results: queue.Queue[tuple[int, Observation | BaseException]] = queue.Queue(4 * self._jobs)
        stopping = threading.Event()

        def work() -> None:
            while not stopping.is_set() and (taken := lanes.next(threading.current_thread())):
                (index, placed), following = taken
                try:
                    results.put((index, self._attempt(placed, following and following[1], layers)))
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
        with self._guard, ThreadPoolExecutor(self._jobs) as pool:
            list(pool.map(Server.close, self._idle))
            self._idle.clear()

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

    def _attempt(self, placed: Placed, following: Placed | None, layers: frozenset[Path]) -> Observation:
        try:
            return self._observe(placed, following, layers)
        except MachineError:
            return self._observe(placed, following, layers)

    def _observe(self, placed: Placed, following: Placed | None, layers: frozenset[Path]) -> Observation:
        # Up to TVM itself, imports are always worth keeping: the next call may want them too.
        depth = max(_shared(placed.stages, following.stages if following else ()), _through_tvm(placed))
        self._health.require(placed, lambda check: self._run(check, layers, _through_tvm(check)))
        observation = self._run(placed, layers, depth)
        if not _is_collected(placed) and wants_shims(placed.task, observation):
            return structs.replace(observation, shimmed=self._run(placed, layers, depth, shims=True))
        return observation

    def _run(self, placed: Placed, layers: frozenset[Path], depth: int, shims: bool = False) -> Observation:
        with self._guard:
            fitting = [s for s in self._idle if s.housing == placed.housing and s.layers >= placed.mounts]
            server = max(fitting, key=lambda s: _shared(s.stages, placed.stages), default=None)
            if server:
                self._idle.remove(server)
        if not server:
            shown = placed.mounts if placed.housing.stranger else layers | placed.mounts
            server = Server(self._sandbox, self._cache, placed.housing, shown)
        try:
            return server.run(placed, depth, shims)
        finally:
            self._give_back(server)

    def _give_back(self, server: Server) -> None:
        """Once it is in the pool, it is another thread's."""
        if not server.usable:
            server.close()
            return
        with self._guard:
            self._idle.append(server)
            spare = self._idle.pop(0) if len(self._idle) > self._jobs else None
        if spare:
            spare.close()


def _is_collected(placed: Placed) -> bool:
    return bool(placed.stages and placed.stages[-1].tests)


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


def _order(stage: Stage) -> tuple[str, tuple[str, ...], str]:
    return str(stage.folder), stage.modules, stage.tests.script.digest if stage.tests else ""


def _shared(first: Sequence[object], second: Sequence[object]) -> int:
    return sum(takewhile(bool, (one == other for one, other in zip(first, second, strict=False))))


def _through_tvm(placed: Placed) -> int:
    return next((n + 1 for n, stage in enumerate(placed.stages) if stage.modules == ("tvm",)), 0)
