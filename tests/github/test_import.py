import json

import pytest

from tvm_repro.errors import UsageError
from tvm_repro.github.issues import read_issue
from tvm_repro.github.server import server_from
from tvm_repro.progress import Silent
from tvm_repro.repros.extraction.drafts import extract

BODY = "```python\nimport tvm\nopen('ran', 'w').write(str(tvm.cpu()))\n```\nMerci à vous"
REAL_FAILURE = "tvm.relax.op.add(tvm.relax.const([1, 2]), tvm.relax.const([1, 2, 3]))"
FAILING = (
    f"import tvm\nimport tvm.relax\n\ndef go():\n    tvm.relax.BlockBuilder().normalize({REAL_FAILURE})\n"
)
SWALLOWING = FAILING + "try:\n    go()\nexcept Exception as e:\n    print(f'{type(e).__name__}: {e}')"


def test_import_writes_a_folder_runs_nothing_and_never_overwrites(cli, github, tmp_path):
    github.open(7, BODY)
    done = cli("import", "7")
    assert done.returncode == 0 and "checks nothing" in done.stdout
    script = tmp_path / "repros/7/case.py"
    assert f'imported = "{github.web}/apache/tvm/issues/7"' in script.read_text()
    script.write_text("mine")
    again = cli("import", f"{github.web}/apache/tvm/issues/7")
    assert again.returncode == 2 and "never overwritten" in again.stderr
    assert [(path, path.read_text()) for path in tmp_path.rglob("*") if path.is_file()] == [(script, "mine")]


def test_a_link_to_a_comment_imports_that_comment(github):
    github.open(7, None)
    url = github.comment(7, "other", BODY)["html_url"]
    issue = read_issue(url, server_from(github.env | {"GITHUB_TOKEN": ""}), Silent())
    assert (issue.name, issue.body, issue.origin) == ("7", BODY, url)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("7.md", f"\ufeff# Title\n{BODY}".replace("\n", "\r\n")),
        ("saved é.json", json.dumps({"number": 7, "title": "Title", "body": BODY})),
        ("event.json", json.dumps({"comment": {}, "issue": {"number": 7, "title": "Title", "body": BODY}})),
        ("7.eml", f"Subject: Title\nContent-Type: text/plain; charset=utf-8\n\n{BODY}"),
    ],
)
def test_an_issue_can_be_a_saved_file(github, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    issue = read_issue(str(tmp_path / name), server_from(github.env), Silent())
    assert (issue.name, issue.title, github.requests) == ("7", "Title", []) and issue.body.endswith(BODY)


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"{", "not an issue as JSON"), (b"\xff\xfe", "not UTF-8"), (b" " * ((2 << 20) + 1), "larger than")],
    ids=["json", "utf-16", "large"],
)
def test_a_bad_file_is_refused_with_the_cause(github, tmp_path, data, words):
    (tmp_path / "saved").write_bytes(data)
    with pytest.raises(UsageError, match=words):
        read_issue(str(tmp_path / "saved"), server_from(github.env), Silent())


def test_a_saved_file_may_have_just_its_limit(github, tmp_path):
    (tmp_path / "7.json").write_text(json.dumps({"body": BODY}).ljust(2 << 20))
    assert read_issue(str(tmp_path / "7.json"), server_from(github.env), Silent()).body == BODY


@pytest.mark.parametrize("script", [f"{FAILING}\ngo()", SWALLOWING], ids=["raises", "swallows"])
def test_what_one_release_printed_is_the_expected_failure_on_another(judge, script):
    output = judge(script).observations[0].output
    (draft,) = extract("", f"```\n{script}\n```\n```\n{output}\n```", "a test").drafts
    assert draft.metadata.expected and judge(draft.text, "0.25.0.post1").verdict == "bug"
    assert judge(draft.text.replace("[1, 2, 3]", "[3, 4]")).verdict == "pass"


@pytest.mark.parametrize("script", [SWALLOWING, "import tvm\nprint('difference', tvm.cpu())"])
def test_a_script_that_swallows_or_only_prints_is_never_a_pass(judge, script):
    (draft,) = extract("", f"```\n{script}\n```", "a test").drafts
    assert judge(draft.text).verdict == "invalid"
