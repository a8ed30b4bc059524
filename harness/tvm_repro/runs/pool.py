"""The fork servers that stand idle: those of this command, and those that earlier ones have parked."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from tvm_repro.errors import MachineError
from tvm_repro.runs.channel import Channel, Direct
from tvm_repro.runs.server import Housing, Placed, Server, State, server_launch, shown_mounts
from tvm_repro.runs.warm import MOST_PARKED, Keepers
from tvm_repro.sandbox.protocol import Launch, Sandbox
from tvm_repro.store.cache import Cache


class Pool:
    """Lends each server to one thread at a time."""

    def __init__(self, sandbox: Sandbox, cache: Cache, jobs: int, keepers: Keepers | None) -> None:
        self._sandbox, self._cache, self._keepers = sandbox, cache, keepers
        self._most = max(jobs, MOST_PARKED)
        self._idle: list[Server] = []
        self._searched: set[Housing] = set()
        self._guard = threading.Lock()

    def take(self, placed: Placed, layers: frozenset[Path]) -> Server:
        """The server that is furthest towards a task. A new one is also shown `layers`, for later tasks."""
        housing = placed.housing
        keepers = None if housing.stranger else self._keepers
        with self._guard:
            if keepers and housing not in self._searched:
                self._searched.add(housing)
                self._idle += self._adopt(keepers, housing)
            if fitting := [server for server in self._idle if server.fits(placed)]:
                server = max(fitting, key=lambda server: server.steps_done(placed))
                self._idle.remove(server)
                return server
        kind = server_launch(self._sandbox, self._cache, housing)
        mounts = shown_mounts(housing, placed.mounts if housing.stranger else layers | placed.mounts)
        launch = replace(kind, mounts=(*kind.mounts, *mounts))
        state = State(_identities(launch))
        channel: Channel = (
            keepers.start(kind, launch) if keepers else Direct(self._sandbox, self._cache, launch)
        )
        return Server(self._sandbox, housing, launch, channel, state)

    def give_back(self, server: Server) -> None:
        """From here on it may be another thread's."""
        if not server.usable:
            server.close()
            return
        with self._guard:
            self._idle.append(server)
            spare = self._idle.pop(0) if len(self._idle) > self._most else None
        if spare:
            spare.close()

    def close(self) -> None:
        with self._guard, ThreadPoolExecutor(self._most) as threads:
            list(threads.map(Server.park, self._idle))
            self._idle.clear()
        if self._keepers:
            self._keepers.end_oldest()

    def _adopt(self, keepers: Keepers, housing: Housing) -> list[Server]:
        kind, servers = server_launch(self._sandbox, self._cache, housing), []
        for channel in keepers.parked(kind):
            with suppress(msgspec.DecodeError, MachineError, OSError):
                state = msgspec.json.decode(channel.state, type=State)
                # A sandbox goes on showing a folder that has been removed or replaced.
                if all(Path(path).stat().st_ino == inode for path, inode in state.mounts.items()):
                    servers.append(Server(self._sandbox, housing, kind, channel, state))
                    continue
            channel.close()
        return servers


def _identities(launch: Launch) -> dict[str, int]:
    return {str(mount.source): mount.source.stat().st_ino for mount in launch.mounts}
