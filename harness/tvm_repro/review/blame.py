"""Decides whether a test that fails only with a change is broken by it.

A wheel is not the change's base. There a sound change can fail, for want of a commit between the two.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.review.model import Effect, Role
from tvm_repro.review.pairs import Method, Pair
from tvm_repro.review.trials import Side, Trial, in_new_interpreters, missing_names, repeated, side_of
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.workbench import Workbench


class Blame:
    """Confirms the fixes and breaks that one pair shows."""

    def __init__(
        self, bench: Workbench, change: ChangeSet, pair: Pair, others: Callable[[], Sequence[Pair]]
    ) -> None:
        """`others` gives pairs for a second opinion."""
        self._runner, self._change, self._pair, self._others = bench.runner, change, pair, others
        self._history = bench.environments.checkouts.history
        self._steady = False

    def confirmed(self, trials: Sequence[Trial]) -> list[Trial]:
        found = repeated(self._runner, trials)
        broken = {place: trial for place, trial in enumerate(found) if trial.effect is Effect.BROKEN}
        if broken and self._pair.method is not Method.EXACT:
            broken = dict(zip(broken, self._elsewhere(list(broken.values())), strict=True))
        for place, trial in broken.items():
            # New interpreters are slow. Once they have upheld one break, the answer stands without more.
            if not trial.doubt and not self._steady:
                trial = in_new_interpreters(self._runner, trial)
                self._steady = not trial.doubt
            found[place] = trial
        return [self._fairly_failing(trial) for trial in found]

    def _elsewhere(self, trials: Sequence[Trial]) -> list[Trial]:
        pairs = self._others()
        outcomes = iter(self._runner.all([Job(trial.case, pair.after) for trial in trials for pair in pairs]))
        return [
            replace(trial, doubt=self._doubt(trial, [(pair, next(outcomes)) for pair in pairs]))
            for trial in trials
        ]

    def _doubt(self, trial: Trial, opinions: Sequence[tuple[Pair, Outcome]]) -> str | None:
        """A break stands if no other pair passes with the change, and one shows it with no name missing."""
        for pair, after in opinions:
            if side_of(after) is Side.PASSES:
                return f"it passes with the change on {pair}, though here it fails: {trial.detail}"
        drift = self._drift(self._pair, trial.after)
        return None if drift and any(self._breaks_plainly(*each) for each in opinions) else drift

    def _breaks_plainly(self, pair: Pair, after: Outcome) -> bool:
        if side_of(after) is not Side.FAILS or self._drift(pair, after):
            return False
        return side_of(self._runner.one(Job(after.job.case, pair.before))) is Side.PASSES

    def _fairly_failing(self, trial: Trial) -> Trial:
        if trial.effect is Effect.FAILS and trial.role is not Role.EXISTING and missing_names(trial.after):
            return replace(trial, doubt=self._drift(self._pair, trial.after))
        return trial

    def _drift(self, pair: Pair, after: Outcome) -> str | None:
        """Whether the failure is about a name in which the wheel differs from the change's base."""
        if not pair.wheel:
            return None
        folders = ["src", "include"] if pair.method is Method.TREE else ["src", "include", "python"]
        for name in sorted(missing_names(after)):
            if pair.wheel.commit and not self._change.submodule:
                ends = (pair.wheel.commit, self._change.base)
                pattern = f"-G(^|[^[:alnum:]_]){name}([^[:alnum:]_]|$)"
                if not self._history.git.run(
                    "diff-tree", "-r", "--name-only", pattern, *ends, "--", *folders
                ):
                    continue
            return f"it fails on `{name}`, in which {pair.wheel.spec} may differ from the change's base"
        return None
