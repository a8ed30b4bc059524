"""Finds questions with known answers in a TVM clone: commits that add a test which they make pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from packaging.version import Version

from tvm_repro.environments.specs import Spec, parse_spec
from tvm_repro.history.paths import PathKind, kind_of
from tvm_repro.history.repository import Commit, History
from tvm_repro.repros.case import Case
from tvm_repro.repros.suites import Suite, is_test_file
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.selection import by_parameter
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict

_TESTS_TRIED = 4
"""Of each commit's new tests, and of each test's parameters."""


@dataclass(frozen=True)
class Answer:
    """A test that fails on one wheel and passes on the next, and the commit that added it."""

    number: int
    """The commit's place among main's commits since the first wheel."""
    commit: Commit
    case: Case
    old: Spec
    new: Spec


def known_answers(bench: Workbench, kinds: set[PathKind]) -> Iterator[Answer]:
    """One for each commit that changes just these kinds of files, and whose test turns."""
    checkouts = bench.environments.checkouts
    history, tags = checkouts.history, checkouts.release_tags()
    main = history.main_tip()
    first, *_ = wheels = bench.environments.wheels.versions()
    wheels = list(dict.fromkeys([first, *bench.environments.wheels.releases()]))
    # Where each wheel's branch left main. A release that the clone lacks left after all its commits.
    forks = {v: history.merge_base(tags[Version(v)], main) if Version(v) in tags else main for v in wheels}
    commits = history.between(forks[first], main, first_parent=True)
    places = {forks[first]: -1} | {commit.sha: number for number, commit in enumerate(commits)}
    for number, commit in enumerate(commits):
        if set(map(kind_of, commit.paths)) - {PathKind.INERT} == kinds:
            before = [version for version in wheels if places[forks[version]] < number]
            # The last two before it may differ too, by its cherry-pick.
            row = [parse_spec(version) for version in wheels[max(len(before) - 2, 0) : len(before) + 1]]
            for case, old, new in _turning(bench, _new_tests(history, commit), row):
                yield Answer(number, commit, case, old, new)
                break


def _new_tests(history: History, commit: Commit) -> list[Case]:
    before, after = Suite.at(history, commit.parents[0]), Suite.at(history, commit.sha)
    cases = []
    for path in filter(is_test_file, commit.paths):
        known = set(before.names(path))
        if added := [name for name in after.names(path) if name not in known]:
            cases += after.cases(path, added[:_TESTS_TRIED])
    # The torch that goes with torchvision may be a CUDA build of several GB.
    return [case for case in cases if "torchvision" not in case.requirements][:_TESTS_TRIED]


def _turning(
    bench: Workbench, tests: Sequence[Case], row: Sequence[Spec]
) -> Iterator[tuple[Case, Spec, Spec]]:
    for test in tests:
        for case in by_parameter(bench.runner, [test], row[-1:])[:_TESTS_TRIED]:
            for old, new in reversed(list(pairwise(row))):
                before, after = bench.runner.all([Job(case, old), Job(case, new)])
                if before.verdict in (Verdict.BUG, Verdict.INCOMPATIBLE) and after.verdict is Verdict.PASS:
                    yield case, old, new
                if before.verdict is not Verdict.PASS:
                    break
