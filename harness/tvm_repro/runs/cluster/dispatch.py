"""Which work a free worker takes next. Pure."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from tvm_repro.runs.jobs import Task

_BATCH = 16
"""Enough tasks to share their imports, and few enough that a lost worker wastes little."""
_WORTH_COPYING_SECONDS = 15


class Dispatch:
    """The tasks that no worker has yet, in a queue for each environment."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._queues: dict[str, deque[int]] = {}
        for index in sorted(range(len(tasks)), key=lambda index: tasks[index].packages):
            self._queues.setdefault(tasks[index].recipe.key, deque()).append(index)
        self.delays: dict[str, dict[str, float]] = {}
        """For each worker, the seconds until it could run each environment."""

    def __bool__(self) -> bool:
        return bool(self._queues)

    def take(self, worker: str, alive: Collection[str]) -> list[int]:
        """Some tasks of one environment, or none if all that is left is better done elsewhere."""
        own = self.delays[worker]
        others = [delays for name, delays in self.delays.items() if name != worker and name in alive]

        def regret(key: str) -> float:
            return own[key] - min((delays[key] for delays in others), default=own[key])

        key = min(self._queues, key=lambda key: (regret(key), own[key]), default=None)
        if key is None or (regret(key) > _WORTH_COPYING_SECONDS and _held(key, others)):
            return []
        queue, own[key] = self._queues[key], 0
        batch = [queue.popleft() for _ in range(min(_BATCH, len(queue)))]
        if not queue:
            del self._queues[key]
        return batch

    def give_back(self, batch: Sequence[int]) -> None:
        self._queues.setdefault(self._tasks[batch[0]].recipe.key, deque()).extend(batch)

    def rest(self) -> list[int]:
        return [index for queue in self._queues.values() for index in queue]


def _held(key: str, others: Sequence[Mapping[str, float]]) -> bool:
    return any(not delays[key] for delays in others)
