"""Overlays of our own units on the real wheel, from the job to its outcome."""

import math
from dataclasses import replace

import pytest

from tests.overlays.units import GLOBAL, ON_THE_WHEEL, changed, release_with
from tvm_repro.environments.recipe import OVERLAY
from tvm_repro.environments.specs import parse_spec
from tvm_repro.overlays.refusal import Refusal
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.verdicts.verdict import Verdict

FILES = {
    **ON_THE_WHEEL,
    # It does not do what the wheel's function of that name does.
    "src/own/unfaithful.cc": """\
#include "register.h"
static int Answer() { return 5; }
__attribute__((constructor)) static void Start() { Register<Answer>("target.llvm_get_system_triple"); }
""",
}
FIX = changed(FILES, "src/own/version.cc", "22", "23")


def case(check):
    source = f"import tvm\nask = tvm.get_global_func\nmajor = ask({GLOBAL!r})\nassert {check}\n"
    return make_case("case", File.of("case.py", source.encode()))


WANTS_23 = case("major() == 23")


def only(spec):
    return replace(spec, profile=OVERLAY)


@pytest.fixture(scope="module")
def clone(new_settings, tmp_path_factory, compilers):
    with open_workbench(new_settings()) as bench:
        repository = release_with(tmp_path_factory.mktemp("clone"), bench, FILES)
    repository.switch("refs/pull/7/head")
    repository.edit("src/own/version.cc", "22", "23")
    return str(repository.save())


@pytest.fixture(scope="module")
def bench(new_settings, clone):
    with open_workbench(new_settings(repo=clone)) as opened:
        yield opened


def test_a_change_to_a_hidden_function_is_answered_without_a_build(bench):
    overlays = bench.environments.overlays
    assert 0 < overlays.estimate(FIX).seconds < math.inf
    assert bench.runner.recall(Job(WANTS_23, FIX)) is None
    assert overlays.units_compiled == 0

    cases = [WANTS_23, case("major() == 24"), case("major() == 22")]
    fixed, unhelped, broken = bench.runner.all([Job(each, FIX) for each in cases])

    assert (fixed.verdict, unhelped.verdict, broken.verdict) == (Verdict.PASS, Verdict.BUG, Verdict.BUG)
    assert {outcome.recipe.native for outcome in (fixed, unhelped, broken)} == {"overlay"}
    assert fixed.job.spec == FIX
    assert bench.environments.checkouts.native_builds == 0
    assert overlays.estimate(FIX).seconds == 0
    assert bench.runner.recall(Job(WANTS_23, FIX)).verdict is Verdict.PASS


def test_a_failure_that_never_enters_the_change_is_no_verdict_on_it(bench):
    outcome = bench.runner.one(Job(case("ask('no such function', True)"), only(FIX)))
    assert (outcome.verdict, outcome.refusal) == (Verdict.UNBUILDABLE, Refusal.UNREACHED)


def test_a_crash_on_an_overlay_is_no_verdict(bench):
    spec = changed(FILES, "src/own/version.cc", "return 22;", "__builtin_trap();")
    outcome = bench.runner.one(Job(WANTS_23, only(spec)))
    assert (outcome.verdict, outcome.refusal) == (Verdict.UNBUILDABLE, Refusal.CRASHED)


def test_a_flip_does_not_count_if_the_unchanged_units_flip_too(bench):
    spec = changed(FILES, "src/own/unfaithful.cc", "5", "6")
    outcome = bench.runner.one(Job(case("ask('target.llvm_get_system_triple')() in (5, 6)"), only(spec)))
    assert outcome.refusal is Refusal.CONTROL
    assert outcome.reason.startswith("no overlay: the unchanged units give pass, where the wheel gives bug")


def test_an_overlay_that_does_not_compile_falls_back_to_a_build_and_says_so(bench):
    outcome = bench.runner.one(Job(WANTS_23, changed(FILES, "src/own/version.cc", "22", "nonsense")))
    assert outcome.refusal is Refusal.FAILED
    assert outcome.recipe.native == "fast"
    assert outcome.recipe.note.startswith(
        "no overlay: src/own/version.cc does not compile: use of undeclared"
    )


def test_a_change_to_the_build_is_refused_before_anything_compiles(bench):
    spec = changed(FILES, "CMakeLists.txt", "tvm", "other")
    estimate = bench.environments.overlays.estimate(spec)
    assert estimate.seconds == math.inf
    assert "CMakeLists.txt" in estimate.obstacle
    assert bench.runner.one(Job(WANTS_23, only(spec))).refusal is Refusal.IMPOSSIBLE


def test_a_strangers_overlay_is_made_and_run_in_isolation(new_settings, clone, isolating):
    settings = new_settings(repo=clone, sandbox=isolating)
    with open_workbench(settings) as bench:
        outcome = bench.runner.one(Job(WANTS_23, only(parse_spec("0.26.0+pr:7"))))
    assert (outcome.verdict, outcome.recipe.native, outcome.recipe.trusted) == (
        Verdict.PASS,
        "overlay",
        False,
    )
