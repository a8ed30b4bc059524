"""How often to repeat a case before trusting a pass, and how sure that makes an answer."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tvm_repro.bisect.core.finding import NeedProbes, Stop
from tvm_repro.bisect.core.probes import PASSING, Behaviour, Result, Target
from tvm_repro.bisect.core.state import State

FRESH_RUNS = 3
"""For each TVM of the pair behind a result, while no two runs have disagreed. Two pairs share them."""
RAREST_UNSEEN = 0.3
"""When every run passes, they go on until a failure this frequent would have shown."""
_FAILURES_FOR_A_RATE = 4
_MOST_RUNS = 512
# While searching, a false pass only costs time: the final pair would expose it.
_MISSED_WHILE_SEARCHING = 0.02


class Proof(NamedTuple):
    """How sure it is that the TVMs of some pairs differ."""

    confidence: float
    shortfall: Stop | None = None
    """Why the runs stopped before the confidence that was asked for."""


def runs_to_show(rate: float, missed: float) -> int:
    return min(math.ceil(math.log(missed) / math.log(1 - rate)), _MOST_RUNS)


class Repeats:
    """What the log says of how flaky some failures are."""

    def __init__(self, state: State, behaviours: Collection[Behaviour | None]) -> None:
        self._state, self._log = state, state.log
        self._failing = {
            target: result
            for target, result in state.log.results.items()
            if result.behaviour in behaviours and result.behaviour not in (None, PASSING)
        }
        self.flaky = any(result.flaky for result in self._failing.values())
        self.failures = sum(result.hits for result in self._failing.values())
        self.runs = sum(result.fresh for result in self._failing.values())

    def settle(self, targets: Iterable[Target]) -> NeedProbes | Stop | None:
        """Repeat the targets that pass, until a flaky failure would have shown."""
        if not self.flaky:
            return None
        if self.failures < _FAILURES_FOR_A_RATE:
            target, result = max(self._failing.items(), key=lambda item: (item[1].flaky, item[1].fresh))
            if result.fresh >= _MOST_RUNS:
                return Stop.TOO_RARE
            return self._state.require([target], _doubled(result))
        results = self._log.results
        enough = runs_to_show(self.failures / (self.runs + 2), _MISSED_WHILE_SEARCHING)
        passing = [target for target in targets if self._log.behaviour(target) == PASSING]
        if short := [target for target in passing if results[target].fresh < enough]:
            return self._state.require(short, min(enough, *(_doubled(results[each]) for each in short)))
        return None

    def prove(self, pairs: Sequence[tuple[Target, Target]]) -> Proof | NeedProbes:
        """Run both TVMs of each pair in new interpreters, until it is sure that they differ."""
        targets = [target for pair in pairs for target in pair]
        if unmet := self._state.require(targets, math.ceil(FRESH_RUNS / len(pairs))):
            return unmet if isinstance(unmet, NeedProbes) else Proof(0, unmet)
        doubt, shortfall = 0.0, None
        for pair in pairs if self.flaky else ():
            passing, failing = sorted(pair, key=lambda target: self._log.behaviour(target) != PASSING)
            if self._log.behaviour(passing) == PASSING:
                unmet = self._separate(passing, failing, len(pairs))
                if isinstance(unmet, NeedProbes):
                    return unmet
                shortfall = unmet or shortfall
                doubt += self._doubt(passing, failing)
        return Proof(max(1 - doubt, 0), shortfall)

    def _separate(self, passing: Target, failing: Target, shares: int) -> NeedProbes | Stop | None:
        if self._doubt(passing, failing) <= (1 - self._state.options.confidence) / shares:
            return None
        calm, loud = self._log.results[passing].fresh, self._log.results[failing].fresh
        if min(calm, loud) >= _MOST_RUNS:
            return Stop.TOO_RARE
        runs = loud if calm < loud else loud + max(loud // 3, 4)
        return self._state.require([passing, failing], runs)

    def _doubt(self, passing: Target, failing: Target) -> float:
        """Were the two alike, each failure would be as likely to fall on one as on the other.

        That holds at any rate. The first failure is what chose this pair, so it does not count, and
        every target that passes might have been chosen in the same way.
        """
        results = self._log.results
        calm, loud = results[passing].fresh, results[failing].fresh
        chances = sum(result.behaviour == PASSING for result in results.values())
        return min(chances * max(loud / (calm + loud), 0.5) ** (results[failing].hits - 1), 1)


def _doubled(result: Result) -> int:
    return max(2 * result.fresh, FRESH_RUNS + 1)
