"""Pull requests and uncommitted work on the real wheel, inside its real `tvm_ffi` too. Nothing is built."""

from dataclasses import replace

import pytest

from tests.standins.driving import prepare, resolve
from tests.standins.repository import Pin, Repository, git, snapshot, submodules
from tests.standins.wheel import wheel_history
from tests.support import Cli, write
from tvm_repro.errors import UsageError
from tvm_repro.runs.workbench import open_workbench

FFI, INIT, FFI_INIT = "3rdparty/tvm-ffi", "python/tvm/__init__.py", "python/tvm_ffi/__init__.py"
BUG = "import tvm, tvm_ffi\ntvm.IRModule({})\nassert hasattr(tvm, 'fixed') or hasattr(tvm_ffi, 'fixed')\n"


@pytest.fixture(scope="module")
def remote(new_settings, tmp_path_factory):
    """0.26.0, with a fix as pull request 7 of TVM, as pull request 8 of tvm-ffi, and on the branch `bump`."""
    folder = tmp_path_factory.mktemp("remote")
    with open_workbench(new_settings()) as bench:
        wheel = prepare(bench, "0.26.0")
    ffi = Repository(folder / "tvm-ffi")
    first = ffi.commit("First", {FFI_INIT: (wheel / FFI_INIT).read_text(), "src/a.cc": ""})
    ffi.switch("refs/pull/8/head")
    ffi.append(FFI_INIT, "fixed = 8\n")
    ffi.switch("main", first)
    tvm = wheel_history(folder / "tvm", wheel, more=submodules({FFI: ffi}) | {"tests/test_a.py": "one\n"})
    tvm.switch("bump")
    tvm.commit("Update tvm-ffi", {FFI: Pin(ffi.append(FFI_INIT, "fixed = True\n"))})
    tvm.switch("main", tvm.release)
    tvm.commit("Change C++ and a test", {"src/b.cc": "", "tests/test_a.py": "two\n"})
    tvm.switch("refs/pull/7/head")
    tvm.commit("Fix", {INIT: tvm.text(INIT) + "fixed = 7\n", "tests/test_a.py": "three\n"})
    ffi.save()
    tvm.save()
    return tvm


@pytest.fixture
def clone(remote, tmp_path):
    git(tmp_path, "clone", "--recursive", "--branch=v0.26.0", remote.path, "my tvm é")
    return tmp_path / "my tvm é"


def append(path, text):
    path.write_text(path.read_text() + text)


def test_python_changes_run_on_the_wheel_from_wherever_they_come(remote, cli, settings):
    write(cli.folder / "bug.py", BUG)
    specs = ["0.26.0", "0.26.0+pr:7", "0.26.0+pr:tvm-ffi#8", "git:bump", "0.26.0+git:bump"]
    cells = cli.report("run", "bug.py", "--repo", remote.path, *(f"--tvm={spec}" for spec in specs))["cells"]
    assert [cell["verdict"] for cell in cells] == ["bug", "pass", "pass", "pass", "pass"]
    assert {cell["native"] for cell in cells} == {"wheel"}
    assert not (settings.cache / "entries/build-folders").exists()


def test_a_pull_request_of_a_submodule_is_a_strangers_code_and_its_branches_are_not(remote, workbench):
    bench = workbench(repo=str(remote.path))
    specs = ("0.26.0+pr:apache/tvm-ffi#8", "0.26.0+git:tvm-ffi#main", "git:bump")
    assert [resolve(bench, spec).trusted for spec in specs] == [False, True, True]
    with pytest.raises(UsageError, match="no pull request 9"):
        resolve(bench, "0.26.0+pr:tvm-ffi#9")


def test_worktree_takes_uncommitted_work_and_head_says_that_it_does_not(clone, settings, tmp_path):
    write(clone / "python/tvm/new é.py", "fixed = True\n")
    append(clone / INIT, "import importlib\nfixed = importlib.import_module('tvm.new é').fixed\n")
    for litter in ("bug.py", "out/matrix.json", "python/scratch.py", "build/a.cc"):
        write(clone / litter, BUG)
    before = snapshot(clone)
    arguments = ("run", "../bug.py", "--tvm", "worktree", "--tvm", "git:HEAD", "--out", tmp_path / "out")
    work, head = Cli(settings, clone / "python").report(*arguments, env={"GIT_ALLOW_PROTOCOL": "file"})[
        "cells"
    ]
    assert (work["verdict"], work["native"], head["verdict"]) == ("pass", "wheel", "bug")
    assert any("leaves out the clone's uncommitted changes" in note for note in head["notes"])
    assert snapshot(clone) == before


def test_worktree_reaches_into_submodules_and_sees_each_new_edit(clone, workbench):
    def tvm_now():
        bench = workbench(repo=str(clone))
        return resolve(bench, "worktree"), prepare(bench, "worktree"), resolve(bench, "git:HEAD")

    append(clone / "tests/test_a.py", "more\n")
    plain, _, head = tvm_now()
    assert (plain.key, plain.note, head.note) == (head.key, None, None)
    git(clone / FFI, "checkout", "origin/main")
    append(clone / FFI / FFI_INIT, "mine = 1\n")
    (clone / "python/tvm/error.py").unlink()
    before = snapshot(clone)
    recipe, folder, _ = tvm_now()
    assert (recipe.native, recipe.trusted, "is checked out at" in recipe.note) == ("wheel", True, True)
    assert (folder / FFI_INIT).read_text().endswith("fixed = True\nmine = 1\n")
    assert not (folder / "python/tvm/error.py").exists()
    assert snapshot(clone) == before


def test_each_kind_of_change_gives_its_two_ends_and_a_series_for_the_wheel(clone, workbench, tmp_path):
    append(clone / INIT, "fixed = 1\n")
    write(clone / "tests/test_new.py", "new\n")
    patch = write(tmp_path / "fix.patch", git(clone, "diff") + "\n")
    bench = workbench(repo=str(clone))
    expected = {
        "pr:7": {INIT, "tests/test_a.py"},
        "worktree": {INIT, "tests/test_new.py"},
        str(patch): {INIT},
        "git:bump": {f"{FFI}/{FFI_INIT}"},
        "pr:tvm-ffi#8": {f"{FFI}/{FFI_INIT}"},
    }
    checkouts, release = bench.environments.checkouts, resolve(bench, "0.26.0").spec
    for name, paths in expected.items():
        change = checkouts.change_set(name)
        assert (set(change.paths), change.trusted) == (paths, not name.startswith("pr:"))
        assert (change.submodule or checkouts.history).parent(change.head) == change.base
        assert resolve(bench, replace(release, series=change.series)).native == "wheel"


def test_worktree_without_a_checkout_is_refused(remote, workbench):
    with pytest.raises(UsageError, match="needs a clone with its files checked out"):
        resolve(workbench(repo=remote.path.as_uri()), "worktree")
