"""`tvm-repro run`, as a user types it."""

import json
import os
import pty
import shlex
import subprocess
import venv
from contextlib import suppress

import pytest

from tests.support import COMMAND, Cli, need_sandbox, no_docker, verdicts_of, write
from tvm_repro.environments.packages import layers_of
from tvm_repro.environments.specs import parse_spec

ON = ("--tvm", "0.26.0")
IMPORTED = '# /// script\n# [tool.tvm-repro]\n# imported = "#1"\n# ///\nassert True'


@pytest.fixture(scope="module")
def cli(new_settings, tmp_path_factory):
    """One cache for the module, so that the health check runs once."""
    folder = tmp_path_factory.mktemp("my bugs é")
    write(folder / "good.py", "assert True")
    write(folder / "bad.py", "assert False, 'wrong'")
    write(folder / "typo.py", "prnt(1)")
    write(folder / "theirs.py", IMPORTED)
    write(folder / "odd.py", "# /// script\n# [tool.tvm-repro]\n# colour = 1\n# ///\n")
    return Cli(new_settings(), folder)


def test_a_patched_column_stands_beside_the_plain_one_in_every_format(cli):
    done = cli("run", "20260/fold_constant", *ON, "--patch", "20260", "--expect", "pass")
    assert done.returncode == 0, done.stderr
    assert [line.split() for line in done.stdout.splitlines()[2:4]] == [
        ["case", "0.26.0", "0.26.0+20260"],
        ["20260/fold_constant", "bug", "pass"],
    ]
    plain, patched = json.loads((cli.folder / "out/matrix.json").read_text())["cells"]
    assert (plain["signature"], patched["patches"]) == ("AssertionError at reshape_call_te", "20260")
    assert "assert isinstance(tgt_shape, ShapeExpr)" in (cli.folder / plain["log"]).read_text()
    assert "fold" in (cli.folder / "out/matrix.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("bad.py", 0),
        ("bad.py --expect bug", 0),
        ("bad.py --expect pass", 1),
        ("good.py bad.py --expect pass", 1),
        ("typo.py", 3),
        ("typo.py --expect pass", 3),
        ("typo.py --expect invalid", 0),
    ],
)
def test_the_exit_status_says_whether_the_question_was_answered_as_expected(cli, arguments, status):
    assert cli("run", *arguments.split(), *ON).returncode == status


def test_a_result_is_stored_until_the_script_a_limit_or_fresh_says_otherwise(cli):
    def cell(*options):
        return cli.report("run", "kept.py", *ON, *options)["cells"][0]

    write(cli.folder / "kept.py", "one = 1")
    first = cell()
    assert (first["stored"], cell()["stored"], first["notes"]) == (False, True, ["never seen to fail"])
    assert not cli.report(*shlex.split(first["command"])[1:])["cells"][0]["stored"]
    assert not cell("--timeout", "9")["stored"]
    write(cli.folder / "kept.py", "assert False")
    assert cell()["verdict"] == "bug"


def test_repeats_find_a_case_that_depends_on_the_hash_seed(cli):
    # Forks would all agree. 24 new interpreters do so once in eight million.
    write(cli.folder / "coin.py", "assert hash('tvm') % 2")
    (cell,) = cli.report("run", "coin.py", *ON, "--repeat", "24")["cells"]
    assert (cell["verdict"], cell["runs"]) == ("flaky", 24)
    assert cell["reason"].startswith("24 runs disagree")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run 99999", "no repro for issue 99999"),
        ("run gone.py", "no script, folder or repro called 'gone.py'"),
        ("run 20260/nothing", "It has: fold_constant"),
        ("run odd.py", "odd.py has bad metadata"),
        ("run good.py --tvm 0.26.99", "no wheel of TVM 0.26.99. Releases: 0.25.0rc0"),
        ("run good.py --tvm main", "not a TVM spec"),
        ("run good.py --patch nothing", "no patch series 'nothing'"),
        ("run good.py --tvm env:true --sandbox docker", "cannot run in Docker"),
        ("run good.py --tvm env:true", "cannot import tvm"),
        ("run good.py --tvm env:false", "cannot import tvm"),
        ("run good.py --tvm 0.26.0 --out good.py/out", "Choose another --out"),
        ("shell releases", "names several TVMs"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, arguments, words):
    done = cli(*arguments.split())
    (message,) = (line for line in done.stderr.splitlines() if not line.endswith("..."))
    assert (done.returncode, done.stdout, words in message) == (2, "", True), message


def test_without_isolation_a_strangers_code_runs_only_when_the_user_says_so(cli, tmp_path):
    bare = {**no_docker(tmp_path), "PATH": str(tmp_path), "TVM_REPRO_SANDBOX": "auto"}
    for stranger in (("theirs.py", *ON), ("good.py", "--tvm", "pr:18491")):
        done = cli("run", *stranger, env=bare)
        assert (done.returncode, "add --sandbox none" in done.stderr) == (2, True), done.stderr
    assert cli.report("run", "good.py", *ON, env=bare)["cells"][0]["sandbox"] == "none"
    assert verdicts_of(cli.report("run", "theirs.py", *ON, "--sandbox", "none", env=bare)) == ["pass"]


def test_auto_takes_the_first_sandbox_that_launches(cli, isolating, tmp_path):
    env = {"TVM_REPRO_SANDBOX": "auto", **(no_docker(tmp_path) if isolating == "bwrap" else {})}
    (cell,) = cli.report("run", "theirs.py", *ON, env=env)["cells"]
    assert (cell["sandbox"], cell["verdict"]) == (isolating, "pass")


@pytest.mark.parametrize("name", ["none", "bwrap"])
def test_env_runs_the_tvm_of_an_interpreter_and_reuses_no_result(cli, workbench, settings, tmp_path, name):
    need_sandbox(name, settings)
    bench = workbench()
    environments = bench.environments
    tvm = environments.prepare(bench.runner.recipe(parse_spec("0.26.0"))) / "python"
    venv.create(tmp_path / "own", symlinks=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    layers = map(environments.packages.folder, layers_of(environments.packages.for_case([])))
    write(packages / "tvm.pth", "\n".join(map(str, [tvm, *layers])))
    command = ("run", "20260/fold_constant", "--tvm", f"env:{tmp_path}/own/bin/python", "--sandbox", name)
    for _ in range(2 if name == "none" else 1):
        (cell,) = cli.report(*command)["cells"]
        assert (cell["verdict"], cell["native"], cell["stored"]) == ("bug", "env", False)


@pytest.mark.parametrize(("variable", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(cli, variable, coloured):
    ours, theirs = pty.openpty()
    env = cli.env | {"NO_COLOR": variable}
    with subprocess.Popen([COMMAND, "run", "bad.py", *ON], cwd=cli.folder, env=env, stdout=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # noqa: PTH123
            while chunk := terminal.read(4096):
                shown += chunk
    assert (b"bug" in shown, b"\x1b[" in shown) == (True, coloured)


def test_names_that_are_not_utf8_run_and_are_stored(cli):
    folder = cli.folder / os.fsdecode(b"d\xe9p\xf4t")
    write(folder / os.fsdecode(b"caf\xe9.py"), "import tvm\nassert not tvm.runtime.ShapeTuple([1])")
    write(folder / os.fsdecode(b"donn\xe9es.txt"), "1")
    for target, stored in ((folder, False), (folder.name, True)):
        (cell,) = cli.report("run", target, "--tvm", "0.26.0")["cells"]
        assert (cell["case"], cell["verdict"], cell.get("stored", False)) == (r"caf\xe9", "bug", stored)
