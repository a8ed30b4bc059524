"""The command against a GitHub on loopback: lists, bad issues, the budget, edits, and posting."""

import json
import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.github.test_workflows import run_step
from tests.standins.github import ACTIONS_TOKEN
from tests.standins.reports import HOSTILE
from tests.standins.wheel import wheel_history
from tests.support import ROOT
from tests.triage.backlog import only_wheels, report
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.triage import wheels
from tvm_repro.triage.budget import Budget
from tvm_repro.triage.model import Trial
from tvm_repro.triage.output import inert

DIVIDES = report("import tvm\ntvm.tirx.const(1) // 0", "InternalError: Check failed: x : Divide by zero")
JOBS = yaml.safe_load((ROOT / ".github/workflows/repro.yml").read_text())["jobs"]


@pytest.fixture
def settings(settings):
    return only_wheels(settings, ["0.26.0"])


def test_a_label_with_250_issues_is_paged_whole(cli, github):
    for number in range(1, 251):
        github.open(number, "It fails.", labels=("type: bug", "needs-triage"))
    github.open(251, labels=("type: bug",), is_pull=True)
    github.open(252, labels=("type: bug",), closed=True)
    github.open(253, labels=("docs",))
    answers = cli.report("triage", "--label", "type: bug")
    assert [answer["issue"] for answer in answers] == list(map(str, range(1, 251)))
    assert len(github.requests) == 3 and not github.writes


def test_since_takes_the_issues_that_were_updated_from_that_day(cli, github):
    github.open(1, updated="2026-07-31T23:59:59Z")
    github.open(2, updated="2026-08-01T00:00:00Z")
    assert [answer["issue"] for answer in cli.report("triage", "--since", "2026-08-01")] == ["2"]
    assert cli("triage", "--since", "last week").returncode == cli("triage").returncode == 2


def test_bad_issues_stop_no_other_and_only_answers_and_questions_are_posted(cli, github, tmp_path):
    live, again, empty = (
        github.open(number, body) for number, body in ((5, DIVIDES), (9, DIVIDES), (6, None))
    )
    github.open(7, DIVIDES.replace("(1)", "(2)"), locked=True)
    unclear = github.open(8, "pytest tests/python/te/test_it.py::test_it")
    (tmp_path / "5.md").write_bytes(b"\xff")
    sources = ("9", "404", "7", "5", "6", "8", "5.md")
    answers = cli.report("triage", *sources, "--post", status=3)
    assert [(answer["issue"], answer["status"], answer["duplicate_of"]) for answer in answers] == [
        ("9", "duplicate", "5"),
        ("404", "unanswered", None),
        ("7", "duplicate", "5"),
        ("5", "live", None),
        ("6", "needs-info", None),
        ("8", "needs-info", None),
        ("5-2", "unanswered", None),
    ]
    assert "Live: it reproduces on 0.26.0." in live.comments[0]["body"]
    assert "Duplicate of #5." in again.comments[0]["body"] and "const(1) // 0" in again.comments[0]["body"]
    assert "Could you add a short script" in empty.comments[0]["body"] and not unclear.comments
    github.requests.clear()
    assert cli("triage", "9", "5", "6", "--post").returncode == 0 and not github.writes


def test_an_edited_issue_is_imported_again_but_an_edited_script_is_kept(cli, github, tmp_path):
    issue, script = (
        github.open(7, report("import tvm\ntvm.tirx.const(1)")),
        tmp_path / "out/imported/7/case.py",
    )
    assert cli.report("triage", "7")[0]["status"] == "needs-info"
    issue.body = DIVIDES
    assert cli.report("triage", "7")[0]["status"] == "live"
    script.write_text(mine := script.read_text().replace("// 0", "// 1"))
    assert cli.report("triage", "7")[0]["status"] == "not-reproduced" and script.read_text() == mine


def test_a_spent_budget_runs_the_cheapest_batch_and_the_next_triage_goes_on(workbench, monkeypatch):
    monkeypatch.setattr(wheels, "_BATCH_SECONDS", 0)
    plain = make_case("plain", File.of("plain.py", b"import tvm\ntvm.tirx.const(1) // 0"))
    source = b"# /// script\n# tool.tvm-repro.fails-with.hang = true\n# ///\n" + plain.script.data
    trials = [Trial(make_case("slow", File.of("slow.py", source))), Trial(plain)]
    for reached in ([False, True], [True, True]):
        assert [bool(trial.runs) for trial in wheels.on_wheels(workbench(), trials, Budget(0))] == reached


def test_with_a_clone_it_tries_the_commit_that_a_report_names_and_main(cli, workbench, tmp_path):
    environments = workbench().environments
    clone = wheel_history(tmp_path / "tvm", environments.prepare(environments.resolve(parse_spec("0.26.0"))))
    broke = clone.append("python/tvm/tirx/__init__.py", "\nLANES = 8\n", "Add a constant (#1)")
    named = clone.commit("Write a page (#2)", {"docs/page.md": ""})
    fixed = clone.append("python/tvm/te/__init__.py", "\nLANES = 4\n", "Add another (#3)")
    clone.save()
    script = "import tvm\nfrom tvm import te, tirx\nassert getattr({}, 'LANES', {}) == 4"
    (tmp_path / "new.md").write_text(report(script.format("tirx", 4)) + f"TVM 0.27.dev0 (commit {named})")
    (tmp_path / "old.md").write_text(report(script.format("te", 8)))
    new, old = cli.report("triage", "new.md", "old.md", "--repo", "tvm", "--no-build")
    assert (new["status"], new["commit"], new["release"]) == ("live", broke, None), new["sentence"]
    assert (old["status"], old["commit"]) == ("fixed", fixed) and "in no release yet" in old["sentence"]


def test_the_workflow_answers_in_one_job_and_posts_from_another(cli, github, tmp_path):
    issue, temp = github.open(7, "Edited since."), tmp_path / "a temp"
    event = {"issue": {"number": 7, "body": DIVIDES, "html_url": f"{github.web}/apache/tvm/issues/7"}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    (tmp_path / ".tvm-repro").symlink_to(ROOT)
    runner = {"GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(temp)}
    (answering,) = (step for step in JOBS["run"]["steps"] if step.get("id") == "triage")
    done = run_step(answering, cli, GITHUB_EVENT_PATH="event.json", GITHUB_TOKEN="", **runner)
    assert done.returncode == 0 and not github.requests, done.stdout
    shutil.move(tmp_path / "report", temp / "report")
    for number, status in (("8", 2), ("7", 0)):
        done = run_step(JOBS["publish"]["steps"][-1], cli, ISSUE=number, GITHUB_TOKEN=ACTIONS_TOKEN, **runner)
        assert done.returncode == status, done.stdout
    assert "Live: it reproduces on 0.26.0." in issue.comments[0]["body"] and github.writes == ["POST"]
    assert (JOBS["run"]["needs"], JOBS["publish"]["needs"]) == ("allowed", "run")


PIECES = [
    HOSTILE,
    "`",
    "``",
    " ",
    "@a",
    "\\",
    "www.a.invalid",
    "https://a.invalid",
    "*",
    "# ",
    "- ",
    "1. ",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_saved_sentence_is_posted_as_words_and_code_alone(sentence):
    tokens = MarkdownIt().parse(inert(sentence))
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    for part in (part for token in tokens for part in token.children or ()):
        assert part.type == "code_inline" or (part.type == "text" and not {"@", "<"} & set(part.content))
        assert part.type == "code_inline" or not ("://" in part.content or "www." in part.content)
