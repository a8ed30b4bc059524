"""`tvm-repro reduce`: shrinks the script, then the module that its failing pass gets."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from tvm_repro.environments.specs import Spec
from tvm_repro.errors import UsageError
from tvm_repro.passes import replay
from tvm_repro.passes.failure import failure_of, outside_stages
from tvm_repro.passes.locate import running_at_failure, stages, watching
from tvm_repro.passes.output import folder_for, write_files
from tvm_repro.passes.skips import CONFIRMING_RUNS
from tvm_repro.passes.trace import Trace, tracing
from tvm_repro.reduce import modules, scripts
from tvm_repro.reduce.oracle import Oracle
from tvm_repro.reduce.report import Reduction, Shrunk
from tvm_repro.reduce.search import OutOfTimeError, Way, shrink
from tvm_repro.reduce.source import as_utf8, code_lines
from tvm_repro.reduce.witness import find_witness
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.matrix import record
from tvm_repro.runs.runner import Runner
from tvm_repro.runs.workbench import Workbench, open_workbench

_NO_WITNESS = (
    "the script's own check fails, and no release or skipped pass is known to make it pass, so nothing would "
    "stop it from shrinking into a check that always fails. Name a TVM with the fix in --passes-on."
)


def reduce_case(bench: Workbench, cases: Sequence[Case], specs: Sequence[Spec], budget: float) -> Reduction:
    """`specs` holds the TVM on which the case fails, and perhaps one on which it passes."""
    deadline = time.monotonic() + budget
    case, *more = [case for case in cases if not case.metadata.control] or cases
    if more:
        raise UsageError(f"name one case to reduce: {', '.join(each.location for each in (case, *more))}")
    job = Job(case, bench.single(specs[0]))
    with bench.progress.step(f"Running {case}"):
        failing = bench.runner.one(job)
        if (once := failure_of(failing)) and not once.hang:
            failing = bench.runner.one(replace(job, runs=CONFIRMING_RUNS))
        (stage,) = stages(bench.runner, [failing], hangs=True)
    report = Reduction(record(bench, failing, stage))
    if not (failure := failure_of(failing)):
        return msgspec.structs.replace(report, reason=failing.reason or "it passes")
    with open_workbench(replace(bench.settings, sandbox=bench.sandbox.name), bench.progress) as second:
        with bench.progress.step("Looking for a TVM on which it passes"):
            witness = find_witness(second, failing, next(iter(specs[1:]), None), deadline)
        if failure.own_check and not witness:
            return msgspec.structs.replace(report, reason=_NO_WITNESS)
        oracle = Oracle(bench.runner, failing, stage, witness, deadline)
        folder = folder_for(bench.settings.out, "reduce", job)
        smaller, script = _reduce_script(bench, oracle, folder)
        if not smaller:
            return msgspec.structs.replace(report, reason="it does not fail alike in a new interpreter")
        report = msgspec.structs.replace(report, script=script, passes_on=witness.name if witness else None)
        if stage and stage not in outside_stages():
            return _reduce_module(bench, replace(oracle, failing=smaller), folder / "pass", report)
        return report


def _reduce_script(bench: Workbench, oracle: Oracle, folder: Path) -> tuple[Outcome | None, Shrunk | None]:
    case = oracle.failing.job.case
    # A name of its own, so that no choice of --out makes it the original.
    name = f"{case.script.name.removesuffix('.py')}_reduced.py"

    def variant(text: str, files: tuple[File, ...]) -> Case:
        made = replace(make_case(case.repro, File.of(name, text.encode()), files), trusted=case.trusted)
        if not case.test:
            return made
        test = replace(case.test, path=name, file_digest=made.script.digest)
        return replace(made, test=test, requirements=case.requirements, preload=case.preload)

    source = as_utf8(case.source)
    files = _needed_files(oracle, lambda files: variant(source, files))
    with bench.progress.step("Shrinking the script"):
        outcome, finished = _search(bench, oracle, source, scripts.ways(), lambda text: variant(text, files))
    if not outcome:
        return None, None
    result = outcome.job.case
    paths = write_files(bench.settings.out, folder, [result.script, *result.files])
    before, after = ({"lines": code_lines(each.source)} for each in (case, result))
    return outcome, Shrunk(
        f"{paths[name]}::{case.name}" if case.test else paths[name], before, after, finished
    )


def _needed_files(oracle: Oracle, variant: Callable[[tuple[File, ...]], Case]) -> tuple[File, ...]:
    """None, or else all but the repro's other cases, or else all."""
    files = oracle.failing.job.case.files
    helpers = tuple(file for file in files if not _is_case(file))
    fewer = [choice for choice in dict.fromkeys([(), helpers]) if choice != files]
    with suppress(OutOfTimeError):
        if (index := oracle.first(list(map(variant, fewer)))) is not None:
            return fewer[index]
    return files


def _reduce_module(bench: Workbench, oracle: Oracle, folder: Path, report: Reduction) -> Reduction:
    if oracle.expired():
        return msgspec.structs.replace(report, reason="--budget ran out")
    first = _replay(bench.runner, oracle.failing)
    text = first.input and first.input.json and modules.editable(first.input.json)
    if not (first.outcome and text):
        return msgspec.structs.replace(
            report, reason=first.reason or "this TVM saves modules in another format"
        )
    case, problem = first.outcome.job.case, _problem(bench.runner, first.outcome.job)
    oracle = replace(
        oracle,
        failing=first.outcome,
        # A saved module may not load in another version.
        witness=oracle.witness if oracle.witness and oracle.witness.passes(case) else None,
        sound=lambda job: _problem(bench.runner, job) in (None, problem),
    )
    with bench.progress.step("Shrinking the module"):
        outcome, finished = _search(
            bench,
            oracle,
            text,
            modules.ways(),
            lambda new: replace(case, files=(File.of(replay.MODULE, new.encode()),)),
        )
    # Saving it again drops the nodes that nothing uses, and gives its text.
    last = _replay(bench.runner, outcome) if outcome else first
    last = last if last.outcome else first
    paths = write_files(bench.settings.out, folder, last.files())
    saved = (last.input and last.input.json) or text
    before, after = (
        dict(zip(("functions", "bindings"), modules.size(each), strict=True)) for each in (text, saved)
    )
    module = Shrunk(paths[replay.MODULE], before, after, finished)
    return msgspec.structs.replace(report, module=module, replay=paths[replay.SCRIPT])


def _search(
    bench: Workbench, oracle: Oracle, text: str, ways: Sequence[Way], variant: Callable[[str], Case]
) -> tuple[Outcome | None, bool]:
    """The smallest case that also holds in new interpreters, and whether the search ran to its end."""
    accepted, finished = [text], True
    try:
        accepted.extend(
            shrink(
                text,
                ways,
                lambda texts: oracle.first(list(map(variant, texts))),
                bench.settings.jobs,
                oracle.expired,
            )
        )
    except OutOfTimeError:
        finished = False
    while accepted:
        if outcome := oracle.confirm(variant(accepted[-1])):
            return outcome, finished
        del accepted[len(accepted) // 2 :]
    return None, finished


def _replay(runner: Runner, outcome: Outcome) -> replay.Replay:
    running = running_at_failure(outcome, runner.one(watching(outcome.job)))
    if not running:
        return replay.Replay(None, reason="it does not fail alike when its passes are watched")
    return replay.find_replay(runner, outcome, running, cold=False)


def _problem(runner: Runner, job: Job) -> str | None:
    """What TVM's checks say of the module that a replay loads. An edit must not add a fault of its own."""
    trace = Trace.of(runner.one(tracing(job, until=0)))
    if not trace.events:
        return "the checks crash"
    found = trace.ill_formed(trace.events[0].name, 0)
    return found.problem if found else None


def _is_case(file: File) -> bool:
    return file.name.endswith(".py") and "/" not in file.name and not file.name.startswith("_")
