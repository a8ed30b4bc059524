import subprocess
import sys
from xml.etree import ElementTree

import pytest

CASES = {
    "open_bug": ('status = "open"\n# fails-with = { message = "known" }', 'assert False, "known"', "xfail"),
    "open_but_passes": ('status = "open"', "assert True", "failure"),
    "open_but_different": (
        'status = "open"\n# fails-with = { message = "known" }',
        'assert False, "new"',
        "failure",
    ),
    "fixed": ('status = "fixed"', "assert True", "pass"),
    "fixed_but_back": ('status = "fixed"', "assert False", "failure"),
    "control": ("control = true", "assert True", "pass"),
    "lacks_api": ('status = "open"', "import tvm\ntvm.no_such_name", "skip"),
    "invalid": ('status = "open"', "def (", "failure"),
}


@pytest.fixture
def run_pytest(cli):
    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *arguments]
        return subprocess.run(command, cwd=cli.folder, env=cli.env, capture_output=True, text=True)

    return run


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "repros" / "1"
    folder.mkdir(parents=True)
    for name, (metadata, body, _) in CASES.items():
        (folder / f"{name}.py").write_text(f"# /// script\n# [tool.tvm-repro]\n# {metadata}\n# ///\n{body}\n")
    (folder / "_helper.py").write_text("assert False\n")


def test_each_cell_is_a_test_under_xdist_and_in_junit(run_pytest, corpus, tmp_path):
    done = run_pytest("repros", "--tvm", "0.26.0", "-n", "2", "--junitxml", "junit.xml")
    kinds = {"pytest.xfail": "xfail", "pytest.skip": "skip"}
    results = {
        test.get("name"): next(
            (kinds.get(child.get("type"), child.tag) for child in test if child.tag != "properties"), "pass"
        )
        for test in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    }
    assert results == {f"{name}[0.26.0]": result for name, (*_, result) in CASES.items()}, done.stdout


def test_k_selects_by_case_and_by_tvm(run_pytest, corpus):
    done = run_pytest(
        "repros", "--tvm", "0.26.0", "--tvm", "0.27.0.post1", "-k", "control and 0.27", "--co", "-q"
    )
    assert done.stdout.startswith("repros/1/control.py::control[0.27.0.post1]\n\n1/16 tests")


def test_a_named_script_is_a_case_and_pytest_does_not_import_it(run_pytest, tmp_path):
    (tmp_path / "bug.py").write_text("import tvm\nassert tvm.relax\n")
    assert "1 passed" in run_pytest("bug.py", "--tvm", "0.26.0").stdout


def test_settings_come_from_pyproject_as_for_a_command(run_pytest, tmp_path):
    (tmp_path / "bug.py").write_text("import tvm\ntvm.tir.IntImm('int32', 1)\n")
    (tmp_path / "pyproject.toml").write_text('[tool.tvm-repro]\nshims = false\nout = "elsewhere"\n')
    assert "1 skipped" in run_pytest("bug.py", "--tvm", "0.26.0").stdout
    assert (tmp_path / "elsewhere/logs/bug").is_dir()
    (tmp_path / "pyproject.toml").write_text('[tool.tvm-repro]\ntimeout = "soon"\n')
    done = run_pytest("bug.py", "--tvm", "0.26.0")
    assert (done.returncode, "'soon' is not a duration" in done.stderr) == (4, True)


def test_a_bad_spec_is_a_usage_error(run_pytest):
    done = run_pytest("--tvm", "nonsense")
    assert done.returncode == 4 and "nonsense" in done.stderr and "Traceback" not in done.stderr


def test_another_project_loads_only_the_options(run_pytest, corpus, tmp_path):
    (tmp_path / "test_own.py").write_text(
        "import sys\ndef test_own():\n"
        "    loaded = {name for name in sys.modules if name.startswith('tvm')}\n"
        "    assert loaded == {'tvm_repro', 'tvm_repro.pytest_plugin'}\n"
    )
    assert "1 passed in" in run_pytest().stdout


def test_another_project_keeps_its_own_tvm_option(run_pytest, corpus, tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--tvm')\n")
    (tmp_path / "test_own.py").write_text(
        "def test_own(pytestconfig):\n    assert pytestconfig.getoption('tvm') == 'x'\n"
    )
    assert "1 passed in" in run_pytest("--tvm", "x").stdout
