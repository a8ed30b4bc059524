"""What every sandbox offers."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tvm_repro.errors import MachineError
from tvm_repro.process import text
from tvm_repro.settings import GIB

ENVIRONMENT = {"LANG": "C.UTF-8", "USER": "repro", "LOGNAME": "repro"}
"""All that a command inherits, beside PATH, HOME and TMPDIR. torch needs a user name."""

NOBODY = 65534
_LONGEST_LINE = 1 << 16


def linux_wheels(machine: str) -> str:
    """The oldest platform that TVM's and torch's wheels allow, so that sandboxes can share layers."""
    return f"{machine}-manylinux_2_28"


@dataclass(frozen=True)
class Mount:
    """A host folder, and where an isolating sandbox shows it. Ask `Sandbox.where` for the path to use."""

    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    """A command. It has no network, and an empty temporary folder that is also its home."""

    argv: tuple[str, ...]
    mounts: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    toolchain: bool = False
    """It needs the compilers and LLVM, to build or to load a build."""
    memory: int | None = None
    processes: int | None = None
    disk: int = 4 * GIB
    """The size of the temporary folder."""
    talks: bool = False
    """It reads its input, and promises to end when that closes."""


@dataclass(frozen=True)
class Platform:
    """The Python of a sandbox."""

    python: str
    """The interpreter's path inside the sandbox."""
    version: str
    """Its major and minor version."""
    wheels: str
    """uv's name for the wheels that run here."""


class Process(Protocol):
    """A command that is running in a sandbox."""

    def write(self, data: bytes) -> None: ...

    def read(self, timeout: float | None) -> bytes:
        """Some of stdout and stderr together; empty at their end. Raises TimeoutError."""

    def wait(self) -> int:
        """The exit status, once the output has ended. A signal is 128 plus its number."""

    def close(self) -> None:
        """End it, and all that it started."""


class Sandbox(Protocol):
    """Somewhere to run commands."""

    @property
    def name(self) -> str: ...

    @property
    def isolated(self) -> bool: ...

    def platform(self) -> Platform: ...

    def identity(self, toolchain: bool = False) -> str:
        """Changes whenever the system that commands see does."""

    def where(self, mount: Mount) -> str:
        """The path of a mount as a command sees it."""

    def start(self, launch: Launch) -> Process: ...

    def interact(self, launch: Launch) -> int:
        """Run a command on the user's terminal."""


@dataclass(frozen=True)
class Finished:
    """How a command ended."""

    status: int
    output: str
    """The last 200 lines."""


def run(
    sandbox: Sandbox,
    launch: Launch,
    on_line: Callable[[str], None] = lambda line: None,
    timeout: float | None = None,
) -> Finished:
    """Run a command to its end, handing over each line of output as it comes."""
    return follow(sandbox.start(launch), launch, on_line, timeout)


def follow(
    process: Process,
    launch: Launch,
    on_line: Callable[[str], None] = lambda line: None,
    timeout: float | None = None,
) -> Finished:
    """As `run`, for a command that has been started."""
    deadline = None if timeout is None else time.monotonic() + timeout
    tail: deque[str] = deque(maxlen=200)
    pending = b""
    with closing(process):
        while True:
            try:
                chunk = process.read(None if deadline is None else max(deadline - time.monotonic(), 0))
            except TimeoutError:
                raise MachineError(f"{launch.argv[0]} took more than {timeout} s in the sandbox") from None
            *lines, pending = (pending + chunk).split(b"\n")
            if pending and (not chunk or len(pending) > _LONGEST_LINE):
                lines, pending = [*lines, pending], b""
            for line in map(text, lines):
                tail.append(line)
                on_line(line)
            if not chunk:
                return Finished(process.wait(), "\n".join(tail))
