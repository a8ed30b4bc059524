"""Helpers that tests and benchmarks share."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import closing
from pathlib import Path

import platformdirs
import psutil
import pytest

from tvm_repro.errors import MachineError
from tvm_repro.progress import Silent
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.sandbox.choice import open_sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("tvm-repro"))


def layers_folder():
    """Where wheels and packages stay between runs."""
    return Path(os.environ.get("TVM_REPRO_TEST_CACHE") or platformdirs.user_cache_path("tvm-repro-tests"))


def private_cache(folder, layers):
    """A cache of its own that borrows the slow things: wheels, packages and the agent."""
    (folder / "entries").mkdir(parents=True)
    for name in ("entries/wheels", "entries/packages", "entries/agent"):
        (layers / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(layers / name)
    shutil.copytree(layers / "facts", folder / "facts")
    return folder


def warm(layers):
    """Resolve what most tests need, so that their caches can start from the answers."""
    with open_workbench(Settings(layers, sandbox="none")) as bench:
        bench.environments.wheels.versions()
        bench.environments.packages.for_case([])
    return layers


def need_sandbox(name, settings):
    shared = (settings.cache / "entries/wheels").resolve().parents[1] / "sandbox.lock"
    try:
        # One worker builds the base image, while the others wait for it.
        with closing(Cache(settings.cache)) as cache, shared.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            open_sandbox(name, settings.base_image, cache, Silent())
    except MachineError as error:
        pytest.skip(f"no {name} sandbox: {error}"[:160])
    return name


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


class Cli:
    def __init__(self, settings, folder):
        self.folder, self.command = folder, COMMAND
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "GH_"))
        }
        self.env |= {"TVM_REPRO_CACHE": str(settings.cache), "TVM_REPRO_SANDBOX": settings.sandbox}
        self.env["TVM_REPRO_KEEP_WARM"] = str(settings.keep_warm)

    def __call__(self, *arguments, env=None, input=""):
        with self.start(*arguments, env=env) as process:
            stdout, stderr = process.communicate(input, timeout=900)
        assert "tvm_repro/cli/main.py" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def start(self, *arguments, env=None, output=True):
        pipes = dict.fromkeys(
            ("stdin", "stdout", "stderr"), subprocess.PIPE if output else subprocess.DEVNULL
        )
        command = [self.command, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), text=True, **pipes)

    def report(self, *arguments, status=0, env=None):
        """The JSON report of a command, which must exit with `status`."""
        done = self(*arguments, "--json", env=env)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)


def write(path, text):
    """Write an indented literal to a file, making its folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return path


def verdicts_of(report):
    return [cell["verdict"] for cell in report["cells"]]


def no_docker(folder):
    """Variables under which no Docker daemon answers."""
    return {"DOCKER_HOST": f"unix://{folder}/none.sock"}


def sleepers(seconds):
    """The processes, in any sandbox, that run `sleep` for just this long."""
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]


def unique_seconds():
    return f"200.{uuid.uuid4().int % 10**9}"
