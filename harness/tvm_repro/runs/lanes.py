"""Hands out tasks so that each worker keeps the imports that it has paid for."""

import threading
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Lane(Generic[T]):
    """Tasks that start with the same imports."""

    items: deque[T]
    entry_cost: float
    """What a worker pays to join it, in tasks."""


class Lanes(Generic[T]):
    """A worker follows one lane. When none is left, it takes the far half of someone else's."""

    def __init__(self, lanes: Iterable[Lane[T]]) -> None:
        self._free = sorted(lanes, key=lambda lane: lane.entry_cost + len(lane.items))
        self._taken: dict[Hashable, Lane[T]] = {}
        self._guard = threading.Lock()

    def next(self, worker: Hashable) -> T | None:
        """The worker's next item, or None when it is done."""
        with self._guard:
            lane = self._taken.get(worker)
            if not (lane and lane.items):
                lane = self._free.pop() if self._free else self._steal()
                if not lane:
                    return None
                self._taken[worker] = lane
            return lane.items.popleft()

    def _steal(self) -> Lane[T] | None:
        victim = max(self._taken.values(), key=lambda lane: len(lane.items) - lane.entry_cost, default=None)
        if not victim or len(victim.items) <= victim.entry_cost:
            return None
        share = max(int(len(victim.items) - victim.entry_cost) // 2, 1)
        return Lane(deque(reversed([victim.items.pop() for _ in range(share)])), victim.entry_cost)
