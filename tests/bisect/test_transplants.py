"""The ways to carry a change onto a host's files."""

import subprocess

import pytest

from tvm_repro.bisect.adapters.imports import imports_missing
from tvm_repro.bisect.adapters.texts import Passage, diff
from tvm_repro.bisect.adapters.transplants import ladder
from tvm_repro.bisect.core.probes import Method
from tvm_repro.history.git import Git


def text(*lines):
    """Far enough apart to merge one by one."""
    return "".join(
        f"{line}\n# {number}\n# and\n# more {number}\n" for number, line in enumerate(lines)
    ).encode()


@pytest.fixture
def rungs(tmp_path):
    def climb(host, before, after, ran=()):
        found = ladder(Git(tmp_path), {"a.py": Passage(host, before, after)}, {"a.py": set(ran)})
        return [(each.method, each.start["a.py"], each.end["a.py"]) for each in found]

    return climb


def test_a_clean_diff_comes_first_and_keeps_the_hosts_own_changes(rungs):
    host = text("own", "b")
    assert rungs(host, text("a", "b"), text("a", "fixed"))[0] == (Method.DIFF, host, text("own", "fixed"))


def test_a_name_that_the_host_lacks_is_rewritten_even_where_the_diff_applies(rungs):
    host, before = text("x.ty", "b"), text("x.struct_info", "b")
    first = rungs(host, before, text("x.struct_info", "y.struct_info"))[0]
    assert first == (Method.RENAMED, host, text("x.ty", "y.ty"))


def test_a_conflict_is_left_out_only_if_the_case_does_not_run_it(rungs):
    files = (text("own", "b", "mine"), text("a", "b", "c"), text("other", "fixed", "c"))
    assert rungs(*files)[0] == (Method.CUT, files[0], text("own", "fixed", "mine"))
    pair = (Method.HUNK_PAIR, text("a", "b", "mine"), text("other", "fixed", "mine"))
    assert rungs(*files, ran=[b"own"])[:2] == [pair, (Method.FILE_PAIR, *files[1:])]


def test_edits_that_only_touch_each_other_merge(rungs):
    first, *_ = rungs(b"a\nown\nb\nmine\n", b"a\nb\nc\n", b"a\nfixed\nc\n")
    assert (first[0], first[2]) == (Method.DIFF, b"a\nown\nfixed\nmine\n")


def test_a_change_that_the_host_has_gives_no_pair(rungs):
    assert rungs(text("own", "fixed"), text("a", "b"), text("a", "fixed")) == []


@pytest.mark.parametrize(
    ("line", "missing"),
    [("ir.supply import Old", True), ("ir.supply import New as Old", False), ("ir.gone import A", True)],
)
def test_an_import_that_the_host_lacks_is_seen_with_no_run(line, missing):
    host = {
        "python/tvm/ir/supply.py": b"class New: ...",
        "python/tvm/ir/__init__.py": b"from . import supply",
    }

    def read(paths):
        return {path: host.get(path) for path in paths}

    assert imports_missing("a.py", f"from tvm.{line}\n".encode(), b"", read) == missing


def test_a_patch_adds_changes_and_removes_files_with_any_name(tmp_path):
    old = {"a b.py": b"one\n", "gone.py": b"x\n", "pkg/neué.py": None}
    new = {"a b.py": b"two", "gone.py": None, "pkg/neué.py": b"y\r\n"}
    for path, data in old.items():
        if data:
            (tmp_path / path).write_bytes(data)
    subprocess.run(["git", "apply"], cwd=tmp_path, input=diff(Git(tmp_path), old, new), check=True)
    assert {
        path: (tmp_path / path).read_bytes() if (tmp_path / path).exists() else None for path in new
    } == new
