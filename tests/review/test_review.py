import json

import pytest

from tests.standins.github import serving
from tests.support import write
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import UsageError
from tvm_repro.reports.text import quoted
from tvm_repro.review import backports, driver, render

TESTS = "tests/python/te/test_te_tag.py"
REPRO = """
    # /// script
    # [tool.tvm-repro]
    # fails-with = { type = "AssertionError" }
    # ///
    import tvm
    assert tvm.te.tag_scope("b ").tag == "b"
"""


@pytest.fixture
def reviewed(bench, tmp_path, monkeypatch):
    """Reviews a change, with a corpus of one unrelated case and no recorded coverage."""
    for fact in bench.cache.root.glob("facts/coverage-*"):
        fact.unlink()
    write(tmp_path / "repros/1/case.py", "import tvm\nassert tvm.cpu()\n")
    monkeypatch.chdir(tmp_path)
    # Each further wheel costs seconds, and takes the same path.
    monkeypatch.setattr("tvm_repro.review.pairs._MOST_WHEELS", 1)

    def run(change, budget=3600):
        found, _ = driver.review(bench, change, driver.Options(budget, build=False), lambda number: None)
        return found, json.loads(found.json())

    return run


def test_a_pull_request_is_red_and_green_and_gets_one_comment(cli, project, tmp_path):
    write(tmp_path / "repros/5/spaces.py", REPRO)
    with serving() as github:
        cli.env |= github.env | {"TVM_REPRO_REPO": str(project.path)}
        pull = github.open(7, "This fixes #5 and #6.", "Strip tags @someone")
        report = cli.report("review", "pr:7", "--budget", "1h", "--no-build")
        assert report["fixes"] == [f"{TESTS}::test_scope_drops_spaces", "5/spaces"]
        assert (report["breaks"], report["not_run"]) == ([], [f"{TESTS}::test_scope_on_a_gpu"])
        assert (report["pair"]["after"], report["pair"]["distance"]) == ("0.26.0+pr:7", 2)
        assert [len(lines) for lines in report["uncovered"].values()] == [1] and not github.writes

        for _ in range(2):
            assert cli("review", "pr:7", "--from", "out", "--post").returncode == 0
    assert github.writes == ["POST"]
    _, sentence, *rest = pull.comments[0]["body"].splitlines()
    assert sentence == (
        "On 0.26.0, `pr:7` fixes its test `test_scope_drops_spaces` and the repro `5/spaces`; "
        "breaks nothing, in 2 existing tests seen to run the changed code."
    )
    for words in (
        "proves nothing**\n\n- `tests/python/te/test_te_tag.py::test_scope_keeps",
        "Issue 6 has no",
    ):
        assert words in "\n".join(rest)


def test_a_break_is_caught_by_an_existing_test(reviewed):
    found, report = reviewed("git:breaks")
    assert (found.status, report["breaks"]) == (1, [f"{TESTS}::test_scope[placeholder]"])
    assert render.sentence(found, quoted).startswith("On 0.26.0, git:breaks breaks test_scope[placeholder];")


def test_a_change_is_not_blamed_for_what_the_wheel_lacks(reviewed):
    found, report = reviewed("git:needs-the-helper")
    assert (found.status, report["breaks"], len(report["unclear"])) == (0, [], 2)
    assert "passes with the change on the libraries of 0.26.0" in render.terminal(found)

    # The coverage that this recorded spares the next review what cannot notice the change.
    again, _ = reviewed("git:needs-the-helper")
    names = [{each.name for each in review.findings} for review in (found, again)]
    assert f"{TESTS}::test_variable" in names[0] - names[1] and f"{TESTS}::test_scope[plain]" in names[1]


def test_a_test_that_fails_only_sometimes_is_not_broken(reviewed):
    found, report = reviewed("git:by-chance")
    assert (report["breaks"], report["unclear"]) == ([], [f"{TESTS}::test_scope[plain]"])
    assert "repeated runs disagree" in render.terminal(found)


def test_a_change_that_stops_tvm_from_loading_breaks(reviewed):
    found, report = reviewed("git:unloadable")
    assert (found.status, report["breaks"]) == (1, ["import-tvm"])


def test_a_spent_budget_says_what_was_left_out(reviewed):
    found, report = reviewed("git:breaks", budget=0)
    assert any(name.startswith(f"{TESTS}::test_scope") for name in report["not_run"])
    assert "was checked by no existing test" in render.sentence(found, quoted)


def test_changes_that_cannot_run_get_plain_answers(reviewed, tmp_path):
    found, _ = reviewed("git:docs")
    assert found.status == 0 and render.sentence(found, quoted).endswith("so there is nothing to run.")

    path = "python/tvm/te/tag.py"
    write(tmp_path / "old.patch", f"--- a/{path}\n+++ b/{path}\n@@ -1,2 +1,2 @@\n never\n-there\n+here\n")
    found, _ = reviewed("old.patch")
    assert found.status == 3 and "old.patch does not apply" in render.terminal(found)

    with pytest.raises(UsageError, match="there is no pull request 99"):
        reviewed("pr:99")


def test_backports_tries_each_fix_of_main_on_the_release(bench, project):
    rows = backports.backports(bench, parse_spec("0.26.0"), None, build=False)
    assert [(row.commit, row.has_bug, row.applies, row.red_green) for row in rows] == [
        (project.fixes[0], True, True, True),
        (project.fixes[1], None, False, None),
    ]
    assert "with 1 red and green there" in backports.terminal(rows, "0.26.0")
