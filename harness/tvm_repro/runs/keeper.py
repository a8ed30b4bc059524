"""The process that owns a fork server, so that the server can outlive the command that started it.

It passes lines between one command at a time and the server. If that command goes away without parking the
server, both end. A parked server waits behind a socket until a command takes it, until it has been idle
for too long, or until the socket or its cache is removed.
"""

import os
import select
import socket
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tvm_repro.errors import ReproError
from tvm_repro.progress import Silent
from tvm_repro.runs.channel import Direct
from tvm_repro.sandbox.choice import open_sandbox
from tvm_repro.sandbox.protocol import Launch
from tvm_repro.store.cache import Cache

PARK = b"park "
_POLL_SECONDS = 0.2
_IDLE_POLL_SECONDS = 1


@dataclass(frozen=True)
class Order:
    """What a keeper is told first."""

    cache: Path
    sandbox: str
    base_image: str
    launch: Launch
    address: Path
    """Where its socket is while it is parked."""


@dataclass(frozen=True)
class Parked:
    """What a command leaves with a keeper."""

    seconds: float
    state: bytes


@dataclass(frozen=True)
class Greeting:
    """What a keeper tells each command first."""

    files: Path | None = None
    state: bytes = b""
    error: str = ""


def encode(message: object) -> bytes:
    return msgspec.json.encode(message, enc_hook=lambda path: os.fsencode(path).hex()) + b"\n"


def decode_path(kind: type, value: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(value)))


def main() -> None:
    # Whoever waits for the end of a descriptor that the command was given must not wait for us.
    os.closerange(3, 256)
    os.chdir("/")
    first = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    os.dup2(sys.stdout.fileno(), sys.stdin.fileno())
    order = msgspec.json.decode(_read_line(first), type=Order, dec_hook=decode_path)
    try:
        cache = Cache(order.cache)
        server = Direct(open_sandbox(order.sandbox, order.base_image, cache, Silent()), cache, order.launch)
    except (ReproError, OSError) as error:
        first.sendall(encode(Greeting(error=str(error))))
        return
    command: socket.socket | None = first
    state = b""
    with closing(server), suppress(OSError, ReproError):
        while command:
            command.sendall(encode(Greeting(server.files, state)))
            if not (parked := _attend(command, server, starting=command is first)):
                return
            state, command = parked.state, _wait(command, server, order.address, parked.seconds)


def _attend(command: socket.socket, server: Direct, starting: bool) -> Parked | None:
    """None if the command or the server has gone."""
    # The first command says when it has read the greeting, so that it does not read the server's with it.
    if starting and not (_read_line(command) and _pass_reply(server, command)):
        return None
    while (line := _read_line(command)) and not line.startswith(PARK):
        server.write(line)
        if not _pass_reply(server, command):
            return None
    return msgspec.json.decode(line.removeprefix(PARK), type=Parked) if line else None


def _pass_reply(server: Direct, command: socket.socket) -> bool:
    # A command that waits for a reply says nothing, unless it ends.
    while not select.select([command], [], [], 0)[0]:
        with suppress(TimeoutError):
            command.sendall(chunk := server.read(_POLL_SECONDS))
            if not chunk or chunk.endswith(b"\n"):
                return bool(chunk)
    return False


def _wait(last: socket.socket, server: Direct, address: Path, seconds: float) -> socket.socket | None:
    """The next command. Any other that tries at that moment finds its connection closed."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        try:
            listener.listen()
            last.close()
            deadline = time.time() + seconds
            while time.time() < deadline and address.exists() and _is_alive(server):
                if select.select([listener], [], [], _IDLE_POLL_SECONDS)[0]:
                    return listener.accept()[0]
            return None
        finally:
            address.unlink(missing_ok=True)


def _is_alive(server: Direct) -> bool:
    try:
        server.read(0)
    except TimeoutError:
        return server.files.exists()
    return False


def _read_line(command: socket.socket) -> bytes:
    """Empty at the end. A command sends one line, and waits for the answer."""
    line = bytearray()
    while not line.endswith(b"\n"):
        if not (chunk := command.recv(1 << 20)):
            return b""
        line += chunk
    return bytes(line)


if __name__ == "__main__":
    main()
