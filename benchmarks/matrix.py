"""The corpus against plain runs, in each sandbox, on warm servers, and from stored results."""

import compileall
import json
import os
import subprocess
import time
import venv
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import tvm_repro
from benchmarks.figures import Figure, Run, timed
from tests.support import Cli, verdicts_of
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import MachineError
from tvm_repro.repros.case import Case
from tvm_repro.repros.corpus import find_cases
from tvm_repro.runs import warm
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.placement import Placer
from tvm_repro.runs.server import import_path, launch_for, stage_files
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.store.cache import Cache

_LOOP = "a loop of `python script.py`"
_WARM = ("--keep-warm", "5m")
_ONE_TVM = "0.26.0"
_EDITED = {
    "20260/fold_constant": "that imports only TVM",
    "19543/sign_nan": "that imports ONNX",
    "19937/masked_select": "that imports torch",
}


def measure(run: Run) -> Iterator[Figure]:
    cases = find_cases(["20260"] if run.quick else [])
    cases = [case for case in cases if not any(expected.hang for expected in case.metadata.expected)]
    # As an installation has it.
    compileall.compile_dir(Path(tvm_repro.__file__).parent, quiet=1)
    try:
        yield from corpus(run, cases, "latest" if run.quick else "releases")
        yield from edited_scripts(run)
        yield from own_build(run, cases)
    finally:
        with closing(Cache(run.settings.cache)) as cache:
            warm.end_all(cache)


def command(run: Run, *arguments: object) -> tuple[float, list[str]]:
    """The seconds and the verdicts of `tvm-repro run`."""
    with timed() as spent:
        done = Cli(run.settings, run.folder)("run", *arguments, "--jobs", run.settings.jobs, "--json")
    assert done.returncode == 0, done.stderr
    return spent.wall, verdicts_of(json.loads(done.stdout))


def corpus(run: Run, cases: Sequence[Case], spec: str) -> Iterator[Figure]:
    def matrix(*options: str) -> tuple[float, list[str]]:
        return command(run, *map(str, cases), "--tvm", spec, *options)

    # The first run installs the environments and checks their health.
    _, verdicts = matrix()
    what, plain = f"{len(verdicts)} cells", plain_loop(run, cases, spec)
    cold, _ = matrix("--fresh")
    yield Figure(f"{what}, with no server left from before", cold, plain, _LOOP, goal=5)
    matrix("--fresh", *_WARM)
    again, seen = matrix("--fresh", *_WARM)
    assert seen == verdicts, "the verdicts differ on warm servers"
    yield Figure(f"{what}, on the servers of the command before", again, plain, _LOOP, goal=10)
    yield Figure(f"{what} from stored results (goal: under 1 s)", matrix()[0], cold, "running them")
    for sandbox, goal in (("bwrap", None), ("docker", 1 / 1.3)):
        try:
            with open_workbench(replace(run.settings, sandbox=sandbox)):
                pass
        except MachineError:
            continue
        matrix("--sandbox", sandbox)
        seconds, seen = matrix("--sandbox", sandbox, "--fresh")
        assert seen == verdicts, f"the verdicts differ in {sandbox}"
        yield Figure(f"{what} in {sandbox}", seconds, cold, "no sandbox", goal=goal)


def edited_scripts(run: Run) -> Iterator[Figure]:
    """The median of five runs, each after an edit."""
    for name, what in list(_EDITED.items())[: 1 if run.quick else None]:
        (case,) = find_cases([name])
        script, seconds = run.folder / case.script.name, []
        for edit in range(6):
            script.write_text(f"{case.source}# {edit}\n", "utf-8")
            seconds.append(command(run, script, "--tvm", _ONE_TVM, *_WARM)[0])
        plain = median(plain_loop(run, [case], _ONE_TVM) for _ in range(3))
        yield Figure(f"An edited script {what}", median(seconds[1:]), plain, "`python script.py`", goal=3)


def own_build(run: Run, cases: Sequence[Case]) -> Iterator[Figure]:
    """`env:` on a virtual environment that has a wheel and the packages of all the cases."""
    with open_workbench(run.settings) as bench:
        placer, tvm = Placer(bench.environments), parse_spec(_ONE_TVM)
        placed = [placer.place(bench.runner.task(Job(case, tvm))) for case in cases]
    folders = dict.fromkeys(folder for each in placed for folder in reversed(list(each.folders)))
    venv.create(run.folder / "own", symlinks=True)
    (packages,) = run.folder.glob("own/lib/*/site-packages")
    (packages / "tvm.pth").write_text("\n".join(map(str, folders)))
    # Files as new as a server cannot be told from files that changed while it read them.
    time.sleep(2)
    spec = f"env:{run.folder}/own/bin/python"
    plain = plain_loop(run, cases, spec)
    for when in ("the first command", "the next command"):
        seconds, _ = command(run, *map(str, cases), "--tvm", spec, *_WARM)
        yield Figure(f"{len(cases)} cells on `env:`, {when}", seconds, plain, _LOOP, goal=5)


def plain_loop(run: Run, cases: Sequence[Case], spec: str) -> float:
    """Seconds for a new interpreter for each cell, on the same byte-compiled packages and as many jobs."""
    with open_workbench(run.settings) as bench, bench.cache.scratch() as scratch:
        placer, cells = Placer(bench.environments), []
        for job in (Job(case, each) for case in cases for each in bench.expand([parse_spec(spec)])):
            folder, placed = scratch / str(len(cells)), placer.place(bench.runner.task(job))
            stage_files(job.case, folder)
            path = reversed(import_path(bench.sandbox, placed))
            launch = launch_for(bench.sandbox, placed.housing, (str(folder / job.case.script.name),), ())
            cells.append((launch.argv, {**os.environ, **launch.env, "PYTHONPATH": os.pathsep.join(path)}))

        def ran(argv, env):
            done = subprocess.run(argv, env=env, capture_output=True)
            return b"ModuleNotFoundError" not in done.stderr

        with timed() as spent, ThreadPoolExecutor(run.settings.jobs) as pool:
            imported = list(pool.map(ran, *zip(*cells, strict=True)))
    assert any(imported), "no script finds its packages, so the baseline is broken"
    return spent.wall
