"""`shell`, `export` and `images`."""

import subprocess
import uuid
from contextlib import closing

import docker as sdk

from tests.support import write

SESSION = """
python -c 'import tvm; print("version", tvm.__version__)'
python fold_constant.py 2>&1 | tail -1
echo >> fold_constant.py && exit 7
"""


def test_a_shell_has_the_tvm_and_a_copy_of_the_repro(cli, sandbox):
    done = cli("shell", "0.26.0", "20260", "--sandbox", sandbox, input=SESSION)
    assert (done.returncode, done.stdout.split()) == (7, ["version", "0.26.0", "AssertionError"]), done.stderr
    assert [line for line in done.stderr.splitlines() if not line.endswith("...")] == []


def test_a_shell_on_a_folder_has_the_packages_of_every_script(cli):
    write(cli.folder / "repro/first.py", "import tvm")
    write(cli.folder / "repro/second.py", "import onnx")
    done = cli("shell", "0.26.0", "repro", input="python second.py")
    assert done.returncode == 0, done.stderr


def test_an_exported_image_reproduces_the_bug_with_a_bare_docker_run(cli, docker):
    tag = f"tvm-repro-test-{uuid.uuid4().hex[:8]}:bug"
    done = cli("export", "0.26.0", "20260", "--tag", tag)
    assert done.stdout.split() == [tag], done.stderr
    ran = subprocess.run(["docker", "run", "--rm", tag], capture_output=True, text=True)
    with closing(sdk.from_env()) as client:
        client.images.remove(tag)
    assert (ran.returncode, "in reshape_call_te" in ran.stderr) == (1, True), ran.stderr
    assert "tvm-repro/repro:" in cli("cache").stdout


def test_a_case_without_an_answer_is_not_exported(cli, docker):
    write(cli.folder / "typo.py", "def f(:")
    done = cli("export", "0.26.0", "typo.py")
    assert (done.returncode, "nothing to export" in done.stderr) == (2, True)


def test_images_prepares_the_base_and_the_toolchain(cli, docker):
    done = cli("images", "--tvm", "0.26.0")
    images = dict(line.split(": ") for line in done.stdout.splitlines())
    assert list(images) == ["base", "toolchain"], done.stderr
    with closing(sdk.from_env()) as client:
        base, toolchain = (client.images.get(image).attrs["RootFS"]["Layers"] for image in images.values())
    assert toolchain[:-1] == base
