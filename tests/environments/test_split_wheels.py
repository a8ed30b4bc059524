"""Releases whose core is the real `apache-tvm-tirx`, and releases that are broken."""

import difflib
from pathlib import Path

import pytest

from tests.standins.releases import SPLIT_VERSION, own_wheels, split_release, write_wheel
from tests.support import Cli, verdicts_of, write

CORE_SCRIPT = """
import importlib.metadata, tvm, tvm_tirx
assert importlib.metadata.version("apache-tvm-ffi") == "0.1.15.post1"
tvm_tirx.IRModule({})
assert not hasattr(tvm_tirx.sym, "planted")
"""


@pytest.fixture(scope="module")
def cli(new_settings, tmp_path_factory):
    cli = Cli(own_wheels(new_settings()), tmp_path_factory.mktemp("split"))
    cli.env |= split_release(cli.folder / "index")
    assert cli("build", SPLIT_VERSION).returncode == 0
    return cli


def test_a_split_release_gets_its_core_and_the_lowest_tvm_ffi_that_the_core_allows(cli):
    write(cli.folder / "core.py", CORE_SCRIPT)
    (cell,) = cli.report("run", "core.py", "--tvm", "latest")["cells"]
    assert (cell["tvm"], cell["verdict"]) == (SPLIT_VERSION, "pass")


def test_broken_releases_leave_the_other_columns_alone(settings, tmp_path):
    cli, index = Cli(own_wheels(settings), tmp_path), tmp_path / "index"
    cli.env |= split_release(index, "0.90.0", requires=["apache-tvm-tirx>=99"])
    split_release(index, "0.91.0", {"tvm/__init__.py": "raise ImportError('no core')"}, requires=[])
    split_release(index, "0.92.0", requires=["scipy>=999"])
    write_wheel(index, "apache-tvm", "0.93.0", {}).write_bytes(b"cut off")
    split_release(index, "0.94.0", requires=["not a requirement !"])
    write(tmp_path / "bug.py", "import tvm\ntvm.IRModule({})")
    specs = ["0.26.0", "latest", *(f"0.{minor}.0" for minor in range(90, 95))]
    report = cli.report("run", "bug.py", *(f"--tvm={spec}" for spec in specs), status=3)
    cells = {cell["tvm"]: cell for cell in report["cells"]}
    assert verdicts_of(report) == ["pass"] + ["error"] * 5
    assert "apache-tvm-tirx>=99" in cells["0.90.0"]["reason"]
    assert "health check" in cells["0.91.0"]["reason"]
    assert "scipy>=999" in cells["0.92.0"]["reason"]


@pytest.mark.parametrize("folder", ["3rdparty/tvm-tirx/", ""])
def test_a_patch_to_the_cores_python_turns_a_verdict_with_no_clone_or_compiler(cli, folder):
    write(cli.folder / "core.py", CORE_SCRIPT)
    (module,) = Path(cli.env["TVM_REPRO_CACHE"]).glob("entries/wheels/*/python/tvm_tirx/sym/__init__.py")
    before, path = module.read_text().splitlines(keepends=True), f"{folder}python/tvm_tirx/sym/__init__.py"
    diff = difflib.unified_diff(before, [*before, "planted = True\n"], f"a/{path}", f"b/{path}")
    (cli.folder / "fix.patch").write_text("".join(diff))
    arguments = ("--tvm", SPLIT_VERSION, "--patch", "fix.patch", "--repo", "none")
    cells = cli.report("run", "core.py", *arguments)["cells"]
    assert [(cell["verdict"], cell["native"]) for cell in cells] == [("pass", "wheel"), ("bug", "wheel")]
