"""No isolation: only a clean environment and a temporary folder."""

import os
import subprocess
import tempfile

from tvm_repro.sandbox.host import SYSTEM_PATH, HostProcess, host_identity, host_platform
from tvm_repro.sandbox.protocol import ENVIRONMENT, Launch, Mount, Platform, Process


class Plain:
    """The sandbox `none`."""

    name = "none"
    isolated = False

    def __init__(self) -> None:
        self._path = os.environ.get("PATH", SYSTEM_PATH)

    def platform(self) -> Platform:
        return host_platform()

    def identity(self, toolchain: bool = False) -> str:
        return host_identity(self._path)

    def where(self, mount: Mount) -> str:
        return str(mount.source)

    def start(self, launch: Launch) -> Process:
        home = tempfile.TemporaryDirectory(prefix="tvm-repro-", ignore_cleanup_errors=True)
        process = HostProcess(launch.argv, self._environment(launch, home.name), home)
        if not launch.talks:
            process.close_input()
        return process

    def interact(self, launch: Launch) -> int:
        with tempfile.TemporaryDirectory(prefix="tvm-repro-") as home:
            return subprocess.call(launch.argv, env=self._environment(launch, home), cwd=home)

    def _environment(self, launch: Launch, home: str) -> dict[str, str]:
        home = os.path.realpath(home)
        return {**ENVIRONMENT, "PATH": self._path, "HOME": home, "TMPDIR": home, **launch.env}
