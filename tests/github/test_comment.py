import re
import shutil
from pathlib import Path

import pytest

from tests.standins.reports import bisection, cell, large
from tests.support import verdicts_of, write
from tvm_repro.github import comment
from tvm_repro.github.redaction import Redactor
from tvm_repro.reports.answer import answer
from tvm_repro.reports.model import Report

REDACT = Redactor.of({"DEPLOY_TOKEN": "s3cret-value"}, [Path("/srv/My Files/cache")])
LINK = "https://github.com/apache/tvm/pull/5"
BLAME = f"broken by 59af03c718 `Tidy up` ({LINK}), proven by running it and its parent"


def said(*cells, found=None):
    return answer(Report(cells=cells, bisections=(found,) if found else ()))


def render(*cells, log=""):
    return comment.render(Report(cells=cells), lambda cell: log, REDACT)


def test_the_answer_names_the_releases_the_commit_and_the_fix():
    columns = {"0.27.0": "bug", "0.9.0": "pass", "0.26.0": "bug", "pr:5^": "bug", "pr:5": "pass"}
    assert said(*(cell(*pair) for pair in columns.items()), found=bisection(stage="FoldConstant")) == (
        "Reproduces on 0.26.0 and later (tried up to 0.27.0), and on `pr:5^`; passes on 0.9.0; "
        f"{BLAME} (stage: `FoldConstant`); pull request 5 fixes it."
    )


@pytest.mark.parametrize(
    ("cells", "sentence"),
    [
        (
            [cell("0.26.0", "bug"), cell("0.27.0", "incompatible")],
            "Reproduces on 0.26.0; no answer on 0.27.0.",
        ),
        (
            [cell("0.25.0", "bug"), cell("0.26.0", "different"), cell("0.27.0", "different")],
            "Reproduces on 0.25.0; still fails, with another message, on 0.26.0 and 0.27.0.",
        ),
        (
            [cell("0.25.0", "bug"), cell("0.26.0", "pass"), cell("0.26.0", "different", "b")],
            "Reproduces on 0.25.0, in 1 of 2 cases; still fails, with another message, on 0.26.0.",
        ),
        (
            [cell("0.25.0", "bug"), cell("0.26.0", "flaky")],
            "Reproduces on 0.25.0; repeated runs disagree on 0.26.0.",
        ),
        ([cell("0.26.0", "bug"), cell("pr:5", "pass")], "Reproduces on 0.26.0."),
        (
            [cell("pr:5^", "bug"), cell("pr:5", "different")],
            "Reproduces on `pr:5^`; with pull request 5 it still fails, with another message.",
        ),
        (
            [cell("0.26.0", "bug"), cell("0.26.0+fix", "pass", patches="fix")],
            "Reproduces on 0.26.0; on 0.26.0, the patch `fix` fixes it.",
        ),
        (
            [cell("pr:5^", "bug"), cell("pr:5", "pass"), cell("pr:5^", "bug", "b"), cell("pr:5", "bug", "b")],
            "Reproduces on `pr:5^` and `pr:5`; pull request 5 fixes 1 of 2 cases.",
        ),
        ([cell("0.26.0", "bug"), cell("0.26.0", "pass", "b")], "Reproduces on 0.26.0, in 1 of 2 cases."),
        (
            [cell("0.26.0", "bug"), cell("0.26.0", "different", "b", control=True)],
            "Reproduces on 0.26.0; a control also fails on 0.26.0.",
        ),
        (
            [cell("0.26.0", "pass"), cell("0.27.0", "timeout")],
            "Does not reproduce on 0.26.0; no answer on 0.27.0.",
        ),
        ([cell("0.26.0", "different")], "Not confirmed: it fails on 0.26.0, but not in the reported way."),
        ([cell("0.26.0", "flaky")], "Not confirmed: repeated runs disagree on 0.26.0."),
        (
            [cell("0.26.0", "invalid", reason="no GPU")],
            "No answer: the repro could not be tested (`no GPU`).",
        ),
    ],
)
def test_the_answer_claims_only_what_ran(cells, sentence):
    assert said(*cells) == sentence


@pytest.mark.parametrize("verdict", ["bug", "pass"])
def test_a_script_that_states_no_failure_neither_confirms_nor_refutes(verdict):
    sentence = said(cell("0.26.0", verdict, expected=False), found=bisection())
    assert sentence.startswith("Not confirmed") and "broken" not in sentence


@pytest.mark.parametrize("found", [bisection("likely"), bisection("range"), bisection(verdict="different")])
def test_only_proof_about_the_reported_failure_is_worded_as_blame(found):
    assert "broken" not in said(cell("0.26.0", "bug"), found=found)


@pytest.mark.parametrize("evidence", ["likely", "range"])
def test_a_mere_candidate_is_neither_blamed_nor_linked(evidence):
    report = Report(cells=(cell("0.26.0", "bug"),), bisections=(bisection(evidence),))
    body = comment.render(report, lambda cell: "", REDACT)
    assert "broken by" not in body.lower() and "/pull/5" not in body


def test_a_bug_that_only_a_bisect_saw_reproduces():
    assert said(cell("0.26.0", "pass"), found=bisection()) == (
        f"Reproduces on `git:59af03c718`; passes on 0.26.0; {BLAME}."
    )


def test_only_news_changes_the_marker():
    def marker(*arguments, log="", **more):
        return comment.MARKER.match(render(cell(*arguments, **more), log=log))[1]

    assert marker("git:main", "bug") == marker("git:main", "bug", seconds=9, commit="a" * 40, log="[10:01]")
    assert marker("git:main", "bug") != marker("git:main", "bug", signature="Another")
    assert marker("git:main", "bug") != marker("git:main", "pass")


def test_logs_are_shortened_to_fit_and_keep_their_end():
    log = "a line ``` of ünïcödé \x1b\n" * 3000 + "the last line"
    body = render(*(cell("0.26.0", "bug", f"case{number}") for number in range(40)), log=log)
    assert comment.LIMIT / 2 < len(body.encode()) <= comment.LIMIT
    assert body.count("the last line") == 40


def test_a_matrix_too_large_for_a_comment_says_what_is_left_out():
    body = render(*large(600, 10).cells, log="text")
    assert len(body.encode()) <= comment.LIMIT and "of 600 cases are left out" in body


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3cret-value, ghp_" + "a" * 36, "[hidden], [hidden]"),
        ("https://name:word@host.test/a/b.git", "https://[hidden]@host.test/a/b.git"),
        ('File "/opt/a b/python/tvm/relax/op.py", line 3', 'File "…/tvm/relax/op.py", line 3'),
        ("[10:00] /project/src/ir/type.cc:12: x", "[10:00] …/src/ir/type.cc:12: x"),
        ("cannot open /srv/My Files/cache/entries/x.so", "cannot open …/x.so"),
        ("--repo '/srv/My Files/cache' --tvm env:/opt/me/bin/python", "--repo '…' --tvm env:…/python"),
        ("file:///opt/me/x and ~/me/y", "file:…/x and …/y"),
        ("7/case: a/b/c, (x)/y/z and 4 // 2", "7/case: a/b/c, (x)/y/z and 4 // 2"),
    ],
)
def test_secrets_and_local_paths_are_taken_out(text, shown):
    body = render(cell("0.26.0", "bug", signature=text), log=text)
    assert REDACT(text) == shown and body.count(shown) == 2


def test_columns_that_differ_only_in_a_local_path_stay_apart():
    body = render(cell("env:/opt/a/python", "bug"), cell("env:/opt/b/python", "pass"))
    assert "| **bug** | pass |" in body and "/opt" not in body


def test_the_comment_holds_the_script_and_a_command_that_works_elsewhere(cli, tmp_path):
    script = "# /// script\n# [tool.tvm-repro]\n# fails-with = { type = 'AssertionError' }\n# ///\n"
    write(tmp_path / "mine/case.py", f"{script}import tvm, _names\nassert tvm.te.var().name == _names.PATH\n")
    write(tmp_path / "mine/_names.py", "PATH = '/tmp/a/b'\n")
    write(tmp_path / "mine/_unused.py", "")
    cli.report("run", "mine", "--tvm", "0.26.0", "--repo", tmp_path, "--timeout", "50")
    body = cli("publish", "7", "--from", "out", "--repro", "mine").stdout

    shutil.rmtree(tmp_path / "mine")
    saved = dict(re.findall(r"`(\S+)`:\n\n```python\n(.*?)```", body, re.DOTALL))
    assert list(saved) == ["case.py", "_names.py"] and "'/tmp/a/b'" in saved["_names.py"]
    for name, text in saved.items():
        write(tmp_path / "repro" / name, text)
    (command,) = re.findall(r"```sh\n(.*)\n```", body)
    assert command == "tvm-repro run repro --timeout 50 --tvm 0.26.0"
    assert verdicts_of(cli.report(*command.split()[1:])) == ["bug"]


def test_the_command_names_only_tvms_that_a_reader_has():
    body = render(
        cell("git:my-branch", "bug", commit="a" * 40),
        cell("env:/opt/python", "bug"),
        cell("0.26.0+./fix.patch", "pass", patches="./fix.patch"),
        cell("0.26.0+pr:5", "pass", patches="pr:5"),
    )
    assert "tvm-repro run 7 --tvm git:aaaaaaaaaa --tvm 0.26.0+pr:5\n" in body


def test_an_opening_needs_no_cells_and_is_news():
    first, second = (
        comment.render(Report(), str, REDACT, text) for text in ("Which model?", "Which version?")
    )
    assert first.splitlines()[1:] == ["Which model?"] and first.splitlines()[0] != second.splitlines()[0]
