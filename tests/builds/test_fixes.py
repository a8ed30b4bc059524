"""A commit that needs a later one in order to compile."""

import pytest

from tests.standins.driving import prepare, resolve, values
from tvm_repro.data import table
from tvm_repro.errors import UnbuildableError


@pytest.fixture
def declare(monkeypatch):
    def row(since, fix, llvm=range(15, 30)):
        monkeypatch.setitem(table("build"), "fixes", [{"since": since, "fix": fix, "llvm": list(llvm)}])

    return row


def test_a_build_fix_goes_to_just_the_commits_that_need_it_and_is_said(project, bench_on, declare):
    before, since = project.head, project.break_build(1)
    needy, fix = project.set_unit(0, 4), project.fix_build(1)
    declare(since, fix)
    bench = bench_on(project)
    notes = [resolve(bench, f"git:{commit}").note for commit in (before, since, needy, fix)]
    assert [bool(note) for note in notes] == [False, True, True, False]
    assert f"built with TVM's later commit {fix[:10]}" in notes[2]
    assert values(bench, f"git:{needy}")["units"] == [4, 0]
    assert bench.environments.checkouts.costs([needy], None) == [0]
    declare(since, fix, llvm=[14])
    assert resolve(bench_on(project), f"git:{needy}").note is None


def test_a_fix_that_the_clone_lacks_is_named_and_the_failure_is_not_kept(project, bench_on, declare):
    declare(project.break_build(1), "f" * 40)
    bench = bench_on(project)
    with pytest.raises(UnbuildableError, match=r"^The clone lacks TVM's later commit f{10}.*\n.*planted"):
        prepare(bench, "git:HEAD")
    assert bench.environments.checkouts.costs([project.head], None) != [0]
