"""What the two sandboxes that run on the host's own system share."""

import os
import platform
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tvm_repro.process import Child
from tvm_repro.sandbox.protocol import Platform, linux_wheels
from tvm_repro.store.keys import key_of

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def host_platform() -> Platform:
    # Not the harness's virtual environment, whose packages a case must not see.
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    machine = platform.machine().replace("arm64", "aarch64")
    wheels = f"{machine}-apple-darwin" if sys.platform == "darwin" else linux_wheels(machine)
    return Platform(python, f"{sys.version_info.major}.{sys.version_info.minor}", wheels)


def host_identity(path: str) -> str:
    # Whether there is a compiler decides whether `export_library` works.
    compilers = [shutil.which(name, path=path) for name in ("g++", "clang++")]
    return key_of(sys.version, platform.machine(), platform.libc_ver(), compilers)


class HostProcess:
    """A command that is a child of the harness."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        home: tempfile.TemporaryDirectory[str] | None = None,
    ) -> None:
        self._home = home
        self._child = Child(argv, env=env, cwd=Path(home.name if home else "/"), stderr=subprocess.STDOUT)
        stdin, stdout = self._child.popen.stdin, self._child.popen.stdout
        assert stdin and stdout
        self._stdin, self._stdout = stdin, stdout

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # The next read finds the end.
            self._stdin.write(data)
            self._stdin.flush()

    def close_input(self) -> None:
        self._stdin.close()

    def read(self, timeout: float | None) -> bytes:
        waiting = select.poll()
        waiting.register(self._stdout, select.POLLIN)
        if not waiting.poll(None if timeout is None else timeout * 1000):
            raise TimeoutError
        return os.read(self._stdout.fileno(), 1 << 20)

    def wait(self) -> int:
        status = self._child.popen.wait()
        return status if status >= 0 else 128 - status

    def close(self) -> None:
        self._child.close()
        if self._home:
            self._home.cleanup()
