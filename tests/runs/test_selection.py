"""pytest tests as cases, on a real wheel."""

import subprocess

import pytest

from tests.support import Cli, write
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import UsageError
from tvm_repro.runs import coverage
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.selection import choose_cases
from tvm_repro.runs.workbench import open_workbench

TVM = parse_spec("0.26.0")
OPS = "tests/python/ops/test_ops.py"
FILES = {
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--no-such-option'\n",
    "conftest.py": """
        import pytest
        pytest_plugins = ["tvm.testing.gone"]
        @pytest.fixture
        def two():
            return 2
        """,
    "tests/python/ops/conftest.py": """
        import pytest
        @pytest.fixture
        def four(two):
            return 2 * two
        """,
    "tests/python/ops/shapes.py": "import tvm\ndef shape(n):\n    return tvm.runtime.ShapeTuple([n])\n",
    "tests/python/ops/size.txt": "4",
    OPS: """
        import os
        from pathlib import Path
        import numpy as np
        import pytest
        import tvm
        import tvm.testing
        from shapes import shape

        np.random.seed(1)
        IMPORTED_BY = os.getpid()
        size = tvm.testing.parameter(1, 2)

        def test_surroundings(four):
            assert shape(four)[0] == int(Path(__file__).with_name("size.txt").read_text())

        def test_size(size):
            assert shape(size)[0] == 1

        def test_is_forked_and_keeps_the_seed():
            assert os.getpid() != IMPORTED_BY
            assert np.random.rand() == np.random.RandomState(1).rand()

        def test_crash():
            os.abort()

        def test_renamed():
            assert tvm.tir.IntImm("int32", 1).value == 1

        @pytest.mark.skip(reason="needs a GPU")
        def test_skipped():
            pass

        @pytest.mark.xfail
        def test_known():
            assert not shape(1)

        class TestRefusals:
            def test_caught(self):
                with pytest.raises(Exception):
                    tvm.target.Target("no such target")

        if __name__ == "__main__":
            tvm.testing.main()
        """,
    "tests/python/test_mixed.py": """
        import pytest
        import tvm
        from tvm.script import tirx as T

        @T.prim_func
        def kernel(n: T.int32):
            T.no_such_op(n)

        def test_old():
            assert tvm.runtime.ShapeTuple([1])

        def test_kernel():
            assert kernel

        @pytest.mark.parametrize("kind", tvm.no_such_kinds)
        def test_new(kind):
            pass
        """,
    "tests/python/test_absent.py": "import pytest\npytest.importorskip('jax')\ndef test_jax():\n    pass\n",
    "tests/python/broken/conftest.py": "import no_such_package\n",
    "tests/python/broken/test_below.py": "def test_below():\n    pass\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("a project")
    for name, text in FILES.items():
        write(root / name, text)
    for command in ("init -qb main", "add .", "-c user.name=x -c user.email=x@example.org commit -qm Tests"):
        subprocess.run(["git", *command.split()], cwd=root, check=True)
    return root


@pytest.fixture(scope="module")
def bench(new_settings, project):
    with open_workbench(new_settings(repo=str(project), jobs=1)) as opened:
        yield opened


def names(bench, *targets, **options):
    return [case.name for case in choose_cases(bench, targets, [TVM], **options)]


def test_each_test_of_a_folder_is_a_row_with_a_verdict_of_its_own(bench, project):
    report = Cli(bench.settings, project).report(
        "run", "tests", "--tvm", TVM, "-j1", "--out", bench.settings.out, status=3
    )
    cells = {cell["case"]: cell for cell in report["cells"]}
    assert {name: cell["verdict"] for name, cell in cells.items()} == {
        "test_surroundings": "pass",
        "test_size[1]": "pass",
        "test_size[2]": "bug",
        "test_is_forked_and_keeps_the_seed": "pass",
        "test_crash": "bug",
        "test_renamed": "pass",
        "test_skipped": "invalid",
        "test_known": "bug",
        "TestRefusals::test_caught": "pass",
        "test_old": "pass",
        "test_kernel": "incompatible",
        "test_new": "incompatible",
        "test_jax": "invalid",
        "test_below": "invalid",
    }
    assert cells["test_renamed"]["shims"]
    assert cells["test_skipped"]["reason"] == "it is skipped: needs a GPU"
    assert "jax" in cells["test_jax"]["reason"]
    assert cells["test_below"]["reason"].startswith("it does not collect: it imports 'no_such_package'")
    assert f"'{OPS}::test_size[2]'" in cells["test_size[2]"]["command"]


def test_a_test_of_the_clone_tells_where_it_is_from_and_can_be_traced(bench):
    (case,) = choose_cases(bench, [f"main:{OPS}::TestRefusals"])
    commit = bench.environments.checkouts.history.resolve("main")
    assert (case.test.rev, case.test.id, case.trusted) == (commit, f"{OPS}::TestRefusals::test_caught", True)
    traced, cold = bench.runner.all([Job(case, TVM, tool=coverage.TRACING), Job(case, TVM, cold=True)])
    assert (traced.verdict, cold.verdict) == ("pass", "pass")
    assert any("target" in function.path for function in coverage.functions_run(traced.observations[0]))


def test_k_chooses_by_name_and_by_parameter(bench):
    assert names(bench, f"main:{OPS}", keyword="crash or (SIZE and not 1)") == ["test_size[2]", "test_crash"]


def test_junit_gives_what_failed(bench, tmp_path):
    write(
        tmp_path / "ci.xml",
        """
        <testsuites><testsuite>
        <testcase classname="cython.tests.python.ops.test_ops" name="test_size[2]"><failure/></testcase>
        <testcase classname="tests.python.ops.test_ops.TestRefusals" name="test_caught"><error/></testcase>
        <testcase classname="tests.python.ops.test_ops" name="test_crash"/>
        <testcase classname="tests.python.ops.test_ops" name="test_skipped"><skipped/></testcase>
        <testcase classname="tests.python.ops.test_ops" name="test_removed"><failure/></testcase>
        <testcase classname="" name="tests.python.test_absent"><error/></testcase>
        </testsuite></testsuites>
        """,
    )
    assert names(bench, junit=tmp_path / "ci.xml") == [
        "test_size[2]",
        "TestRefusals::test_caught",
        "test_jax",
    ]


@pytest.mark.parametrize(
    ("target", "keyword", "words"),
    [
        (f"main:{OPS}::test_crush", None, "has no test 'test_crush'. The nearest: test_crash"),
        (f"main:{OPS}::test_size[3]", None, r"There is test_size\[1\], test_size\[2\]"),
        (f"main:{OPS}::", None, "has no test ''"),
        ("main:tests/gone.py::test_x", None, "there is no file main:tests/gone.py"),
        (f"mian:{OPS}", None, "no revision 'mian'"),
        ("gone.py::test_x", None, "there is no file gone.py"),
        ("main:conftest.py", None, "has no tests"),
        ("main:tests/python/test_absent.py", "nothing", "matches no test"),
        (f"main:{OPS}", "a b", "is not an expression"),
    ],
)
def test_a_bad_choice_gets_one_clear_message(bench, target, keyword, words):
    with pytest.raises(UsageError, match=words):
        names(bench, target, keyword=keyword)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a JUnit XML file"),
        ("<testsuite><testcase name='a'>", "not a JUnit XML file"),
        ("<?xml version='1.0' encoding='nonsense'?><a/>", "not a JUnit XML file"),
        ("<html/>", "holds no test cases"),
        ("<testsuite><testcase name='a'/></testsuite>", "no test failed"),
        ("<testcase classname='other.project' name='a'><failure/></testcase>", "none of the tests"),
    ],
)
def test_a_broken_junit_file_gets_one_clear_message(bench, tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        names(bench, junit=write(tmp_path / "ci.xml", text))


def test_a_strangers_tests_are_isolated_and_never_speak_for_mains(bench, project, workbench):
    git = ("git", "-c", "user.name=x", "-c", "user.email=x@example.org")
    made = subprocess.check_output(
        [*git, "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}"], cwd=project
    )
    subprocess.run([*git, "update-ref", "refs/pull/7/head", made.strip()], cwd=project, check=True)
    ours, theirs, by_sha = (
        choose_cases(bench, [f"{rev}:{OPS}::TestRefusals"])[0]
        for rev in ("main", "pr:7", made.decode().strip())
    )
    assert (ours.trusted, theirs.trusted, by_sha.trusted, ours.digests) == (
        True,
        False,
        False,
        theirs.digests,
    )
    runner = workbench().runner
    assert runner.one(Job(theirs, TVM)).verdict == "pass"
    assert not runner.recall(Job(ours, TVM))
