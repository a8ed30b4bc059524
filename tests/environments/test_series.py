"""Series in each of their forms, applied to a real wheel."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import write
from tvm_repro.environments.patching import apply, fits_a_wheel
from tvm_repro.environments.series import Pick, find_series
from tvm_repro.errors import UsageError

MARK = "python/tvm/mark.py"
READS_TWO = "import tvm.mark\nassert tvm.mark.VALUE == 2"


def creation(path=MARK, prefix="b/"):
    return f"--- /dev/null\n+++ {prefix}{path}\n@@ -0,0 +1 @@\n+VALUE = 1\n"


def change(old=1, path=MARK):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-VALUE = {old}\n+VALUE = 2\n"


def test_format_patch_files_apply_in_name_order_without_their_cover_letter(judge, tmp_path):
    def git(*words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", "-C", tmp_path, *identity, *words], check=True, capture_output=True)

    git("init")
    for value in (1, 2):
        write(tmp_path / MARK, f"VALUE = {value}\n")
        write(tmp_path / "tests/test_mark.py", f"# {value}\n")
        git("add", ".")
        git("commit", "-m", f"Set it to {value}")
    git("format-patch", "--root", "--cover-letter", "-o", "fix")
    assert judge(READS_TWO, f"0.26.0+{tmp_path}/fix").verdict == "pass"


def test_a_quilt_series_gives_the_order_and_the_strip_level(judge, tmp_path):
    write(tmp_path / "z first.diff", creation(prefix=""))
    write(tmp_path / "a.patch", change())
    write(tmp_path / "unlisted.patch", change(9))
    write(tmp_path / "series", "# The fix\nz first.diff -p0\n\na.patch  # then this\n")
    assert judge(READS_TWO, f"0.26.0+{tmp_path}").verdict == "pass"


def test_a_series_that_half_applies_is_a_conflict_that_names_the_hunk(judge, tmp_path):
    write(tmp_path / "1.patch", creation())
    write(tmp_path / "2.patch", change(7))
    outcome = judge(READS_TWO, f"0.26.0+{tmp_path}")
    assert outcome.verdict == "conflict"
    assert outcome.reason == f"2.patch does not apply: the hunk at line 1 of {MARK}"


def test_patching_leaves_the_cached_wheel_as_it_was(judge):
    source = "import tvm.relax.transform.legalize_ops.manipulate as m\nprint(open(m.__file__).read())\n"
    patched, plain = (judge(source, spec).observations[0].output for spec in ("0.26.0+20260", "0.26.0"))
    line = "assert isinstance(tgt_shape, ShapeExpr)"
    assert (line in patched, line in plain) == (False, True)


def test_a_series_that_a_release_already_holds_says_so(judge, tmp_path):
    hunk = find_series("20260").steps[0].text.decode().splitlines()
    swapped = {"+ ": "- ", "- ": "+ "}
    undone = "\n".join(swapped.get(line[:2], line[:2]) + line[2:] for line in hunk)
    write(tmp_path / "undo.patch", undone.replace("-41,3 +41,4", "-41,4 +41,3"))
    assert "already in 0.26.0" in judge("import tvm", f"0.26.0+{tmp_path}/undo.patch").recipe.note


def test_a_series_that_breaks_the_import_is_unbuildable_and_no_bug(judge, tmp_path):
    # A package hides the module of the same name.
    write(tmp_path / "1.patch", creation("python/tvm/error/__init__.py").replace("VALUE = 1", "1 / 0"))
    outcome = judge("import tvm", f"0.26.0+{tmp_path}")
    assert (outcome.verdict, "health check" in outcome.reason) == ("unbuildable", True)


def test_a_series_that_touches_cpp_is_never_put_on_a_wheel(tmp_path):
    assert fits_a_wheel(find_series(str(write(tmp_path / "1.patch", change()))))
    write(tmp_path / "2.patch", change(path="src/ir/expr.cc"))
    assert not fits_a_wheel(find_series(str(tmp_path)))


@pytest.mark.parametrize(
    "save",
    [lambda text: text.replace("\n", "\r\n"), "\ufeff".__add__, str.rstrip],
    ids=["crlf", "bom", "cut"],
)
def test_a_series_reads_the_same_however_it_was_saved(tmp_path, save):
    (tmp_path / "é.patch").write_bytes(save(change()).encode())
    (tmp_path / "series").write_bytes(save("é.patch\nrevert pr:7\n").encode())
    diff, pick = find_series(str(tmp_path)).steps
    assert (diff.text, pick) == (change().encode(), Pick("pr:7", revert=True))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("notes.txt", "hello", "is empty"),
        ("1.patch", "hello", "holds no diff"),
        ("1.patch", change().replace("-1 +1", "-1,5 +1,5"), "not a valid patch"),
        ("1.patch", change(path="tvm/mark.py"), "paths must look like"),
        ("1.patch", change(path="python/tvm/../../../x.py"), "paths must look like"),
        ("series", "gone.patch", "lists 'gone.patch'"),
    ],
)
def test_a_bad_series_is_refused_with_its_cause(tmp_path, name, text, words):
    write(tmp_path / name, text)
    with pytest.raises(UsageError, match=words):
        fits_a_wheel(find_series(str(tmp_path)))


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["", " -p0", "\t-p2 # why", " "])), min_size=1)
)
def test_a_series_file_keeps_its_order(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("series")
    for name in "abc":
        write(folder / name, change())
    (folder / "series").write_text("\n\n# note\n".join(name + option for name, option in lines))
    strips = {" -p0": 0, "\t-p2 # why": 2}
    steps = find_series(str(folder)).steps
    assert [(step.name, step.strip) for step in steps] == [(n, strips.get(o, 1)) for n, o in lines]


def test_a_patch_saved_as_an_attachment_is_applied_and_leftovers_are_not(judge, tmp_path):
    write(tmp_path / "0001-add.PATCH", creation())
    write(tmp_path / "0002-fix.patch.txt", change())
    for name in ("0002-fix.patch.txt~", "0001-add.patch.orig", "README.md", ".hidden.patch"):
        write(tmp_path / name, change(9))
    write(tmp_path / "notes.txt", "Words")
    assert judge(READS_TWO, f"0.26.0+{tmp_path}").verdict == "pass"


@pytest.mark.parametrize("name", ["0002-fix", "0002-fix.txt", "0002.eml", "2.patch.gz", "2.patch (1)"])
def test_a_patch_under_another_name_is_never_passed_over(tmp_path, name):
    write(tmp_path / "0001.patch", creation())
    write(tmp_path / name, "packed" if name.endswith(".gz") else change())
    with pytest.raises(UsageError, match="looks like a patch"):
        find_series(str(tmp_path))


def test_a_patch_that_changes_only_tests_says_so(judge, tmp_path):
    write(tmp_path / "1.patch", change(path="tests/python/test_mark.py"))
    assert "changes only tests" in judge("import tvm", f"0.26.0+{tmp_path}/1.patch").recipe.note


def test_a_module_that_a_patch_moves_is_gone_from_its_old_place(tmp_path):
    write(tmp_path / "tree" / MARK, "VALUE = 1\n")
    moved = "python/tvm/é.py"
    header = f"diff --git a/{MARK} b/{moved}\nsimilarity index 100%\nrename from {MARK}\nrename to {moved}\n"
    apply(
        find_series(str(write(tmp_path / "1.patch", creation("python/tvm/x.py") + header))), tmp_path / "tree"
    )
    assert sorted(path.name for path in (tmp_path / "tree/python/tvm").iterdir()) == ["x.py", "é.py"]


def test_a_patch_may_be_as_large_as_the_limit_and_no_larger(tmp_path):
    (path := tmp_path / "1.patch").write_text(change().ljust(32 << 20))
    assert find_series(str(path)).steps
    path.write_text(change().ljust((32 << 20) + 1))
    with pytest.raises(UsageError, match="larger than 32 MiB"):
        find_series(str(path))
