"""Runs cases on a pair, and decides what the change does to each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from tvm_repro.environments.specs import Spec
from tvm_repro.overlays.refusal import Refusal
from tvm_repro.repros.case import Case
from tvm_repro.review.model import Effect, Role
from tvm_repro.review.pairs import Pair
from tvm_repro.runs.coverage import TRACING, FunctionRun, functions_run
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.runner import Runner
from tvm_repro.verdicts.verdict import Verdict

# A test that fails by chance half the time gets through these once in 4,000 times.
_RUNS_FOR_A_BREAK = 6
_RUNS_FOR_A_FIX = 2
_NEW_INTERPRETERS = 2
_MISSING_NAME = re.compile(
    r"(?:name|attribute|argument|module named|global function|when calling):? ['`\"]?(?:[\w.]*\.)?(\w+)"
    r"|(\w+)\(\) (?:takes|missing)"
)
_LOOKUP_ERRORS = {"NameError", "AttributeError", "ImportError", "TypeError", "ValueError"}


class Side(Enum):
    """What one side of a pair shows."""

    PASSES = auto()
    FAILS = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Trial:
    """One case on the two sides of a pair."""

    case: Case
    role: Role
    after: Outcome
    before: Outcome | None = None
    """None where it passes after the change without running any of it."""
    functions: Sequence[FunctionRun] = ()
    """What it ran after the change."""
    doubt: str | None = None
    """Why a difference between the sides is not put down to the change."""

    @property
    def effect(self) -> Effect:
        if self.doubt:
            return Effect.UNCLEAR
        before, after = side_of(self.before or self.after), side_of(self.after)
        # An overlay that was never entered gave the wheel's own outcome, but a failure there shows nothing.
        if Refusal.UNREACHED in self._refusals and Side.PASSES in (before, after):
            return Effect.PASSES
        # The crash may be the overlay's own, and only a build can tell.
        if self.after.refusal is Refusal.CRASHED and before is Side.PASSES:
            return Effect.UNCLEAR
        if Side.UNKNOWN in (before, after):
            return Effect.NO_ANSWER
        if after is Side.PASSES:
            return Effect.PASSES if before is Side.PASSES and not self._uses_new_api else Effect.FIXED
        if before is Side.PASSES:
            return Effect.BROKEN
        mute = (Verdict.INCOMPATIBLE, Verdict.TIMEOUT, Verdict.LIMIT)
        return Effect.NO_ANSWER if self.after.verdict in mute else Effect.FAILS

    @property
    def detail(self) -> str | None:
        if self.effect is Effect.PASSES:
            return None
        outcomes = [each for each in (self.after, self.before) if each and each.verdict is not Verdict.PASS]
        return self.doubt or next((str(each.signature or each.reason) for each in outcomes), None)

    @property
    def settled(self) -> bool:
        """False if another pair might give the case a better answer."""
        return side_of(self.after) is not Side.FAILS and (not self._refusals or self.effect is Effect.PASSES)

    @property
    def _refusals(self) -> list[Refusal]:
        return [each.refusal for each in (self.after, self.before) if each and each.refusal]

    @property
    def _uses_new_api(self) -> bool:
        """Whether it passed before only because a shim gave it a name that the change brings."""
        return self.role is Role.OWN and bool(self.before and set(self.before.shims) - set(self.after.shims))


def side_of(outcome: Outcome) -> Side:
    if outcome.verdict is Verdict.PASS:
        return Side.PASSES
    if outcome.verdict is Verdict.INVALID:
        # A skipped test raises nothing.
        return Side.FAILS if any(each.raised for each in outcome.observations) else Side.UNKNOWN
    if outcome.verdict is Verdict.UNBUILDABLE:
        return Side.UNKNOWN if outcome.refusal else Side.FAILS
    failures = (Verdict.BUG, Verdict.DIFFERENT, Verdict.INCOMPATIBLE, Verdict.TIMEOUT, Verdict.LIMIT)
    return Side.FAILS if outcome.verdict in failures else Side.UNKNOWN


def traced(case: Case, pair: Pair, side: Spec, timeout: float | None = None) -> Job:
    """An overlay tells by itself whether its C++ ran, and tracing would cost it another run."""
    return Job(case, side, tool=TRACING if pair.in_python else None, timeout=timeout)


def functions_of(outcome: Outcome) -> list[FunctionRun]:
    return functions_run(outcome.observations[0]) if outcome.observations else []


def on_both_sides(runner: Runner, pair: Pair, cases: Sequence[tuple[Case, Role]]) -> list[Trial]:
    outcomes = runner.all(
        [traced(case, pair, side) for case, _ in cases for side in (pair.after, pair.before)]
    )
    return [
        Trial(case, role, after, before, functions_of(after))
        for (case, role), after, before in zip(cases, outcomes[::2], outcomes[1::2], strict=True)
    ]


def repeated(runner: Runner, trials: Sequence[Trial]) -> list[Trial]:
    """The trials, with a doubt on each fix or break that does not hold in more runs.

    Many of TVM's tests draw unseeded random inputs. These runs have no tracer, and the usual time limit.
    """

    def jobs(trial: Trial) -> list[Job]:
        assert trial.before
        runs = _RUNS_FOR_A_BREAK if trial.effect is Effect.BROKEN else _RUNS_FOR_A_FIX
        # The runner confirms a timeout by itself.
        sides = (trial.after, trial.before)
        return [
            Job(trial.case, each.job.spec, 1 if each.verdict is Verdict.TIMEOUT else runs) for each in sides
        ]

    # Of the parameters that a function has fixed, one is enough to show the fix.
    fixes = {
        str(t.case).partition("[")[0]: place for place, t in enumerate(trials) if t.effect is Effect.FIXED
    }
    differing = [*fixes.values(), *(place for place, t in enumerate(trials) if t.effect is Effect.BROKEN)]
    outcomes = runner.all([job for place in differing for job in jobs(trials[place])])
    found = list(trials)
    for place, after, before in zip(differing, outcomes[::2], outcomes[1::2], strict=True):
        found[place] = _held(trials[place], after, before)
    return found


def in_new_interpreters(runner: Runner, trial: Trial) -> Trial:
    """Forks share a hash seed and an address layout, and each side has its own."""
    assert trial.before
    if trial.after.verdict is Verdict.TIMEOUT:
        return trial
    sides = (trial.after, trial.before)
    after, before = runner.all(
        [Job(trial.case, each.job.spec, _NEW_INTERPRETERS, cold=True) for each in sides]
    )
    return replace(trial, doubt=_held(trial, after, before).doubt)


def missing_names(outcome: Outcome) -> set[str]:
    """The functions, attributes and arguments that a failure says are not there."""
    errors = (raised for each in outcome.observations[:1] for raised in each.raised)
    texts = [raised.message for raised in errors if _LOOKUP_ERRORS.intersection(raised.types)]
    if outcome.verdict is not Verdict.BUG:
        texts.append(outcome.reason or "")
    return {first or second for text in texts for first, second in _MISSING_NAME.findall(text)}


def _held(trial: Trial, after: Outcome, before: Outcome) -> Trial:
    again = replace(trial, after=after, before=before)
    only_slow = any(each and each.verdict is Verdict.TIMEOUT for each in (trial.before, trial.after))
    if again.effect is trial.effect or (again.effect is Effect.PASSES and only_slow):
        return again
    return replace(again, doubt=f"repeated runs disagree: {trial.detail}")
