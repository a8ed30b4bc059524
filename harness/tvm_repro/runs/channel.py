"""The line to a fork server: a process in a sandbox, and a folder through which it is shown files."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox
from tvm_repro.store.cache import Cache


def files_mount(folder: Path) -> Mount:
    return Mount(folder, "/opt/files")


class Channel(Protocol):
    """`write` and `read` are as a sandbox's process has them."""

    files: Path

    def write(self, data: bytes) -> None: ...

    def read(self, timeout: float | None) -> bytes: ...

    def close(self) -> None:
        """End the server."""

    def park(self, state: bytes) -> None:
        """Leave the server, and what is known of it, to a later command if that can be done."""


class Direct:
    """A server that this process starts, and that ends with it."""

    def __init__(self, sandbox: Sandbox, cache: Cache, launch: Launch) -> None:
        with ExitStack() as stack:
            self.files = stack.enter_context(cache.scratch())
            self._process = sandbox.start(replace(launch, mounts=(*launch.mounts, files_mount(self.files))))
            stack.callback(self._process.close)
            self._cleanup = stack.pop_all()

    def write(self, data: bytes) -> None:
        self._process.write(data)

    def read(self, timeout: float | None) -> bytes:
        return self._process.read(timeout)

    def close(self) -> None:
        self._cleanup.close()

    def park(self, state: bytes) -> None:
        self.close()
