"""The executor that sends its tasks to Dask workers."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distributed import Client, Future

from tvm_repro.errors import MachineError, ReproError
from tvm_repro.runs.cluster import worker
from tvm_repro.runs.cluster.dispatch import Dispatch
from tvm_repro.runs.jobs import Built, Result, Task
from tvm_repro.runs.records import Records
from tvm_repro.settings import Settings

_CONNECT_SECONDS, _WORKERLESS_SECONDS, _POLL_SECONDS = 10, 60, 0.5
_MOST_LOSSES = 3


class _Lost(Exception):
    """The worker left before it answered."""


class ClusterExecutor:
    """Sends each batch to the worker that can start it soonest, and again if that worker is lost."""

    def __init__(self, settings: Settings, sandbox: str, records: Records) -> None:
        """Workers use the same `sandbox`, so that none is less isolated than the user was told."""
        self._address, self._records = settings.scheduler, records
        repo = str(settings.repo_folder.absolute()) if settings.repo_folder else settings.repo
        self._caller = worker.Caller(uuid.uuid4().hex, replace(settings, sandbox=sandbox, repo=repo))
        self._built, self._answered = Built(0, 0), threading.Event()
        try:
            self._client: Any = Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise MachineError(f"cannot reach the Dask scheduler at {self._address}: {error}") from None

    def machines(self) -> int:
        return len(self._workers())

    def built(self) -> Built:
        return self._built

    def costs(self, commits: Sequence[str], profile: str | None) -> list[float]:
        answers = self._ask_all(self._workers(), worker.costs, commits, profile)
        return (
            [min(each) for each in zip(*answers.values(), strict=True)]
            if answers
            else self.costs(commits, profile)
        )

    def observe(self, tasks: Sequence[Task]) -> Iterator[Result]:
        dispatch = Dispatch(tasks)
        recipes = list({task.recipe.key: task.recipe for task in tasks}.values())
        running: dict[str, tuple[Future[Any], list[int]]] = {}
        losses: Counter[int] = Counter()
        while dispatch or running:
            try:
                alive = self._workers()
                dispatch.delays |= self._ask_all(alive - dispatch.delays.keys(), worker.delays, recipes)
            except ReproError as error:
                unfinished = [index for _, batch in running.values() for index in batch]
                yield from ((index, error) for index in (*unfinished, *dispatch.rest()))
                return
            for name in sorted((alive & dispatch.delays.keys()) - running.keys()):
                if batch := dispatch.take(name, alive):
                    sent = [tasks[index] for index in batch]
                    running[name] = (
                        self._submit(name, worker.observe, sent, self._records.key(sent[0])),
                        batch,
                    )
            self._answered.wait(_POLL_SECONDS)
            self._answered.clear()
            for name, (future, batch) in list(running.items()):
                if future.status != "pending" or name not in alive:
                    del running[name]
                    try:
                        yield from self._results(name, future, batch)
                    except _Lost:
                        losses[batch[0]] += 1
                        if losses[batch[0]] < _MOST_LOSSES:
                            dispatch.give_back(batch)
                        else:
                            lost = MachineError(f"{_MOST_LOSSES} workers were lost while they ran this")
                            yield from ((index, lost) for index in batch)

    def close(self) -> None:
        client = self._client
        with suppress(OSError, TimeoutError):
            names = client.nthreads()
            for future in [
                client.submit(worker.leave, self._caller.name, workers=[n], pure=False) for n in names
            ]:
                future.exception(_CONNECT_SECONDS)
        client.close()

    def _results(self, name: str, future: "Future[Any]", batch: Sequence[int]) -> list[Result]:
        try:
            results, built = self._answer(name, future)
        except ReproError as error:
            return [(index, error) for index in batch]
        self._built = Built(self._built.builds + built.builds, self._built.units + built.units)
        return [(batch[number], result) for number, result in results]

    def _workers(self) -> set[str]:
        deadline = time.monotonic() + _WORKERLESS_SECONDS
        while time.monotonic() < deadline:
            if self._client.status != "running":
                raise MachineError(f"lost the Dask scheduler at {self._address}")
            with suppress(OSError):
                if names := self._client.nthreads():
                    return set(names)
            time.sleep(_POLL_SECONDS)
        raise MachineError(
            f"the Dask scheduler at {self._address} has had no worker for {_WORKERLESS_SECONDS} s"
        )

    def _submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        # In a closure, which Dask does not search for futures as it does lists.
        caller = self._caller
        future: Future[Any] = self._client.submit(
            lambda: worker.serve(caller, function, *arguments),
            workers=[name],
            pure=False,
            key=uuid.uuid4().hex,
        )
        future.add_done_callback(lambda _: self._answered.set())  # type: ignore[no-untyped-call]
        return future

    def _ask_all(self, names: set[str], function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        futures = {name: self._submit(name, function, *arguments) for name in names}
        answers = {}
        for name, future in futures.items():
            with suppress(_Lost):
                answers[name] = self._answer(name, future)
        return answers

    def _answer(self, name: str, future: "Future[Any]") -> Any:
        while True:
            try:
                return future.result(_POLL_SECONDS)
            except TimeoutError:
                if name not in self._workers():
                    raise _Lost from None
            except ReproError:
                raise
            except Exception as error:
                if name not in self._workers():
                    raise _Lost from None
                raise MachineError(f"the worker {name} failed: {error!r}. Has it this tvm-repro?") from None
