from contextlib import closing

import pytest

from tests.standins.repository import Repository, git
from tvm_repro.environments.changes import patched
from tvm_repro.environments.series import Diff, Pick, Series, find_series
from tvm_repro.errors import ConflictError
from tvm_repro.history.repository import open_history
from tvm_repro.progress import Silent
from tvm_repro.store.cache import Cache

FILE = "src/a.cc"


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "tvm")
    repository.commit("First", {FILE: "".join(f"line {number}\n" for number in range(30))})
    return repository


@pytest.fixture
def apply(repository, tmp_path):
    """Gives the result of some steps, and the file's text after them."""
    with closing(Cache(tmp_path / "cache")) as cache:

        def result(commit, *steps, path=FILE):
            history = open_history(str(repository.save()), cache, Silent())
            source = patched(history, commit, Series("fix", steps))
            return source, history.text(source.tree, path)

        yield result


def diff_of(repository, commit):
    return Diff("fix.patch", (git(repository.save(), "diff", f"{commit}^", commit) + "\n").encode())


@pytest.fixture(params=["pick", "patch"])
def step(request, repository):
    return lambda commit: Pick(f"git:{commit}") if request.param == "pick" else diff_of(repository, commit)


def test_a_change_whose_context_has_moved_on_is_merged_three_way(repository, apply, step):
    old = repository.head
    repository.edit(FILE, "line 10\n", "ten\n")
    change = repository.edit(FILE, "line 12\n", "twelve\n")
    source, text = apply(old, step(change))
    assert "line 10\nline 11\ntwelve\n" in text
    assert not source.already
    assert not source.strangers


def test_a_series_that_the_commit_holds_is_said_to_be_there(repository, apply, step):
    first = repository.edit(FILE, "line 10\n", "ten\n")
    second = repository.edit(FILE, "ten\n", "TEN\n")
    later = repository.edit(FILE, "line 25\n", "later\n")
    for steps in ([step(second)], [step(first), step(second)]):
        source, text = apply(later, *steps)
        assert source.already
        assert text == repository.text(FILE)


def test_a_series_that_is_half_there_is_completed(repository, apply, step):
    first = repository.edit(FILE, "line 10\n", "ten\n")
    second = repository.edit(FILE, "line 20\n", "twenty\n")
    source, text = apply(first, step(first), step(second))
    assert (source.already, text) == (False, repository.text(FILE))


def test_a_conflict_names_the_file_and_hunk(repository, apply, step):
    change = repository.edit(FILE, "line 10\n", "ten\n")
    repository.edit(FILE, "ten\n", "other\n")
    with pytest.raises(ConflictError, match=r"does not apply: src/a\.cc, the hunk at line"):
        apply(repository.head, step(change))


def test_a_revert_takes_out_only_its_commit(repository, apply):
    change = repository.edit(FILE, "line 10\n", "ten\n")
    repository.edit(FILE, "line 20\n", "twenty\n")
    _, text = apply(repository.head, Pick(f"git:{change}", revert=True))
    assert "line 10\n" in text
    assert "twenty\n" in text


def test_a_pull_request_brings_all_its_commits_and_makes_the_tree_a_strangers(repository, apply):
    repository.switch("refs/pull/7/head")
    base = repository.head
    repository.edit(FILE, "line 5\n", "five\n")
    head = repository.edit(FILE, "line 15\n", "fifteen\n")
    repository.switch("main")
    main = repository.edit(FILE, "line 25\n", "later\n")
    source, text = apply(main, Pick("pr:7"))
    assert {"five", "fifteen", "later"} <= set(text.split())
    assert (source.strangers, source.vouched) == ((head,), main)
    assert source.series.steps == (Pick(f"git:{base}..{head}"),)


def test_the_suggested_fix_of_20260_goes_into_the_loop_wherever_that_lies(repository, apply):
    (step,) = find_series("20260-suggested").steps
    hunk = step.text.decode().partition(" @@\n")[2].splitlines(keepends=True)
    path, context = "src/relax/transform/fold_constant.cc", [line[1:] for line in hunk if line[0] == " "]
    repository.commit("Add the pass", {path: "// before\n" * 100 + "".join(context) + "// after\n" * 20})
    _, text = apply(repository.head, step, path=path)
    assert "".join(line[1:] for line in hunk) in text


def test_tests_and_docs_that_conflict_do_not_stop_a_change(repository, apply, step):
    others = ("tests/test_a.py", "docs/gone.md", "pyproject.toml")
    old = repository.commit("Add tests", dict.fromkeys(others, "one\n") | {"docs/gone.md": None})
    repository.commit("Edit them", dict.fromkeys(others, "two\n"))
    change = repository.commit("Fix", dict.fromkeys(others, "three\n") | {FILE: "fixed\n"})
    source, text = apply(old, step(change))
    assert (text, source.already, source.inert) == ("fixed\n", False, False)
    assert apply(old, step(change), path=others[0])[1] == "one\n"


def test_a_change_to_tests_alone_is_told_from_one_that_is_already_there(repository, apply, step):
    old = repository.head
    source, _ = apply(old, step(repository.append("tests/test_a.py", "pass\n")))
    assert (source.inert, source.already) == (True, False)
