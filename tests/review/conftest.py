"""A history over a real wheel, with tests of its own, that has moved on from its release."""

from types import SimpleNamespace

import pytest

from tests.standins.wheel import wheel_history
from tvm_repro.environments.specs import parse_spec
from tvm_repro.runs.workbench import open_workbench

MODULE, OTHER, TESTS = "python/tvm/te/tag.py", "python/tvm/te/tensor.py", "tests/python/te/test_te_tag.py"
NAMES = """
import pytest
import tvm
from tvm.te import tag


@pytest.mark.parametrize("name", ["plain", "placeholder"])
def test_scope(name):
    with tag.tag_scope(name) as scope:
        assert scope.tag == name


def test_variable():
    assert tvm.te.var("n").name == "n"


@pytest.mark.skip(reason="it needs a GPU")
def test_scope_on_a_gpu():
    assert tag.tag_scope("gpu")
"""
SPACES = """

def test_scope_drops_spaces():
    assert tag.tag_scope(" a ").tag == "a"


def test_scope_keeps_letters():
    assert tag.tag_scope("a").tag == "a"
"""
RETURN = "    return TagScope(tag)\n"


@pytest.fixture(scope="module")
def project(new_settings, tmp_path_factory):
    with open_workbench(new_settings()) as bench:
        wheel = bench.environments.prepare(bench.environments.resolve(parse_spec("0.26.0")))
        history = wheel_history(tmp_path_factory.mktemp("review") / "tvm", wheel)
    history.commit("Add tests", {TESTS: NAMES, "src/te/tag.cc": "// No wheel has these libraries.\n"})
    history.append(OTHER, "\n\ndef tidy(text):\n    return text\n", "Add a helper")
    base = history.head

    def rewritten(code):
        return history.text(MODULE).replace(RETURN, f"{code}\n{RETURN}")

    stripping = "    if not tag:\n        raise ValueError('no tag')\n    tag = tag.strip()"
    fix = {MODULE: rewritten(stripping), TESTS: NAMES + SPACES}
    # It fails in the first run alone.
    mark = history.path.with_name("ran")
    by_chance = f"    runs = open({str(mark)!r} + tag, 'a')\n    "
    by_chance += "assert runs.write('x') < runs.tell() or tag != 'plain'"
    branches = {
        "refs/pull/7/head": fix,
        "breaks": {MODULE: rewritten("    tag = tag.replace('holder', '')")},
        "needs-the-helper": {MODULE: rewritten("    if 'pla' in tag:\n        from .tensor import tidy")},
        "by-chance": {MODULE: rewritten(by_chance)},
        "unloadable": {MODULE: history.text(MODULE) + "\nundefined\n"},
        "docs": {"docs/tags.rst": "Tags\n"},
    }
    for branch, changes in branches.items():
        history.switch(branch, base)
        history.commit(f"Change tags, for {branch}", changes)
    history.switch("main")
    fixes = [
        history.commit("Fix spaces in tags (#8)", fix),
        history.edit(OTHER, "    return text\n", "    return text.strip()\n", "Fix the helper (#9)"),
    ]
    history.append("docs/notes.rst", "Notes\n", "Fix a typo (#10)")
    history.append(OTHER, "# More\n", "Comment on tensors (#11)")
    return SimpleNamespace(path=history.save(), fixes=fixes)


@pytest.fixture(scope="module")
def bench(new_settings, project):
    with open_workbench(new_settings(repo=str(project.path))) as opened:
        yield opened
