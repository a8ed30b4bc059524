"""Runs the cases on the releases, cheapest first, and then on the other wheels that could say more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from tvm_repro.environments.specs import parse_spec
from tvm_repro.passes.matrix import staged_matrix
from tvm_repro.reports.model import NEVER_FAILED, Report
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job, Limits
from tvm_repro.runs.matrix import NOTHING_OF_THE_GPU, annotate
from tvm_repro.runs.workbench import Workbench
from tvm_repro.triage.budget import Budget
from tvm_repro.triage.model import Run, Trial, reported_version
from tvm_repro.triage.stories import Kind, reproduces, story_of
from tvm_repro.verdicts.verdict import Verdict

_BATCH_SECONDS = 30
"""The budget is looked at between batches that take about this long on one TVM."""


def on_wheels(bench: Workbench, trials: Sequence[Trial], budget: Budget) -> list[Trial]:
    """One batch always runs, so that each triage gets further than the last. What is stored is free."""
    done, wheels = list(trials), bench.environments.wheels
    releases, started = wheels.releases(), False
    for batch in _batches(bench, trials):
        cases = [trials[index].case for index in batch]
        # Each hang takes a whole time limit, so the releases in between run only if an end does not hang.
        ends = list(dict.fromkeys([releases[0], releases[-1]])) if _hangs(cases[0]) else releases
        if not all(bench.runner.recall(Job(case, parse_spec(each))) for case in cases for each in ends):
            if started and budget.left < _seconds(bench, cases[-1]):
                continue
            started = True
        _add(bench, done, batch, ends)
        if between := [version for version in releases if version not in ends]:
            _add(
                bench, done, [index for index in batch if not all(map(reproduces, done[index].runs))], between
            )
        for version in _earliest(wheels.versions(), cases):
            _add(bench, done, [index for index in batch if _is_unseen(done[index], version)], [version])
        for version in wheels.versions():
            _add(bench, done, [index for index in batch if _narrows(done[index], version)], [version])
    return done


def with_older_failures(bench: Workbench, cases: Sequence[Case], report: Report) -> Report:
    """For `run`: tries imported cases that never failed on the other wheels, and adds where they do."""
    passing = {cell.name for cell in report.cells if NEVER_FAILED in cell.notes}
    chosen = [case for case in cases if case.metadata.imported and str(case) in passing]
    versions = _earliest(bench.environments.wheels.versions(), chosen) if chosen else []
    if not (
        others := [parse_spec(version) for version in reversed(versions) if version not in report.columns()]
    ):
        return report
    failed = [cell for cell in staged_matrix(bench, chosen, others).cells if cell.verdict is Verdict.BUG]
    return Report(cells=annotate([*failed, *report.cells])) if failed else report


def runs_on(bench: Workbench, cases: Sequence[Case], tvms: Sequence[str]) -> list[list[Run]]:
    """The runs of each case."""
    specs = list(map(parse_spec, tvms))
    cells = iter(staged_matrix(bench, cases, specs).cells)
    return [[Run(next(cells), bench.runner.recall(Job(case, spec))) for spec in specs] for case in cases]


def with_runs(trial: Trial, runs: Sequence[Run]) -> Trial:
    """What a cell means depends on the others of its row."""
    cells = annotate([run.cell for run in runs])
    return replace(trial, runs=tuple(replace(run, cell=cell) for run, cell in zip(runs, cells, strict=True)))


def never_failed(trial: Trial) -> bool:
    """Whether it runs, and no TVM so far has shown the reported failure."""
    if any(map(reproduces, trial.runs)):
        return False
    if any(run.cell.reason == NOTHING_OF_THE_GPU for run in trial.runs):
        return True
    return story_of(trial).kind in (Kind.PASSES, Kind.CLEAN_ERROR, Kind.OTHER_FAILURE)


def _add(bench: Workbench, trials: list[Trial], chosen: Sequence[int], versions: Sequence[str]) -> None:
    if not chosen:
        return
    for index, new in zip(
        chosen, runs_on(bench, [trials[each].case for each in chosen], versions), strict=True
    ):
        runs = sorted([*trials[index].runs, *new], key=lambda run: Version(run.cell.tvm))
        trials[index] = with_runs(trials[index], runs)


def _earliest(versions: Sequence[str], cases: Sequence[Case]) -> list[str]:
    """The first wheel of each minor version, and those that the reports name, newest first.

    A release branch takes only fixes, so its first wheel has every bug that its later ones have.
    """
    firsts = {Version(version).release[:2]: version for version in reversed(versions)}
    named = set(map(reported_version, cases))
    return [
        version for version in reversed(versions) if Version(version) in named or version in firsts.values()
    ]


def _is_unseen(trial: Trial, version: str) -> bool:
    return never_failed(trial) and all(run.cell.tvm != version for run in trial.runs)


def _narrows(trial: Trial, version: str) -> bool:
    """Whether a release lies between the two where the case turns."""
    turn = story_of(trial).turn
    if not turn or Version(version).is_prerelease or any(run.cell.tvm == version for run in trial.runs):
        return False
    return Version(turn[0].cell.tvm) < Version(version) < Version(turn[1].cell.tvm)


def _batches(bench: Workbench, trials: Sequence[Trial]) -> Iterator[list[int]]:
    prices = [_seconds(bench, trial.case) for trial in trials]
    batch: list[int] = []
    for index in sorted(range(len(trials)), key=prices.__getitem__):
        is_full = sum(prices[each] for each in (*batch, index)) > _BATCH_SECONDS * bench.settings.jobs
        if batch and (is_full or _hangs(trials[index].case) != _hangs(trials[batch[0]].case)):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _hangs(case: Case) -> bool:
    return any(each.hang for each in case.metadata.expected)


def _seconds(bench: Workbench, case: Case) -> float:
    """A rough price of one run."""
    if _hangs(case):
        return bench.settings.timeout or case.metadata.timeout or Limits.seconds
    return 5 if "torch" in case.requirements else 2
