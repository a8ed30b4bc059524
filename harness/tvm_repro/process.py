"""Starts every subprocess on the host, tied to the life of the harness."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from tvm_repro.errors import MachineError

# Leads the child's process group, and kills it when our end of the pipe closes: even after `kill -9`.
_LIFELINE = ("/bin/sh", "-c", "read _; kill -KILL 0")


class Child:
    """A subprocess with piped streams, in a process group that ends with `close` or with the harness."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stderr: int = subprocess.PIPE,
        brief: bool = False,
    ) -> None:
        """A `brief` command soon ends by itself, and is spared the second process that would end it."""
        self._lifeline = None
        if not brief:
            self._lifeline = subprocess.Popen(
                _LIFELINE, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env={}, process_group=0
            )
        try:
            self.popen = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                process_group=self._lifeline.pid if self._lifeline else 0,
            )
        except OSError as error:
            if self._lifeline:
                self._lifeline.communicate()
            raise MachineError(f"cannot start {argv[0]}: {error.strerror}. Run `tvm-repro doctor`.") from None

    def close(self) -> None:
        if not self._lifeline:
            self.popen.kill()
        elif self._lifeline.returncode is None:
            os.killpg(self._lifeline.pid, signal.SIGKILL)
            self._lifeline.communicate()
        for stream in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if stream:
                with suppress(BrokenPipeError):
                    stream.close()
        self.popen.wait()


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    check: bool = True,
    brief: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command to its end. `env` replaces the environment. With `check`, failure is a MachineError."""
    with closing(Child(argv, cwd=cwd, env=env, brief=brief)) as child:
        try:
            stdout, stderr = child.popen.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise MachineError(f"`{shlex.join(map(str, argv))}` took more than {timeout} s") from None
    if check and child.popen.returncode:
        raise MachineError(f"`{shlex.join(map(str, argv))}` failed: {text(stderr or stdout).strip()}")
    return subprocess.CompletedProcess(argv, child.popen.returncode, stdout, stderr)


def text(output: bytes) -> str:
    return output.decode("utf-8", "replace")
