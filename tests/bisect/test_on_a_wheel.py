"""Bisects of generated histories over a real wheel's Python tree."""

import json
import shlex
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.bisect.histories import BINARY, BROKEN, SOUND, SUBTRACTION, python_history, swap, swap_back
from tests.standins.repository import git, snapshot
from tests.support import COMMAND
from tvm_repro.environments.specs import parse_spec


@pytest.fixture
def history(workbench, tmp_path):
    environments = workbench().environments
    wheel = environments.prepare(environments.resolve(parse_spec("0.26.0")))
    (tmp_path / "bug.py").write_text(SUBTRACTION)
    return lambda plants, length=300: python_history(tmp_path / "tvm", wheel, plants, length)


def test_a_break_among_300_commits_is_named_with_nothing_but_the_script(history, cli):
    repository, shas = history({137: swap})
    before = snapshot(repository.path)
    done = cli("bisect", "bug.py", "--repo", "tvm", "--json")
    (found,) = json.loads(done.stdout)["bisections"]
    assert (done.returncode, found["change"], found["commits"]) == (0, "broke", [shas[137]])
    assert (found["evidence"], found["confidence"], found["native_builds"]) == ("exact", 1, 0)
    assert found["details"][0]["pull_request"] == "https://github.com/apache/tvm/pull/7001"
    assert done.stderr.index(".py, which the case runs") < done.stderr.index(f"bug on git:{shas[137][:10]}")
    assert snapshot(repository.path) == before
    check = cli.report(*shlex.split(found["command"])[1:])
    assert [cell["verdict"] for cell in check["cells"]] == ["pass", "bug"]


def test_a_fix_among_300_commits_is_named_and_an_interrupted_search_repeats_no_run(history, cli, settings):
    _, shas = history({1: swap, 212: swap_back})
    command = ("bisect", "bug.py", "--repo", "tvm", "--old", f"git:{shas[1]}", "--new", "git:main")
    with cli.start(*command) as process:
        probes = (line for line in process.stderr if line.startswith("bug on git:"))
        early = [next(probes).split()[2].rstrip(":") for _ in range(3)]
        process.send_signal(signal.SIGKILL)
    done = cli(*command, "--json")
    (found,) = json.loads(done.stdout)["bisections"]
    assert (found["change"], found["commits"], found["native_builds"]) == ("fixed", [shas[212]], 0)
    assert set(early) <= {probe["tvm"] for probe in found["probes"]}

    def stored():
        with closing(sqlite3.connect(settings.cache / "results.sqlite")) as database:
            return database.execute("SELECT count(*) FROM observations").fetchone()

    runs = stored()
    assert cli.report(*command)["bisections"][0]["commits"] == found["commits"]
    assert stored() == runs
    assert [probe["runs"] for probe in found["probes"] if probe["tvm"] == early[0]] == [1]


def test_a_break_behind_an_api_rename_is_named(history, cli):
    def rename(repository):
        path = "python/tvm/__init__.py"
        changes = {path: repository.text(path) + "\nfrom . import nd\n\ndel runtime.tensor\n"}
        changes["python/tvm/nd.py"] = "from .runtime._tensor import tensor as array\n"
        return repository.commit("Move tensor", changes)

    _, shas = history({4: rename, 9: swap}, length=12)
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm")["bisections"]
    assert (found["evidence"], found["commits"], found["native_builds"]) == ("exact", [shas[9]], 0)
    options = ("--no-shims", "--confidence", "0.5")
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm", *options, status=3)["bisections"]
    assert (found["commits"], "incompatible" in found["reason"]) == ([], True)


def test_git_bisect_run_finds_the_same_commit_through_probe(history, cli):
    repository, shas = history({3: swap}, length=4)
    git(repository.path, "bisect", "start", "--no-checkout", "main", "v0.26.0")
    command = ["git", "bisect", "run", COMMAND, "probe", "../bug.py"]
    subprocess.run(command, cwd=repository.path, env=cli.env, check=True, capture_output=True)
    assert git(repository.path, "rev-parse", "refs/bisect/bad") == shas[3]
    assert cli("probe", "bug.py", "--tvm", "0.26.0", "--fixed").returncode == 1
    assert cli("probe", "missing.py", "--tvm", "0.26.0").returncode == 128
    at_culprit = ("--repo", "tvm", "--tvm", f"git:{shas[3]}")
    assert cli("probe", "bug.py", *at_culprit, "--signature", "another").returncode == 125


def test_a_probe_that_is_stopped_past_its_limit_changes_no_answer(history, cli, tmp_path):
    """The first run on a commit before the culprit stalls, where a hang is the stated failure."""
    stalled = tmp_path / "stalled"
    (tmp_path / "bug.py").write_text(f"""\
# /// script
# [tool.tvm-repro]
# fails-with = [{{ hang = true }}, {{ type = "AssertionError" }}]
# timeout = 3
# ///
{SUBTRACTION}
import os, signal
if hasattr(tvm, "INNOCENT") and not os.path.exists({str(stalled)!r}):
    os.mkdir({str(stalled)!r})
    os.kill(os.getpid(), signal.SIGSTOP)
""")
    innocent = {1: lambda repository: repository.append("python/tvm/__init__.py", "INNOCENT = 1\n")}
    _, shas = history(innocent | {2: swap}, length=2)
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm")["bisections"]
    assert (stalled.exists(), found["evidence"], found["commits"]) == (True, "exact", [shas[2]])


def native_change(number):
    return lambda repository: repository.commit("Change C++", {"src/a.cc": f"int a = {number};\n"})


def test_a_commit_that_would_need_a_build_is_proven_by_transplants(history, cli):
    """Main has other native inputs than the releases at its ends, as in TVM's history."""

    def with_a_test(repository):
        broken = repository.text(BINARY).replace(SOUND, BROKEN)
        return repository.commit("Simplify", {BINARY: broken, "tests/test_a.py": "two\n"})

    plants = {
        1: native_change(1),
        2: lambda repository: repository.commit("Add a test", {"tests/test_a.py": "one\n"}),
        25: with_a_test,
        40: lambda repository: repository.commit("Drop it", {"src/a.cc": None, "tests/test_a.py": None}),
    }
    _, shas = history(plants, length=40)
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm", "--no-build")["bisections"]
    assert (found["evidence"], found["commits"], found["native_builds"]) == ("transplant", [shas[25]], 0)
    check = cli.report(*shlex.split(found["command"])[1:])
    assert [cell["verdict"] for cell in check["cells"]] == ["pass", "bug", "bug", "pass"]


def test_a_diff_goes_through_the_rename_table_and_past_a_conflict(history, cli):
    def on_the_line(old, new):
        return lambda repository: repository.edit(BINARY, old, new)

    old_name, new_name = "  # TensorStructInfo", "  # TensorType"
    plants = {
        1: on_the_line(SOUND, SOUND + old_name),
        2: native_change(1),
        3: on_the_line(old_name, new_name),
        6: on_the_line(SOUND + new_name, BROKEN + new_name),
        8: on_the_line(new_name, "  # reworded"),
        9: lambda repository: repository.commit("Drop it", {"src/a.cc": None}),
    }
    _, shas = history(plants, length=9)
    ends = ("--old", f"git:{shas[1]}", "--new", "git:main")
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm", *ends, "--no-build")["bisections"]
    assert (found["evidence"], found["commits"]) == ("transplant", [shas[6]])
    methods = {probe["kind"]: probe["reason"] for probe in found["probes"]}
    assert "rename table" in methods["apply"]
    assert "passages that it changes" in methods["revert"]
    assert found["conflicts"] > 0


def test_a_fix_on_a_main_that_needs_a_build_is_found_on_the_last_wheel(history, cli, tmp_path):
    (tmp_path / "bug.py").write_text(SUBTRACTION.replace("== 3", "== -3"))
    _, shas = history({1: native_change(1), 7: swap}, length=12)
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm", "--no-build", status=3)["bisections"]
    assert (found["change"], found["evidence"], found["commits"]) == ("fixed", "likely", [shas[7]])
    assert "main did not run" in found["reason"]


TEST = "tests/python/test_subtract.py"


def as_test(expected):
    lines = SUBTRACTION.replace("== 3", f"== {expected}").splitlines()
    return "\n".join([*lines[:4], "def test_order():", *(f"    {line}" for line in lines[4:]), ""])


def test_a_test_of_the_clone_is_bisected_and_so_is_its_own_edit(history, cli):
    def edit(expected):
        return lambda repository: repository.commit(f"Expect {expected} (#9)", {TEST: as_test(expected)})

    _, shas = history({1: edit(3), 4: edit(4), 6: swap}, length=8)
    ends = ("--repo", "tvm", "--old", f"git:{shas[1]}")
    (found,) = cli.report("bisect", f"{shas[1]}:{TEST}::test_order", *ends, "--new", "git:main")["bisections"]
    assert (found["change"], found["commits"]) == ("broke", [shas[6]])
    report = cli.report("bisect", f"{shas[5]}:{TEST}", *ends, "--new", f"git:{shas[5]}", status=3)
    (found,) = report["bisections"]
    assert (found["commits"], [lead["sha"] for lead in found["leads"]]) == ([], [shas[4]])
    assert "the test itself changed" in found["reason"]
