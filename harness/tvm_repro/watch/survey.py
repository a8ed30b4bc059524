"""Runs the corpus, compares it with the baseline, and bisects what changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tvm_repro.bisect.driver import bisect
from tvm_repro.bisect.memory import remembered
from tvm_repro.bisect.question import Options, Question
from tvm_repro.environments.specs import Spec, parse_spec
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.passes.matrix import staged_matrix
from tvm_repro.progress import Progress
from tvm_repro.reports.model import Bisection, Report, Shift, Trend
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.matrix import exit_status
from tvm_repro.runs.workbench import Workbench, open_workbench
from tvm_repro.settings import Settings
from tvm_repro.verdicts.verdict import Verdict
from tvm_repro.watch.baseline import Entries, Entry
from tvm_repro.watch.compare import compare, entry_for, may_be_edited

TRACKS = ("latest", "git:main")
_CONFIRMATIONS = 2
_FLAKY_CONFIRMATIONS = 20


@dataclass(frozen=True)
class _Reading:
    """One case on one watched TVM."""

    job: Job
    track: str
    old: Entry | None
    new: Entry | None = None
    reason: str | None = None

    @property
    def trend(self) -> Trend | None:
        return compare(self.old, self.new)[0]


@dataclass(frozen=True)
class Survey:
    """What one watch found."""

    report: Report
    entries: Entries
    """The baseline, once every shift has been reported."""

    @property
    def status(self) -> int:
        trends = {shift.trend for shift in self.report.shifts}
        if trends & {"broke", "changed"}:
            return 1
        return 3 if "unanswered" in trends else exit_status(self.report)


def survey(
    bench: Workbench, cases: Sequence[Case], specs: Sequence[Spec], baseline: Entries, options: Options
) -> Survey:
    tracks = _tracks(bench, specs)
    readings = [
        _Reading(Job(case, spec), track, baseline.get(str(case), {}).get(track))
        for case in cases
        for track, spec in tracks.items()
    ]
    readings = [_rebased(bench, reading) for reading in _read(bench, readings)]
    # One run cannot tell a change from a flaky case. The second reading sees every run.
    if doubted := [reading for reading in readings if reading.trend]:
        bench.runner.all([replace(each.job, runs=_confirmations(each), cold=True) for each in doubted])
        again = iter(_read(bench, doubted))
        readings = [next(again) if reading.trend else reading for reading in readings]
    cells = staged_matrix(bench, cases, list(tracks.values())).cells
    shifted = [(reading, shift) for reading in readings if (shift := _shift(reading))]
    bisections = _bisect(bench, [reading for reading, shift in shifted if shift.in_tvm], options)
    entries = {str(case): dict(baseline.get(str(case), {})) for case in cases}
    for reading in readings:
        if kept := compare(reading.old, reading.new)[1]:
            entries[str(reading.job.case)][reading.track] = kept
    report = Report(cells=cells, bisections=bisections, shifts=tuple(shift for _, shift in shifted))
    return Survey(report, baseline | {name: tracked for name, tracked in entries.items() if tracked})


def settled(found: Survey, baseline: Entries, unpublished: set[str]) -> Entries:
    """The new baseline. News that did not reach its issue stays news."""
    held = {shift.name for shift in found.report.shifts if shift.repro in unpublished}
    return found.entries | {name: baseline[name] for name in held}


def known_about(
    settings: Settings, progress: Progress, cases: Sequence[Case], specs: Sequence[Spec]
) -> Report:
    """The matrix of some cases, with what earlier bisects found about them."""
    with open_workbench(settings, progress, specs) as bench:
        cells = staged_matrix(bench, cases, specs).cells
        return Report(
            cells=cells, bisections=tuple(found for case in cases for found in remembered(bench, case, cells))
        )


def _tracks(bench: Workbench, specs: Sequence[Spec]) -> dict[str, Spec]:
    """What each name in the baseline means today."""
    return {
        str(each if spec.name == "releases" else spec): each
        for spec in specs
        for each in bench.expand([spec])
    }


def _read(bench: Workbench, readings: Sequence[_Reading]) -> list[_Reading]:
    done = list(readings)
    with bench.progress.step("Comparing with the baseline") as update:
        for count, (index, outcome) in enumerate(bench.runner.each([each.job for each in readings]), 1):
            done[index] = replace(readings[index], new=entry_for(outcome), reason=outcome.reason)
            update(count, len(readings))
    return done


def _rebased(bench: Workbench, reading: _Reading) -> _Reading:
    """Runs an edited case on the baseline's TVM: an edit is no change of TVM, and must hide none."""
    old, new = reading.old, reading.new
    if not (old and old.answer and new and may_be_edited(old, new)):
        return reading
    try:
        again = entry_for(bench.runner.one(Job(reading.job.case, parse_spec(old.answer.tvm))))
    except UsageError:
        # Such as a commit that the clone no longer has.
        return reading
    return replace(reading, old=again) if again and again.answer else reading


def _confirmations(reading: _Reading) -> int:
    was_flaky = reading.old and reading.old.answer and reading.old.answer.verdict is Verdict.FLAKY
    return _FLAKY_CONFIRMATIONS if was_flaky else _CONFIRMATIONS


def _shift(reading: _Reading) -> Shift | None:
    if not (reading.trend and reading.old and reading.new):
        return None
    case, old, new = reading.job.case, reading.old.answer, reading.new.answer
    if old and reading.trend != "revived":
        where, before = old.tvm, _said(old.verdict, old.signature)
    else:
        where, before = reading.track, str(reading.old.lapse)
    after = _said(new.verdict, new.signature) if new else _said(reading.new.lapse, reading.reason)
    return Shift(
        case.repro, case.name, reading.trend, where, new.tvm if new else str(reading.job.spec), before, after
    )


def _said(verdict: Verdict | None, detail: str | None) -> str:
    return f"{verdict} ({detail})" if detail else str(verdict)


def _bisect(bench: Workbench, readings: Sequence[_Reading], options: Options) -> tuple[Bisection, ...]:
    ends = [(r.job.case, r.old.answer, r.new.answer) for r in readings if r.old and r.new]
    try:
        questions = [
            Question(case, parse_spec(old.tvm), parse_spec(new.tvm))
            for case, old, new in ends
            if old and new and old.tvm != new.tvm
        ]
        found = bisect(bench, questions, options)
    except UsageError as error:
        # Such as a commit of the baseline that the clone no longer has. Waiting would not help.
        bench.progress.say(f"The changes could not be bisected: {error}")
        return ()
    except MachineError as error:
        raise MachineError(f"{error}\nThe baseline is as it was, so the next watch tries again.") from None
    return tuple({(each.name, each.change, each.commits): each for each in found}.values())
