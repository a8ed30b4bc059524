"""Cases by specs: runs every cell, and gives the report."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tvm_repro.environments.recipe import OVERLAY
from tvm_repro.environments.series import find_series
from tvm_repro.environments.specs import Spec, parse_spec
from tvm_repro.reports import files
from tvm_repro.reports.model import DOUBTFUL, NEVER_FAILED, Cell, Report, Shard, remarks
from tvm_repro.reports.scripts import with_script
from tvm_repro.reports.text import printable
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.runner import Runner
from tvm_repro.runs.workbench import Workbench
from tvm_repro.settings import Settings
from tvm_repro.verdicts.verdict import STAND_IN_TARGET, Verdict

NOT_STATED = "no expected failure stated"
NOTHING_OF_THE_GPU = (
    "it passes on llvm, which says nothing of the GPU, since no TVM here shows the failure on llvm"
)
Locator = Callable[[Runner, Sequence[Outcome]], Sequence[str | None]]
"""Gives the stage of each failure."""


def columns_for(tvms: Sequence[str], patches: Sequence[str] = ()) -> list[Spec]:
    """The specs, each followed by a patched column for every series."""
    series = [find_series(name) for name in patches]
    specs = [parse_spec(text) for text in tvms or ["releases"]]
    return [column for spec in specs for column in (spec, *map(spec.patched, series))]


def run_matrix(
    bench: Workbench,
    cases: Sequence[Case],
    specs: Sequence[Spec],
    repeat: int = 1,
    locate: Locator | None = None,
    shard: Shard | None = None,
) -> Report:
    columns = bench.expand(specs)
    first = {name: n for n, name in enumerate(dict.fromkeys(spec.name for spec in columns))}
    columns.sort(key=lambda spec: first[spec.name])
    jobs = [Job(case, spec, runs=repeat, cold=repeat > 1) for case in cases for spec in columns]
    if shard:
        # Column after column, so that few shards need the same TVM.
        ordered = [job for column in range(len(columns)) for job in jobs[column :: len(columns)]]
        start, end = (len(jobs) * number // shard.total for number in (shard.number - 1, shard.number))
        jobs = ordered[start:end]
    cells: dict[int, Cell] = {}
    failed: dict[int, Outcome] = {}
    with bench.progress.step("Running 1 cell" if len(jobs) == 1 else f"Running {len(jobs)} cells") as update:
        for index, outcome in bench.runner.each(jobs):
            cells[index] = record(bench, outcome)
            if outcome.signature:
                failed[index] = outcome
            update(len(cells), len(jobs))
        if locate:
            for index, stage in zip(failed, locate(bench.runner, list(failed.values())), strict=True):
                if stage:
                    cells[index] = record(bench, failed[index], stage)
    return Report(cells=annotate([cells[index] for index in range(len(jobs))]), shard=shard)


def record(bench: Workbench, outcome: Outcome, stage: str | None = None) -> Cell:
    """An outcome's cell. Writes its log."""
    case, spec, recipe = outcome.job.case, outcome.job.spec, outcome.recipe
    log = files.log_path(bench.settings.out, case.repro, case.name, str(spec))
    judgement = outcome.judgement
    # A test states that it should pass.
    stated = case.metadata.states_failure or bool(judgement.check or case.test)
    notes = [recipe.note if recipe else None, *judgement.notes]
    if outcome.verdict is Verdict.BUG and not stated:
        notes.append(NOT_STATED)
    cell = Cell(
        case.repro,
        case.name,
        str(spec),
        outcome.verdict,
        signature=str(outcome.signature) if outcome.signature else None,
        reason=outcome.reason,
        commit=recipe.commit if recipe else None,
        patches=spec.series.name if spec.series else None,
        native=recipe.native if recipe else None,
        shims=outcome.shims,
        sandbox=bench.sandbox.name,
        log=str(log),
        seconds=outcome.observations[-1].seconds if outcome.observations else 0,
        title=case.metadata.title,
        control=case.metadata.control,
        expected=stated,
        runs=len(outcome.observations),
        stored=outcome.recalled,
        notes=tuple(filter(None, notes)),
        command=command_for(bench.settings, case, [spec], outcome.job.runs),
        stage=stage,
        check=judgement.check,
        target=judgement.target,
    )
    if not case.test:
        cell = with_script(cell, case, bench.settings.out)
    files.write(log, printable(_log(cell, outcome)), bench.settings.out)
    return cell


def command_for(settings: Settings, case: Case, specs: Sequence[Spec], repeat: int = 1) -> str:
    """The command that runs a case again."""
    usual = Settings()
    words = ["tvm-repro", "run", case.location]
    for spec in specs:
        if spec.series and "+" in spec.series.name:
            words += ["--tvm", spec.name, "--patch", spec.series.name]
        else:
            words += ["--tvm", str(spec)]
    words += [word for package in settings.packages for word in ("--with", package)]
    profile = specs[0].profile if specs[0].profile != OVERLAY else None
    for option, value, default in (
        ("--repo", settings.repo, None),
        ("--sandbox", settings.sandbox, usual.sandbox),
        ("--profile", profile or settings.profile, usual.profile),
        ("--timeout", settings.timeout, None),
        ("--memory", settings.memory, usual.memory),
        ("--repeat", repeat, 1),
    ):
        if value != default:
            words += [option, str(value)]
    if not settings.shims:
        words.append("--no-shims")
    return shlex.join([*words, "--fresh"])


def annotate(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Add what only the whole matrix shows: failing controls, and cases that pass everywhere."""
    cells = _weigh_stand_ins(cells)
    failed = {cell.name for cell in cells if cell.fails}
    doubts = defaultdict(list)
    for cell in cells:
        if cell.control and cell.verdict is not Verdict.PASS and (cell.verdict.answers or cell.runs):
            doubts[cell.repro, cell.tvm].append(
                f"{DOUBTFUL}the control {cell.case} gives {cell.verdict} here"
            )

    def noted(cell: Cell) -> Cell:
        own = [note for note in cell.notes if note != NEVER_FAILED and not note.startswith(DOUBTFUL)]
        if cell.verdict.answers and not cell.control:
            own += doubts[cell.repro, cell.tvm]
            # A repro that passes everywhere may be broken. A test is meant to.
            if cell.name not in failed and not _is_test(cell):
                own.append(NEVER_FAILED)
        return replace(cell, notes=tuple(own))

    return tuple(map(noted, cells))


def _weigh_stand_ins(cells: Sequence[Cell]) -> list[Cell]:
    """A GPU script that passes on the CPU shows a fix only if some TVM shows the failure there."""
    shown = {
        cell.name for cell in cells if cell.verdict is Verdict.BUG and cell.target in (None, STAND_IN_TARGET)
    }

    def weighed(cell: Cell) -> Cell:
        # Merged shards have been here before.
        passed = cell.verdict is Verdict.PASS or cell.reason == NOTHING_OF_THE_GPU
        if not passed or cell.target != STAND_IN_TARGET or cell.control:
            return cell
        if cell.name in shown:
            return replace(cell, verdict=Verdict.PASS, reason=None)
        return replace(cell, verdict=Verdict.INVALID, reason=NOTHING_OF_THE_GPU)

    return list(map(weighed, cells))


def exit_status(report: Report, expect: Verdict | None = None, patched_only: bool = False) -> int:
    """0 answered, 1 not as expected, 3 no answer."""
    if any(cell.verdict is Verdict.ERROR for cell in report.cells):
        return 3
    # Each script needs an answer, and so does each file of tests, some of which may be skipped.
    answered: dict[str, bool] = defaultdict(bool)
    for cell in report.cells:
        answered[cell.repro if _is_test(cell) else cell.name] |= (
            cell.verdict.answers or cell.verdict is expect
        )
    # A shard holds only a part of each row.
    if not (report.shard or all(answered.values())):
        return 3
    judged = [cell for cell in report.cells if cell.patches or not patched_only]
    judged = [cell for cell in judged if not cell.control] or judged
    if expect and any(cell.verdict is not expect for cell in judged):
        return 1
    return 0 if all(bisection.proven for bisection in report.bisections) else 3


def _is_test(cell: Cell) -> bool:
    return cell.repro.endswith(".py")


def _log(cell: Cell, outcome: Outcome) -> str:
    lines = [f"{cell.name} on {cell.tvm}: {cell.verdict}", *remarks(cell), f"$ {cell.command}", ""]
    # One run of each verdict is enough to read.
    runs = dict(zip((each.verdict for each in outcome.judgements), outcome.observations, strict=True))
    for verdict, run in runs.items():
        ending = (
            f"passed the {run.stopped} limit" if run.stopped else run.signal or f"exit status {run.status}"
        )
        lines += [f"--- {verdict}: {ending}, {run.seconds} s", run.output.rstrip()]
        lines += [f"  in {frame.function} ({frame.file}:{frame.line})" for frame in reversed(run.stack)]
    return "\n".join([*lines, outcome.detail]).rstrip() + "\n"
