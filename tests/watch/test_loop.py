"""From an issue to its comment, on a real wheel."""

import json

import pytest
from msgspec.structs import replace

from tests.standins.github import serving
from tests.standins.wheel import wheel_history
from tvm_repro.bisect.question import Options
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.verdicts.verdict import Verdict
from tvm_repro.watch.survey import survey

MODULE = "python/tvm/te/operation.py"
BREAKAGE = "\n\ndef placeholder(shape):\n    raise ValueError('a placeholder needs at least two axes')\n"
REPORT = """\
### Actual behavior
```
Traceback (most recent call last):
  File "/home/me/bug.py", line 2, in <module>
    tvm.te.placeholder((4,))
ValueError: a placeholder needs at least two axes
```
### Steps to reproduce
```
import tvm
tvm.te.placeholder((4,))
```
"""


@pytest.fixture
def history(workbench, tmp_path):
    environments = workbench().environments
    return wheel_history(tmp_path / "tvm", environments.prepare(environments.resolve(parse_spec("0.26.0"))))


def test_an_imported_issue_that_breaks_is_bisected_and_answered_once(cli, history, settings, tmp_path):
    baseline = tmp_path / "baseline.json"
    with serving() as github:
        cli.env |= github.env | {"TVM_REPRO_REPO": str(history.save())}
        issue = github.open(7, REPORT)
        watch = ("watch", "7", "--tvm", "git:main", "--post")
        assert cli("import", "7").returncode == 0
        cli.report("run", "7", "--tvm", "0.26.0", "--expect", "pass")
        assert cli.report(*watch)["shifts"] == [] and not github.writes

        history.append("docs/notes.md", "Before\n")
        culprit = history.append(MODULE, BREAKAGE, "Check axes @someone `x` (#12)")
        history.append("python/tvm/te/tag.py", "# After\n")
        history.save()

        # News that cannot be posted stays news.
        issue.locked, before = True, baseline.read_bytes()
        assert "is locked" in cli(*watch).stderr and baseline.read_bytes() == before
        issue.locked = False

        report = cli.report(*watch, status=1)
        assert [shift["trend"] for shift in report["shifts"]] == ["broke"]
        assert [found["commits"] for found in report["bisections"]] == [[culprit]]
        (comment,) = issue.comments
        assert (
            comment["body"].splitlines()[1].startswith(f"Reproduces on `git:main`; broken by {culprit[:10]}")
        )
        assert "two axes" in comment["body"].partition("<summary>Logs")[2]
        assert not any(str(path) in comment["body"] for path in (tmp_path, settings.cache))
        assert json.loads(baseline.read_text())["cases"]["7/case"]["git:main"]["answer"]["verdict"] == "bug"

        github.requests.clear()
        assert cli.report(*watch)["shifts"] == [] and not github.requests
        assert "Unchanged" in cli("publish", "7", "--tvm", "git:main", "--post").stderr
        assert not github.writes


def watched(bench, source, baseline):
    case = make_case("7", File.of("case.py", source.encode()))
    return survey(bench, [case], [parse_spec("0.26.0")], baseline, Options())


def test_an_error_cell_leaves_the_baseline_as_it_was(workbench, tmp_path):
    source = f"import os, tvm\nif os.path.exists({str(tmp_path / 'stop')!r}):\n    os.kill(os.getpid(), 15)"
    first = watched(workbench(), source, {})
    (tmp_path / "stop").touch()
    second = watched(workbench(fresh=True), source, first.entries)
    assert [cell.verdict for cell in second.report.cells] == [Verdict.ERROR]
    assert (second.entries, second.report.shifts, second.status) == (first.entries, (), 3)


def test_one_lucky_pass_is_not_a_fix(workbench, tmp_path):
    runs = f"runs = open({str(tmp_path / 'runs')!r}, 'a')"
    source = f"import tvm\n{runs}\nruns.write('x')\nruns.flush()\nassert runs.tell() == 2"
    first = watched(workbench(), source, {})
    (tmp_path / "runs").write_text("x")
    second = watched(workbench(fresh=True), source, first.entries)
    assert [cell.verdict for cell in (*first.report.cells, *second.report.cells)] == ["bug", "flaky"]
    assert not second.report.shifts


def helped(helper):
    script = File.of("case.py", b"import tvm, _helper\n_helper.check(tvm)")
    return make_case("7", script, (File.of("_helper.py", f"def check(tvm):\n    {helper}".encode()),))


@pytest.mark.parametrize("recorded", [True, False], ids=["today's baseline", "one without inputs"])
def test_an_edited_helper_is_not_blamed_on_tvm_and_hides_no_change_of_it(workbench, recorded, monkeypatch):
    monkeypatch.setattr("tvm_repro.watch.survey.bisect", lambda *arguments: [])
    bench, specs = workbench(), [parse_spec("0.26.0")]
    entry = survey(bench, [helped("assert tvm.te.var().name")], specs, {}, Options()).entries["7/case"][
        "0.26.0"
    ]
    entry = entry if recorded else replace(entry, inputs=None)
    edited = helped("assert not tvm.te.var().name")
    assert not survey(bench, [edited], specs, {"7/case": {"0.26.0": entry}}, Options()).report.shifts

    # The same night brings an edit and another TVM, on which alone the case fails.
    earlier = replace(entry, answer=replace(entry.answer, tvm="0.25.0.post1"))
    edited = helped("assert tvm.te.var().name and '0.25' in tvm.__version__")
    found = survey(bench, [edited], specs, {"7/case": {"0.26.0": earlier}}, Options(build=False))
    assert [(shift.trend, shift.old) for shift in found.report.shifts] == [("broke", "0.25.0.post1")]
