"""The histories of nested submodules, and edits inside them."""

import shutil

import pytest

from tests.standins.cpp import CppTvm, Layout
from tests.standins.repository import Pin, Repository, declaration, git, snapshot
from tvm_repro.environments import series
from tvm_repro.environments.changes import patched
from tvm_repro.errors import ConflictError, UnreachableError
from tvm_repro.history.paths import PathKind, kind_of, module_path
from tvm_repro.history.submodules import Submodules
from tvm_repro.history.twins import Twins, python_difference

TIRX, FFI = "3rdparty/tvm-tirx", "3rdparty/tvm-ffi"
NESTED, MODULE = f"{TIRX}/{FFI}", "python/tvm_ffi/__init__.py"


@pytest.fixture
def project(tmp_path):
    """Its last commit moves the nested tvm-ffi over `inner`: Python, C++, Python and docs."""
    project = CppTvm(tmp_path / "remote/tvm", layout=Layout.TIRX)
    project.old, ffi = project.head, project.ffi
    edits = (MODULE, "src/ffi.cc", MODULE, "docs/a.md")
    project.inner = [ffi.append(path, f"\n#define LINE_{number}\n") for number, path in enumerate(edits)]
    project.commit("Update TIRx", {TIRX: Pin(project.tirx.commit("Update tvm-ffi", {FFI: Pin(ffi.head)}))})
    project.save()
    return project


def inner_commits(history, old, new):
    for _ in range(2):
        (move,) = history.moved_pins(old, new)
        history, old, new = history.submodule(move.path, old, new), move.old, move.new
    assert history.path == NESTED
    assert not history.is_strangers(new)
    return [commit.sha for commit in history.between(old, new)]


def checked_out(project, tmp_path, *options):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", project.path, clone)
    git(clone, "config", f"submodule.{TIRX}.url", project.tirx.path.as_uri())
    git(clone, "submodule", "update", "--init", "--recursive", *options, TIRX)
    return clone


def test_the_commits_between_nested_pins_come_from_their_urls(project, opened):
    assert inner_commits(opened(project.path), project.old, project.head) == project.inner


def test_the_clones_own_submodules_give_their_history_offline_and_stay_unchanged(project, opened, tmp_path):
    clone = checked_out(project, tmp_path)
    shutil.rmtree(tmp_path / "remote")
    before = snapshot(clone)
    assert inner_commits(opened(clone), project.old, project.head) == project.inner
    assert snapshot(clone) == before


def test_a_shallow_submodule_takes_a_patch_offline_and_gets_its_history_later(project, opened, tmp_path):
    clone = checked_out(project, tmp_path, "--depth=1")
    away = (tmp_path / "remote").rename(tmp_path / "away")
    patched(opened(clone), project.head, series.Series("fix", (creation(f"{TIRX}/src/new.cc"),)))
    with pytest.raises(UnreachableError, match=f"cannot get .* of {TIRX}: cannot fetch"):
        inner_commits(opened(clone), project.old, project.head)
    away.rename(tmp_path / "remote")
    assert inner_commits(opened(clone), project.old, project.head) == project.inner


def test_a_strangers_url_is_never_fetched_from(project, opened, tmp_path):
    other, base = Repository(tmp_path / "other"), project.head
    project.switch("refs/pull/1/head")
    pin = Pin(other.commit("Other", {"other.h": ""}))
    project.commit("Point elsewhere", {".gitmodules": declaration(TIRX, other.save()), TIRX: pin})
    with pytest.raises(UnreachableError, match="tvm-tirx has no such commit"):
        opened(project.save()).submodule(TIRX, base, project.head)


def test_a_submodules_page_is_the_declared_one_behind_a_mirror(project, opened):
    project.edit(".gitmodules", str(project.tirx.path), "https://github.com/apache/tvm-tirx.git")
    git(project.save(), "config", f"submodule.{TIRX}.url", project.tirx.path)
    assert opened(project.path).submodule(TIRX, project.head).web_url == "https://github.com/apache/tvm-tirx"


def creation(*paths):
    text = "".join(f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+new\n" for path in paths)
    return series.Diff("fix.patch", text.encode())


def test_one_series_changes_files_at_every_depth(project, opened, cache, progress):
    history, paths = opened(project.path), ["src/new.cc", f"{TIRX}/src/new.cc", f"{NESTED}/src/new.cc"]
    steps = (
        series.Pin(NESTED, project.inner[0]),
        creation(*paths),
        creation("python/tvm_tirx/new.py"),
        series.Pick(f"git:{project.inner[1]}", submodule="tvm-ffi"),
    )
    source = patched(history, project.old, series.Series("fix", steps))
    checkout = Submodules(history.clone, cache, progress)
    for path in (*paths, f"{TIRX}/python/tvm_tirx/new.py"):
        assert checkout.text(source.tree, path) == "new\n"
    assert "LINE_0" in checkout.text(source.tree, f"{NESTED}/{MODULE}")
    assert "LINE_1" in checkout.text(source.tree, f"{NESTED}/src/ffi.cc")
    assert not source.strangers
    assert patched(opened(project.path), project.old, source.series).tree == source.tree


def test_a_conflict_inside_a_submodule_names_its_whole_path(project, opened):
    pick = series.Pick(f"git:{project.inner[2]}", submodule=NESTED)
    with pytest.raises(ConflictError, match=f"{NESTED}/{MODULE}, the hunk"):
        patched(opened(project.path), project.old, series.Series("fix", (pick,)))
    assert patched(opened(project.path), project.head, series.Series("fix", (pick,))).already


def test_pins_that_differ_only_in_python_or_docs_share_a_twin(project, opened):
    history, twins = opened(project.path), Twins()
    pins = (series.Series("pin", (series.Pin(NESTED, commit),)) for commit in project.inner)
    trees = [patched(history, project.old, each).tree for each in pins]
    found = [twins.of(history, project.old, tree) for tree in trees]
    assert found == [history.git.objects.tree(project.old), trees[1], trees[1], trees[1]]
    assert f"+++ b/{NESTED}/{MODULE}".encode() in python_difference(history, found[3], trees[3])
    assert python_difference(history, project.old, trees[3]) is None


@pytest.mark.parametrize(
    ("path", "kind", "module"),
    [
        (f"{NESTED}/{MODULE}", PathKind.PYTHON, MODULE),
        ("tirx/python/tvm_tirx/ir/a.py", PathKind.PYTHON, "python/tvm_tirx/ir/a.py"),
        ("python/tvm/ffi/a.py", PathKind.PYTHON, "python/tvm/ffi/a.py"),
        (f"{TIRX}/pyproject.toml", PathKind.PYTHON, None),
        (f"{FFI}/python/tvm_ffi/cython/core.pyx", PathKind.NATIVE, None),
        (NESTED, PathKind.NATIVE, None),
        (f"{FFI}/tests/python/test_a.py", PathKind.INERT, None),
    ],
)
def test_a_path_inside_a_submodule_has_a_kind_and_a_place(path, kind, module):
    assert (kind_of(path), module_path(path)) == (kind, module)
