"""Gathers the runs of one task until there are enough that can be believed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tvm_repro.verdicts.observation import Observation


class Run(NamedTuple):
    """What is stored, and the part of it that is judged: itself, or its second run with shims."""

    stored: Observation
    counted: Observation


def standing(observations: Iterable[Observation]) -> list[Observation]:
    """Those that still count, given oldest first: a complete run overrules the timeouts before it."""
    complete, timeouts = [], []
    for observation in observations:
        if observation.stopped == "time":
            timeouts.append(observation)
        else:
            complete.append(observation)
            timeouts.clear()
    return complete + timeouts


@dataclass
class Tally:
    """Runs come in rounds. A timeout counts only at the end of one, and only if a second one confirms it."""

    wanted: int
    observations: list[Observation]
    confirms: bool = True
    _timeouts: list[Run] = field(default_factory=list)
    _doubted: Run | None = None

    @property
    def missing(self) -> int:
        return max(self.wanted - len(self.observations), 0)

    def add(self, run: Run) -> list[Run]:
        """Gives the runs that can now be stored."""
        if run.counted.stopped == "time":
            self._timeouts.append(run)
            return []
        self.observations = standing([*self.observations, run.counted])
        return [run]

    def end_round(self) -> list[Run]:
        """Gives the runs that can now be stored."""
        timeouts, self._timeouts = self._timeouts, []
        seen_before = self._doubted or any(each.stopped == "time" for each in self.observations)
        if self.confirms and len(timeouts) == 1 and not seen_before:
            self._doubted = timeouts[0]
            return []
        self._doubted = None
        self.observations += [run.counted for run in timeouts]
        return timeouts
