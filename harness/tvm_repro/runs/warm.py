"""Starts fork servers that can outlive a command, and finds those that earlier commands have parked."""

import os
import socket
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from tvm_repro.errors import MachineError
from tvm_repro.runs import keeper
from tvm_repro.sandbox.protocol import Launch, Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

MOST_PARKED = 4
_PATIENCE = 120
_LONGEST_FOLDER = 70
"""What the 104 bytes of a socket's address leave for it."""


class Kept:
    """The channel to a server that a keeper owns."""

    def __init__(self, connection: socket.socket, seconds: float) -> None:
        self._connection, self._seconds = connection, seconds
        try:
            connection.settimeout(_PATIENCE)
            with connection.makefile("rb") as lines:
                line = lines.readline()
            greeting = msgspec.json.decode(line, type=keeper.Greeting, dec_hook=keeper.decode_path)
        except (OSError, msgspec.DecodeError) as error:
            greeting = keeper.Greeting(error=f"a fork server's keeper failed: {error}. Try --keep-warm 0.")
        if not greeting.files:
            connection.close()
            raise MachineError(greeting.error)
        self.files, self.state = greeting.files, greeting.state

    def write(self, data: bytes) -> None:
        self._connection.settimeout(_PATIENCE)
        with suppress(OSError):  # The next read finds the end.
            self._connection.sendall(data)

    def read(self, timeout: float | None) -> bytes:
        self._connection.settimeout(None if timeout is None else max(timeout, 0.001))
        try:
            return self._connection.recv(1 << 20)
        except ConnectionError:
            return b""

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)
        self._wait_for_keeper()

    def park(self, state: bytes) -> None:
        self.write(keeper.PARK + keeper.encode(keeper.Parked(self._seconds, state)))
        self._wait_for_keeper()

    def _wait_for_keeper(self) -> None:
        with self._connection, suppress(OSError):
            while self.read(_PATIENCE):
                pass


class Keepers:
    """The keepers of one cache and one sandbox. Their sockets lie where only the user can reach."""

    def __init__(self, folder: Path, settings: Settings, cache: Cache, sandbox: Sandbox) -> None:
        self._folder, self._settings, self._cache, self._sandbox = folder, settings, cache, sandbox

    def start(self, kind: Launch, launch: Launch) -> Kept:
        """`kind` is the part of `launch` that a later command must have in common with it."""
        address = self._folder / f"{self._prefix(kind)}{uuid.uuid4().hex[:6]}"
        order = keeper.Order(self._cache.root, self._sandbox.name, self._settings.base_image, launch, address)
        ours, theirs = socket.socketpair()
        with theirs:
            streams = [
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                *((os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (1, 2)),
            ]
            argv = [sys.executable, "-P", "-m", keeper.__name__]
            os.posix_spawn(sys.executable, argv, os.environ, file_actions=streams, setsid=True)
        with suppress(OSError):  # Then it sends no greeting either.
            ours.sendall(keeper.encode(order))
        channel = Kept(ours, self._settings.keep_warm)
        channel.write(b"\n")
        return channel

    def parked(self, kind: Launch) -> Iterator[Kept]:
        """Takes each over."""
        for address in self._folder.glob(f"{self._prefix(kind)}*"):
            with suppress(OSError, MachineError):  # Another command was first.
                yield Kept(_connect(address), self._settings.keep_warm)

    def end_oldest(self) -> None:
        """Keeps the memory that a user's parked servers hold within bounds."""
        with suppress(FileNotFoundError):  # One was taken meanwhile, by a command that will come here too.
            for address in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MOST_PARKED]:
                address.unlink()

    def _prefix(self, kind: Launch) -> str:
        system = self._sandbox.name, self._sandbox.identity(kind.toolchain)
        # Without a sandbox, a case is given the user's PATH.
        path = None if self._sandbox.isolated else os.fsencode(os.environ.get("PATH", ""))
        return _cache_prefix(self._cache) + key_of(system, path, keeper.encode(kind))[:16]


def open_keepers(settings: Settings, cache: Cache, sandbox: Sandbox) -> Keepers | None:
    """None if servers are to end with the command, or there is no safe place for their sockets."""
    folder = _private_folder() if settings.keep_warm else None
    return Keepers(folder, settings, cache, sandbox) if folder else None


def end_all(cache: Cache) -> None:
    """End the servers that are parked on a cache."""
    for address in folder.glob(f"{_cache_prefix(cache)}*") if (folder := _private_folder()) else ():
        with suppress(OSError, MachineError):
            Kept(_connect(address), 0).close()


def _cache_prefix(cache: Cache) -> str:
    return key_of(os.fsencode(cache.root))[:8]


def _connect(address: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(address))
    except OSError:
        connection.close()
        # Its keeper was killed, or will see this and end.
        address.unlink(missing_ok=True)
        raise
    return connection


def _private_folder() -> Path | None:
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir(), f"tvm-repro-{os.getuid()}")
    try:
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if private and len(os.fsencode(folder)) <= _LONGEST_FOLDER else None
