import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import COMMAND, ROOT

WORKFLOWS = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yml")}
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]
JOBS = {f"{name}/{job}": body for name, flow in WORKFLOWS.items() for job, body in flow["jobs"].items()}


def run_step(step, cli, **variables):
    """As a runner does."""
    env = cli.env | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"} | variables
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=cli.folder, env=env, capture_output=True, text=True)


def test_actionlint_accepts_the_workflows():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    done = subprocess.run(
        ["actionlint", *ROOT.glob(".github/workflows/*.yml")], cwd=ROOT, capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_job_either_runs_repros_or_holds_a_token(job):
    commands = [step["run"] for step in job["steps"] if re.search(r"guarded|tvm-repro ", step.get("run", ""))]
    if "write" in job["permissions"].values() or re.search(r"secrets\.|\.token", json.dumps(job)):
        assert all("--from" in command for command in commands)
        assert "actions/cache" not in json.dumps(job)
    checkouts = [step for step in job["steps"] if step.get("uses", "").startswith("actions/checkout")]
    assert all(step["with"]["persist-credentials"] is False for step in checkouts)


def test_no_expression_reaches_a_shell_line_and_strangers_save_no_cache():
    assert not any("${{" in step.get("run", "") for job in (ACTION, *JOBS.values()) for step in job["steps"])
    saving = [name for name, job in JOBS.items() if re.search("actions/cache(/save)?@", json.dumps(job))]
    assert saving == ["watch/watch", "watch/keep"]


def test_the_workflows_use_only_actions_of_github_itself():
    used = {step["uses"] for job in (ACTION, *JOBS.values()) for step in job["steps"] if "uses" in step}
    assert all(re.fullmatch(r"actions/[\w/-]+@v([6-9]|\d\d)", each) for each in used), used


def test_the_baseline_is_saved_only_after_publishing():
    def saves(job):
        steps = [step for step in job["steps"] if "cache/save" in step.get("uses", "")]
        return any(step["with"]["path"] == "baseline.json" for step in steps)

    (job,) = filter(saves, JOBS.values())
    assert "publish" in job["needs"] and "needs.publish.result" in job["if"]


def test_a_night_without_any_baseline_fails(cli, tmp_path):
    (step,) = (step for step in JOBS["watch/watch"]["steps"] if step.get("id") == "lost")
    assert run_step(step, cli).returncode == 1
    (tmp_path / "baseline.json").touch()
    done = run_step(step, cli)
    assert (done.returncode, done.stdout[:11]) == (0, "::warning::")


@pytest.mark.parametrize(
    ("permission", "role", "allowed"),
    [("write", "maintain", "true"), ("read", "triage", "true"), ("read", "read", "false")],
)
def test_who_may_ask_is_told_by_their_permission(cli, github, tmp_path, permission, role, allowed):
    asked = []
    answer = 200, {"permission": permission, "role_name": role}, {}
    github.answer = lambda verb, url, *more: asked.append(url) or answer
    variables = {"GITHUB_REPOSITORY": "apache/tvm", "GITHUB_ACTOR": "someone"}
    run_step({"run": str(ROOT / ".github/allowed")}, cli, GITHUB_OUTPUT=str(tmp_path / "output"), **variables)
    assert asked == ["/api/v3/repos/apache/tvm/collaborators/someone/permission"]
    assert (tmp_path / "output").read_text() == f"allowed={allowed}\n"


def test_the_action_hands_its_arguments_over_as_words_and_reports_the_status(cli, tmp_path):
    (step,) = (step for step in ACTION["steps"] if step.get("id") == "command")
    variables = {"GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_ACTION_PATH": str(ROOT)}
    done = run_step(step, cli, ARGUMENTS="import\n$(date);*", **variables)
    assert "'$(date);*' is not an issue" in done.stdout
    assert (done.returncode, (tmp_path / "output").read_text()) == (2, "status=2\n")
