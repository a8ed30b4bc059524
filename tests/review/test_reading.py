"""What is read from a change without running anything."""

import pytest

from tvm_repro.review import edits, ranking
from tvm_repro.review.claims import named_issues
from tvm_repro.review.edits import Edit

IMPORTER = """\
def constant_of(value):
    return value.constant


class Both:
    op = both


class Cut:
    def convert(self, value):
        return constant_of(value)


TABLE = {
    "And": Both,
    "Split": Cut,
}
"""
TESTS = {
    "tests/python/relax/test_frontend_onnx.py": """
from tvm.relax.frontend.onnx import load
def check_cut(size):
    load("Split", size)
def test_crop_and_resize(): load("Resize")
@pytest.mark.parametrize(
    "op", ["And", "Or"]
)
def test_booleans(op): load(op)
def test_halves(): check_cut(2)
""",
    "tests/python/s_tir/test_schedule.py": "def test_split(): schedule.split(both)\ndef test_fuse(): pass\n",
    "tests/python/relax/test_transform_fold_constant.py": "def test_add(): FoldConstant()\n",
    "tests/python/relax/test_transform_fuse.py": "def test_add(): FuseOps()\n",
}


def edit_of(scope, text=IMPORTER, lines=()):
    path = "python/tvm/relax/frontend/onnx/onnx_frontend.py"
    return Edit(path, path, text, lines, "", edits._definitions(text), frozenset([scope]))


@pytest.mark.parametrize(("scope", "first"), [("Both", "test_booleans"), ("constant_of", "test_halves")])
def test_with_no_coverage_the_test_that_names_a_user_of_the_change_comes_first(scope, first):
    ranked = ranking.rank([edit_of(scope)], TESTS, {})
    assert ranked[0].name == first and "test_fuse" not in [each.name for each in ranked]


def test_a_cpp_file_leads_to_the_tests_of_what_it_registers():
    text = 'refl::GlobalDef().def("relax.transform.FoldConstant", FoldConstant);'
    ranked = ranking.rank([Edit("src/relax/transform/fold_constant.cc", None, text, (), "")], TESTS, {})
    assert ranked[0].path.endswith("test_transform_fold_constant.py")


def test_lines_that_ran_on_a_wheel_are_renumbered_as_the_change_has_them():
    edit = edit_of("", lines=(2, 6, 11))
    assert edits.lines_not_run(edit, f"# The wheel\n# has more.\n{IMPORTER}", {4}) == (11,)


@pytest.mark.parametrize(
    ("message", "issues"),
    [
        ("[Fix] Handle sizes (#20091)\n\nFixes #20066.", [20066]),
        ("Fix a crash (#5)", []),
        ("closes #1, #2 and #3", [1, 2, 3]),
        ("This is trying to fix issues https://github.com/apache/tvm/issues/17876.", [17876]),
        ("Fixes other/project#4, and follows #9", []),
    ],
)
def test_the_issues_that_a_message_says_it_fixes(message, issues):
    assert named_issues([message]) == issues
