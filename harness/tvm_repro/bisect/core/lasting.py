"""Checks that a commit which made a change is also why the new end has it."""

from collections.abc import Sequence

from tvm_repro.bisect.core.beliefs import Bracket
from tvm_repro.bisect.core.experiments import Experiments
from tvm_repro.bisect.core.finding import NeedProbes, Note, Remark, Stop, note
from tvm_repro.bisect.core.probes import Experiment, Target
from tvm_repro.bisect.core.state import State

_MOST_FREE_PROBES = 8
_MOST_REVERTS = 64


class Lasting:
    """Probes where a change may have gone and come again.

    A later commit of the old side moves the bracket, so nothing else need be done with these probes.
    """

    def __init__(
        self,
        state: State,
        bracket: Bracket,
        experiments: Experiments,
        ends: Sequence[Target],
        profile: str | None,
    ) -> None:
        self._state, self._bracket, self._experiments = state, bracket, experiments
        self._commits, self._ends, self._profile = bracket.commits, ends, profile

    def check(self, step: int) -> NeedProbes | Note | None:
        """What remains doubtful, once there is nothing more to probe."""
        commits, end = self._commits, self._ends[-1]
        if len(commits.steps) - step < 3 or commits.places.get(end.commit) != len(commits.steps):
            return None
        found = self._look(step)
        return note(Remark.LASTING_UNCHECKED, end, found) if isinstance(found, Stop) else found

    def _look(self, step: int) -> NeedProbes | Stop | Note | None:
        lasts = self._undone(step)
        if not isinstance(lasts, bool | None):
            return lasts
        twins = [twin.step for twin in self._state.facts.twins(self._commits, step) if twin.step > step]
        exact = self._bracket.steps == range(step, step + 1)
        if exact and twins and isinstance(unmet := self._probe(twins[-1]), NeedProbes):
            return unmet
        if lasts:
            return None
        odds = self._state.facts.odds(self._commits, self._ends)
        suspects = sorted(range(step + 1, len(odds)), key=lambda each: -odds[each])
        if unmet := self._probe_free_commits(step, suspects):
            return unmet
        if lasts is None:
            return None
        for suspect in [each for each in suspects if self._commits.steps[each].units == 0][:_MOST_REVERTS]:
            undone = self._undone(suspect)
            if not isinstance(undone, bool | None):
                return undone
            if undone and isinstance(unmet := self._probe(suspect), NeedProbes):
                return unmet
        return note(Remark.MAY_NOT_LAST, self._ends[-1])

    def _undone(self, step: int) -> NeedProbes | Stop | bool | None:
        """Whether taking a step out at the new end gives the old outcome, if that can be told cheaply."""
        moved = self._commits.steps[step]
        experiment = Experiment(self._ends[-1], (moved.sha,), revert=True)
        shown = [trial.flipped for trial in self._bracket.trials if trial.pair.experiment == experiment]
        if True in shown or False in shown:
            return True in shown
        if not moved.movable or moved.units is None:
            return None
        if not (offer := next(self._experiments.untried(experiment), None)):
            return None
        asked = self._state.ask([offer])
        return None if asked in (Stop.NO_BUILD, Stop.NO_TOOLS) else asked

    def _probe_free_commits(self, step: int, suspects: Sequence[int]) -> NeedProbes | Stop | None:
        commits = self._commits
        later = range(step + 2, len(commits.steps))
        if sum(point in later for point in self._bracket.targets) >= _MOST_FREE_PROBES:
            return None
        # Just after a commit that may have mended it, and just before one that may have done it again.
        own = set(commits.steps[step].paths)
        mended = [n + 1 for n in sorted(suspects, reverse=True) if not own.isdisjoint(commits.steps[n].paths)]
        prices = self._state.facts.prices([commits.target(point, self._profile) for point in later])
        for point in (*mended, *suspects):
            if point in later and not prices[point - later.start] and (unmet := self._probe(point)):
                return unmet
        return None

    def _probe(self, point: int) -> NeedProbes | Stop | None:
        if point in self._bracket.targets:
            return None
        return self._state.require([self._commits.target(point, self._profile)])
