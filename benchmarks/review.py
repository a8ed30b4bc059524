"""`review` on a clone of TVM: against plain pytest, and on merged commits. It compiles nothing."""

import difflib
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from benchmarks.figures import Figure, Run, Score, timed
from tvm_repro.environments.specs import parse_spec
from tvm_repro.history.paths import PathKind, kind_of
from tvm_repro.history.repository import Commit
from tvm_repro.repros.case import File
from tvm_repro.repros.suites import Suite, together
from tvm_repro.review.driver import Options, review
from tvm_repro.review.model import Effect, Review, Role
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.placement import Placer
from tvm_repro.runs.server import import_path, launch_for, stage_files
from tvm_repro.runs.workbench import Workbench, open_workbench
from tvm_repro.settings import Settings

IMPORTER = "python/tvm/relax/frontend/onnx/onnx_frontend.py"
TESTS = "tests/python/relax/test_frontend_onnx.py"


def measure(run: Run) -> Iterator[Figure | Score]:
    if not run.repo:
        return
    settings = replace(run.settings, repo=str(run.repo))
    yield caught_sooner(run, settings)
    with open_workbench(settings) as bench:
        commits = python_commits(bench, 3 if run.quick else 20)
        found = [reviewed(bench, f"git:{commit.sha[:10]}", 15) for commit in commits]
    what = f"Of {len(found)} merged Python-only commits"
    yield Score(f"{what}, said to break a test", sum(each.status == 1 for each in found), "", at_most=0)
    yield Score(f"{what}, answered with no build", sum(each.status == 0 for each in found), "")
    yield Score(
        f"{what}, shown red and green", sum(bool(each.having(Effect.FIXED, Role.OWN)) for each in found), ""
    )


def reviewed(bench: Workbench, change: str, budget: float = Options.budget) -> Review:
    return review(bench, change, Options(budget, build=False), lambda number: None)[0]


def python_commits(bench: Workbench, count: int) -> list[Commit]:
    """Evenly spread over main since the branch of the oldest release that has a wheel."""
    checkouts = bench.environments.checkouts
    oldest = checkouts.release_tags()[Version(bench.environments.wheels.releases()[0])]
    commits = [
        commit
        for commit in checkouts.history.between(oldest, checkouts.history.main_tip(), first_parent=True)
        if set(map(kind_of, commit.paths)) - {PathKind.INERT} == {PathKind.PYTHON}
    ]
    return [commits[place * len(commits) // count] for place in range(count)]


def caught_sooner(run: Run, settings: Settings) -> Figure:
    """A patch that makes ONNX's And compute `or`, with no stored result and no recorded coverage."""
    with open_workbench(settings) as bench:
        history = bench.environments.checkouts.history
        text = history.text(history.resolve("HEAD"), IMPORTER) or ""
        wrong = re.sub(r"(?s)(\nclass And\b.*?relax\.op\.logical_)and", r"\1or", text, count=1)
        lines = (each.splitlines(keepends=True) for each in (text, wrong))
        patch = run.folder / "and.patch"
        patch.write_text("".join(difflib.unified_diff(*lines, f"a/{IMPORTER}", f"b/{IMPORTER}")))
    with timed() as spent, open_workbench(settings) as bench:
        found = reviewed(bench, str(patch))
    assert found.status == 1 and found.pair and found.pair.release, "the patch was not caught"
    with open_workbench(settings) as bench:
        plain = plain_pytest(bench, found.base, found.pair.release)
    return Figure("`review` catches a wrong ONNX And", spent.wall, plain, "pytest on its test file", goal=10)


def plain_pytest(bench: Workbench, commit: str, release: str) -> float:
    history = bench.environments.checkouts.history
    cases = Suite.at(history, commit).cases(TESTS)
    whole = replace(together(cases), script=File.of(TESTS, (history.text(commit, TESTS) or "").encode()))
    placed = Placer(bench.environments).place(bench.runner.task(Job(whole, parse_spec(release))))
    with bench.cache.scratch() as scratch:
        stage_files(whole, folder := scratch / "tests")
        launch = launch_for(bench.sandbox, placed.housing, ("-m", "pytest", "-q", "--tb=no", TESTS), ())
        path = os.pathsep.join(reversed(import_path(bench.sandbox, placed)))
        with timed() as spent:
            env = {**os.environ, **launch.env, "PYTHONPATH": path}
            done = subprocess.run(launch.argv, env=env, cwd=folder, capture_output=True, text=True)
    assert " passed" in done.stdout, f"the baseline is broken: {done.stdout[-500:]}{done.stderr[-500:]}"
    return spent.wall
