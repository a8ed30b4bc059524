"""What the runs of a case show. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tvm_repro.passes.failure import Failure, failure_of
from tvm_repro.reports.model import Bisection
from tvm_repro.repros.extraction.needs import Lack, Need
from tvm_repro.triage.model import Run, Trial
from tvm_repro.verdicts.verdict import Verdict


class Kind(Enum):
    """The ways in which a case's runs can fall out. Of a report's cases, the first in this order decides."""

    LIVE = auto()
    REWORDED = auto()
    """It failed as reported, and has failed in another way ever since."""
    NOT_RUN = auto()
    """The budget ran out, or the machine failed."""
    NOT_ON_NEWEST = auto()
    """It reproduces as far as it runs, and does not run on the newest release."""
    OTHER_FAILURE = auto()
    UNSTATED = auto()
    """TVM raises an error, and the report does not say which it means."""
    UNTESTED = auto()
    FIXED_ON_MAIN = auto()
    FIXED = auto()
    CLEAN_ERROR = auto()
    PASSES = auto()
    REMOVED = auto()


@dataclass(frozen=True)
class Story:
    """A trial, read."""

    trial: Trial
    kind: Kind
    run: Run | None = None
    """The run that shows it: the newest with that failure, or with that obstacle."""
    turn: tuple[Run, Run] | None = None
    """The two runs between which it became as it is now."""

    @property
    def bisection(self) -> Bisection | None:
        """The search that explains it."""
        return (
            self.trial.on_main if self.kind is Kind.FIXED_ON_MAIN else self.trial.turn if self.turn else None
        )

    @property
    def commit(self) -> str | None:
        return found.commits[0] if (found := self.bisection) and found.proven else None


def deciding(trials: Sequence[Trial]) -> Story:
    """The story of a report. A script for which it shows no failure may be one that is meant to work."""
    stories = sorted(map(story_of, trials), key=lambda story: story.kind.value)
    stated = (
        story for story in stories if story.trial.case.metadata.states_failure or story.kind is Kind.LIVE
    )
    return next(stated, stories[0])


def story_of(trial: Trial) -> Story:
    runs = trial.runs
    answered = [run for run in runs if run.cell.verdict.answers]
    errors = [run for run in runs if run.cell.verdict is Verdict.ERROR and run.is_wheel]
    if errors or not runs:
        return Story(trial, Kind.NOT_RUN, errors[-1] if errors else None)
    newest = next(run for run in reversed(runs) if run.is_wheel)
    if not answered:
        removed = trial.removal or (newest.outcome and newest.outcome.judgement.last_release)
        return Story(trial, Kind.REMOVED if removed else Kind.UNTESTED, newest)
    last, bugs = answered[-1], [run for run in answered if reproduces(run)]
    if reproduces(last):
        return _still_failing(trial, answered, newest)
    after = answered[answered.index(bugs[-1]) + 1 :] if bugs else answered
    turn = (bugs[-1], after[0]) if bugs else None
    verdicts = [run.cell.verdict for run in after]
    if last.cell.verdict is Verdict.PASS:
        if bugs:
            # Between the bug and the first pass, it may have failed in other ways.
            first = verdicts.index(Verdict.PASS)
            return Story(trial, Kind.FIXED, bugs[-1], (after[first - 1] if first else bugs[-1], after[first]))
        if Need(Lack.PARTS) in trial.needs:
            return Story(trial, Kind.UNTESTED, last)
        return Story(trial, Kind.UNSTATED if Verdict.BUG in verdicts else Kind.PASSES, last)
    if last.cell.verdict is not Verdict.DIFFERENT:
        return Story(trial, Kind.UNSTATED, last)
    if not bugs and last is not newest and last.is_wheel:
        # What keeps it from running on the newest release may be all that is wrong on the older ones too.
        return Story(trial, Kind.UNTESTED, newest)
    failure = failure_in(last)
    if any(each.signal for each in trial.case.metadata.expected) and failure and failure.raised:
        return Story(trial, Kind.OTHER_FAILURE if failure.own_check else Kind.CLEAN_ERROR, last, turn)
    return Story(trial, Kind.REWORDED if bugs and Verdict.PASS not in verdicts else Kind.OTHER_FAILURE, last)


def reproduces(run: Run) -> bool:
    """Whether it fails as reported. Where nothing is, a crash counts, and the script's own check."""
    cell = run.cell
    if cell.verdict is Verdict.FLAKY and run.outcome:
        return cell.expected and any(each.verdict is Verdict.BUG for each in run.outcome.judgements)
    if cell.verdict is not Verdict.BUG:
        return False
    failure = failure_in(run)
    return cell.expected or bool(failure and (failure.own_check or failure.observation.signal))


def failure_in(run: Run) -> Failure | None:
    return failure_of(run.outcome) if run.outcome else None


def _still_failing(trial: Trial, answered: Sequence[Run], newest: Run) -> Story:
    last = answered[-1]
    if trial.runs.index(last) < trial.runs.index(newest):
        return Story(trial, Kind.NOT_ON_NEWEST, newest)
    # One direction of a transplant does not show that main passes.
    if (found := trial.on_main) and found.change == "fixed" and found.evidence != "likely":
        return Story(trial, Kind.FIXED_ON_MAIN, last)
    passes = [number for number, run in enumerate(answered) if run.cell.verdict is Verdict.PASS]
    turn = (answered[passes[-1]], answered[passes[-1] + 1]) if passes else None
    # Whatever first made it fail in another way is not known to be this bug.
    return Story(trial, Kind.LIVE, last, turn if turn and reproduces(turn[1]) else None)
