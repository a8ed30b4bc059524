"""`tvm-repro passes`: explains one failure, or compares the passes of two TVMs."""

import time
from collections.abc import Sequence
from dataclasses import replace

from tvm_repro.environments.specs import Spec
from tvm_repro.errors import UsageError
from tvm_repro.passes import replay
from tvm_repro.passes.compare import diverge
from tvm_repro.passes.failure import Failure, alike, failure_of
from tvm_repro.passes.locate import running_at_failure, stages, watching
from tvm_repro.passes.model import Comparison, Diagnosis, PassReport
from tvm_repro.passes.output import folder_for, write_files
from tvm_repro.passes.skips import CONFIRMING_RUNS, LEAD_RUNS, Skips, search_skips
from tvm_repro.passes.trace import Trace, tracing
from tvm_repro.repros.case import Case, File
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.matrix import record
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict

_DISTURBED = "it does not behave the same when its passes are watched"


def explain(bench: Workbench, cases: Sequence[Case], specs: Sequence[Spec], budget: float) -> PassReport:
    """`budget` is the seconds after which no further pass is skipped."""
    if len(specs) > 2:
        raise UsageError("give --tvm once to find the failing pass, or twice to compare two TVMs")
    chosen = [bench.single(spec) for spec in specs]
    cases = [case for case in cases if not case.metadata.control] or cases
    if len(chosen) == 2:
        return PassReport(comparisons=tuple(compare(bench, case, *chosen) for case in cases))
    deadline = time.monotonic() + budget
    return PassReport(diagnoses=tuple(diagnose(bench, Job(case, chosen[0]), deadline) for case in cases))


def diagnose(bench: Workbench, job: Job, deadline: float) -> Diagnosis:
    with bench.progress.step(f"Running {job.case}"):
        plain = bench.runner.one(job)
        if (once := failure_of(plain)) and not (once.hang or once.in_pass):
            plain = bench.runner.one(replace(job, runs=CONFIRMING_RUNS))
    if not (failure := failure_of(plain)):
        return Diagnosis(record(bench, plain), reason=None if plain.verdict is Verdict.PASS else plain.reason)
    if failure.in_pass:
        with bench.progress.step("Watching its passes"):
            inside = _inside_pass(bench, plain)
        if inside.answered or failure.raised or failure.observation.stack:
            return inside
    skips = search_skips(bench, plain, deadline)
    if not skips and (again := bench.runner.one(replace(job, runs=LEAD_RUNS))).verdict is Verdict.FLAKY:
        return Diagnosis(record(bench, again), reason=again.reason)
    return Diagnosis(record(bench, plain, failure.stage), skips=skips, reason=_why_unknown(failure, skips))


def compare(bench: Workbench, case: Case, old: Spec, new: Spec) -> Comparison:
    jobs = [Job(case, old), Job(case, new)]
    with bench.progress.step(f"Tracing {case}"):
        plain = bench.runner.all(jobs)
        cells = [record(bench, *each) for each in zip(plain, stages(bench.runner, plain), strict=True)]
        for outcome in plain:
            if not (outcome.verdict is Verdict.PASS or failure_of(outcome)):
                return Comparison(cells[0], cells[1], "unknown", reason=outcome.reason)
        traced = bench.runner.all([tracing(job, texts=True) for job in jobs])
    for before, after in zip(plain, traced, strict=True):
        if not (alike(before, after) or before.verdict is after.verdict is Verdict.PASS):
            return Comparison(cells[0], cells[1], "unknown", reason=f"on {before.job.spec} {_DISTURBED}")
    finished = all(failure.own_check for failure in map(failure_of, plain) if failure)
    found = diverge(Trace.of(traced[0]), Trace.of(traced[1]), finished)
    diff = found.diff(str(old), str(new))
    texts = {"old.txt": found.old, "new.txt": found.new, "ir.diff": diff} if diff else {}
    folder = folder_for(bench.settings.out, "passes", jobs[1])
    paths = write_files(
        bench.settings.out, folder, (File.of(name, text.encode()) for name, text in texts.items())
    )
    return Comparison(cells[0], cells[1], found.kind, found.name, diff, paths.get("ir.diff"), found.reason)


def _inside_pass(bench: Workbench, plain: Outcome) -> Diagnosis:
    runner, job = bench.runner, plain.job
    watched = runner.one(watching(job))
    if not (running := running_at_failure(plain, watched)):
        vague = "no one pass of the main thread was running at the failure, or for most of the time limit"
        return Diagnosis(record(bench, plain), reason=vague if alike(plain, watched) else _DISTURBED)
    *around, failing = running
    found = replay.find_replay(runner, plain, running)
    paths = write_files(bench.settings.out, folder_for(bench.settings.out, "passes", job), found.files())
    return Diagnosis(
        record(bench, plain, failing.name),
        within=tuple(each.name for each in around),
        ill_formed=Trace.of(runner.one(tracing(job, until=failing.number))).ill_formed(
            failing.name, failing.number
        ),
        module=paths.get(replay.MODULE),
        replay=paths.get(replay.SCRIPT),
        replayed=found.input.name if found.input and found.outcome else None,
        reason=found.reason,
    )


def _why_unknown(failure: Failure, skips: Skips | None) -> str | None:
    if not skips:
        return _DISTURBED
    if failure.stage or skips.leads:
        return None
    if not (skips.innocent or skips.idle or skips.unknown):
        return "the script runs no pass"
    return "no pass is running at the failure, and no single skip makes it pass"
