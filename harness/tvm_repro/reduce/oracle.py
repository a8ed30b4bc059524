"""Decides whether a smaller case is still the same bug."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tvm_repro.passes.failure import alike, failure_of, patience
from tvm_repro.passes.locate import stages
from tvm_repro.passes.skips import CONFIRMING_RUNS
from tvm_repro.reduce.search import OutOfTimeError
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.runner import Runner
from tvm_repro.verdicts.verdict import Verdict


@dataclass(frozen=True)
class Witness:
    """A run in which the case passes, and in which every smaller one must pass too."""

    runner: Runner
    """One of its own, so that neither TVM's fork servers push out the other's."""
    outcome: Outcome
    name: str

    def passes(self, case: Case, cold: bool = False) -> bool:
        job = _variant(self.outcome, case)
        return self.runner.one(replace(job, cold=cold)).verdict is Verdict.PASS


@dataclass(frozen=True)
class Oracle:
    """Runs smaller cases, and holds each against the failure of the original."""

    runner: Runner
    failing: Outcome
    stage: str | None
    witness: Witness | None
    deadline: float
    sound: Callable[[Job], bool] = lambda job: True
    """A further test of what has passed the others."""

    def expired(self) -> bool:
        """A hang shows only at the time limit, so no run starts that could not get there."""
        run = self.failing.observations[-1]
        return time.monotonic() + (run.seconds if run.stopped else 0) >= self.deadline

    def first(self, cases: Sequence[Case]) -> int | None:
        """The index of the first case that is the same bug."""
        if self.expired():
            raise OutOfTimeError
        outcomes = self.runner.all([_variant(self.failing, case) for case in cases])
        return next((index for index, outcome in enumerate(outcomes) if self._holds(outcome)), None)

    def confirm(self, case: Case) -> Outcome | None:
        """Tests a case in new interpreters, as a user would run it."""
        failure = failure_of(self.failing)
        runs = CONFIRMING_RUNS if failure and failure.own_check else 1
        outcome = self.runner.one(replace(_variant(self.failing, case), cold=True, runs=runs))
        return outcome if self._holds(outcome) else None

    def _holds(self, outcome: Outcome) -> bool:
        job, failure = outcome.job, failure_of(outcome)
        if not (failure and outcome.verdict is self.failing.verdict and alike(self.failing, outcome)):
            return False
        # With random inputs a check may fail only now and then.
        if failure.own_check and not job.cold and not alike(self.failing, self.runner.one(job)):
            return False
        return (
            stages(self.runner, [outcome], hangs=True) == [self.stage]
            and self.sound(job)
            and (not self.witness or self.witness.passes(job.case, job.cold))
        )


def _variant(outcome: Outcome, case: Case) -> Job:
    return replace(outcome.job, case=case, runs=1, cold=False, timeout=patience(outcome), stored=False)
