"""A report of each kind, through `import` and `run`, and through one `triage`, on the real wheels."""

import json
import re

import pytest
from click.testing import CliRunner

from tests.standins.github import serving
from tests.standins.wheel import wheel_history
from tests.support import ROOT, Cli
from tests.triage.backlog import RELEASES, only_wheels, report, saved_reports
from tvm_repro.cli.commands.issues import import_issue
from tvm_repro.environments.specs import parse_spec
from tvm_repro.runs.workbench import open_workbench

FRONTEND = "python/tvm/relax/frontend/onnx/onnx_frontend.py"
NAMED_TEST = """\
import tvm


def test_simplify_reshape_flattened_index():
    assert tvm.tirx.const(2).value == 3
"""
UNEQUAL = "import numpy as np\nimport tvm\nnp.testing.assert_array_equal([tvm.tirx.const(1).value], [{}])"
MORE = {
    "older": report(
        (ROOT / "repros/19772/layer_norm_no_bias.py").read_text(),
        "InternalError: Op(relax.nn.layer_norm) requires the input gamma, beta, etc., to have size same",
    ),
    "unequal": report(UNEQUAL.format(2), "AssertionError: \nArrays are not equal"),
    "unequal_too": report(UNEQUAL.format(2), "AssertionError: \nArrays are not equal"),
}


@pytest.fixture(scope="module")
def desk(new_settings, tmp_path_factory):
    """A command line in a folder that has the reports, and a clone whose `fix` mends the Split reports."""
    folder, settings = tmp_path_factory.mktemp("backlog"), only_wheels(new_settings())
    with open_workbench(settings) as bench:
        wheel = bench.environments.prepare(bench.environments.resolve(parse_spec("0.26.0")))
    clone = wheel_history(folder / "tvm", wheel)
    clone.commit("Add a test (#1)", {"tests/python/arith/test_arith_simplify.py": NAMED_TEST})
    fix = clone.edit(FRONTEND, "_in_input = keep_params_in_input", "_in_input = False", "Fold sizes (#2)")
    clone.append(FRONTEND, "\nUNUSED = 1\n", "Tidy up (#3)")
    clone.save()
    with serving() as github:
        cli = Cli(settings, folder)
        cli.env |= github.env
        cli.reports, cli.fix = saved_reports(folder, github), fix
        for name, text in MORE.items():
            (cli.reports.setdefault(name, folder / f"{name}.md")).write_text(text)
        yield cli


@pytest.fixture(scope="module")
def imports(desk):
    """What `import` gives for each report."""
    return {
        name: CliRunner().invoke(
            import_issue, [str(path), "--to", str(desk.folder / "in" / name)], env=desk.env
        )
        for name, path in desk.reports.items()
    }


@pytest.fixture(scope="module")
def rows(desk, imports):
    """The cells that `run` gives for each."""
    slow, others = ["in/hang", "--timeout", "2"], ["--repo", "tvm"]
    others += [f"in/{name}" for name in imports if name not in ("hang", "noscript")]
    rows = {}
    for arguments in (slow, others):
        for cell in json.loads(desk("run", *arguments, "--json").stdout)["cells"]:
            rows.setdefault("namedtest" if cell["repro"].endswith(".py") else cell["repro"], []).append(cell)
    return rows


@pytest.fixture(scope="module")
def answers(desk, rows):
    reports = [path.name for name, path in desk.reports.items() if name != "hang"]
    found = desk.report("triage", *reports, "--repo", "tvm", "--no-build")
    assert [f"{answer['issue']}.md" for answer in found] == reports
    found += desk.report("triage", "hang.md", "--timeout", "2", "--out", "slow")
    return {answer["issue"]: answer for answer in found}


@pytest.mark.parametrize(
    ("name", "verdicts", "words"),
    [
        ("attachment", "bug bug pass", ""),
        ("caught", "bug bug bug", ""),
        ("cleanerror", "different different different", "no longer crashes.*Tuple"),
        ("gpu", "bug bug pass", "run on llvm"),
        ("hang", "bug bug bug", ""),
        ("importonly", "pass pass pass", "never seen to fail"),
        ("let", "pass pass pass", ""),
        ("namedtest", "bug bug bug", "test_simplify_reshape_flattened_index"),
        ("noimport", "bug bug bug", ""),
        ("ownfile", "pass pass pass", ""),
        ("prints", "bug bug pass", "checked"),
        ("removed", "incompatible incompatible incompatible", r"Relay is in no wheel.*0\.19"),
        ("shell", "bug bug bug", ""),
        ("unfenced", "bug bug bug", ""),
    ],
)
def test_an_imported_report_runs_with_no_edit(rows, name, verdicts, words):
    assert [(cell["tvm"], cell["verdict"]) for cell in rows[name]] == list(
        zip(RELEASES, verdicts.split(), strict=True)
    )
    assert re.search(words, json.dumps(rows[name][-1]))


def test_a_script_that_skips_itself_for_want_of_a_gpu_never_passes(rows):
    assert len(rows["skips"]) == 3 and all(cell["verdict"] != "pass" for cell in rows["skips"])


def test_import_asks_for_a_script_and_not_for_a_file_that_the_script_makes(imports):
    assert "Ask for a script, or for the model" in str(imports["noscript"].exception)
    assert imports["ownfile"].exit_code == 0 and "note:" not in imports["ownfile"].output


def test_run_tries_an_older_wheel_before_it_says_never_seen_to_fail(rows):
    assert [(cell["tvm"], cell["verdict"]) for cell in rows["older"][:2]] == [
        ("0.25.0rc0", "bug"),
        (RELEASES[0], "pass"),
    ]
    assert "never seen to fail" not in json.dumps(rows["older"])


@pytest.mark.parametrize(
    ("name", "status", "duplicate_of", "words"),
    [
        ("attachment", "fixed", None, "Fixed in 0.27.0.post1 by"),
        ("caught", "live", None, "reproduces on 0.25.0.post1 to 0.27.0.post1"),
        ("cleanerror", "not-reproduced", None, "No longer crashes.*Tuple"),
        ("gpu", "fixed", "attachment", r"\(pull request 2\).*duplicate of `attachment`"),
        ("hang", "live", None, "hang"),
        ("importonly", "not-reproduced", None, "passes on 0.25.0rc0 to 0.27.0.post1"),
        ("let", "not-reproduced", None, "passes"),
        ("namedtest", "live", None, "reproduces"),
        ("noimport", "duplicate", "caught", "Divide by zero"),
        ("noscript", "needs-info", None, "no script"),
        ("older", "fixed", None, "Fixed in 0.25.0.post1: it reproduces on 0.25.0rc0"),
        ("ownfile", "not-reproduced", None, "passes"),
        ("prints", "fixed", None, "Fixed in 0.27.0.post1"),
        ("removed", "not-reproduced", None, r"Relay is in no wheel.*0\.19"),
        ("shell", "duplicate", "caught", "Duplicate of `caught`"),
        ("skips", "duplicate", "caught", "Divide by zero"),
        ("unequal", "live", None, "Arrays are not equal"),
        ("unequal_too", "live", None, "Arrays are not equal"),
        ("unfenced", "duplicate", "caught", "Duplicate of `caught`"),
    ],
)
def test_one_triage_gives_each_report_its_status(answers, name, status, duplicate_of, words):
    answer = answers[name]
    assert (answer["status"], answer["duplicate_of"]) == (status, duplicate_of), answer["sentence"]
    assert re.search(words, answer["sentence"])
    assert bool(answer["question"]) == (status in ("needs-info", "not-reproduced"))


def test_a_commit_is_named_only_where_the_clone_has_the_fix(desk, answers):
    named = {name: answer["commit"] for name, answer in answers.items() if answer["commit"]}
    assert named == {"attachment": desk.fix, "gpu": desk.fix}


def test_without_a_clone_it_answers_from_stored_runs_and_clones_nothing(desk, answers):
    done = desk("triage", "gpu.md", "namedtest.md", "--out", "again")
    opening, _, gpu, named = done.stdout.splitlines()
    assert (done.returncode, opening) == (0, "2 reports: 1 fixed, 1 needs-info.")
    assert gpu.split()[:5] == ["gpu", "fixed", "Fixed", "in", "0.27.0.post1:"] and "add --repo" in named
    assert all(
        cell["stored"] for cell in json.loads((desk.folder / "again/matrix.json").read_text())["cells"]
    )
    assert "Cloning" not in done.stderr
