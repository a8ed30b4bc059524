"""The fork server. It reads one JSON request per line, and answers each with one.

It is a tree of parents. `push` forks a parent that adds folders to the import path, imports modules or
collects a pytest file, and that stays until `drop`. Cases that start alike so pay for that once. `run`
forks a case. A request's `route` names the parents from the root down to the one that it is for.
"""

from __future__ import annotations

import gc
import json
import os
import select
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from . import processes, stages, supervisor

_RUNNER = "runner"


def main() -> None:
    """`argv` names the folders, beside the temporary one, to empty after each case."""
    requests, replies = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if os.getpgrp() != os.getpid():
        # Leaves the harness's process group, to outlive it by long enough to clean up.
        os.setsid()
    processes.take_charge()
    # Not `tempfile.gettempdir`: if this folder is gone, that gives /tmp, which would then be emptied.
    home = os.environ["TMPDIR"]
    server = os.fork()
    if server == 0:
        _Parent(requests, replies, [home, *sys.argv[1:]]).serve()
    os.close(replies)
    lifeline = select.poll()
    lifeline.register(requests, select.POLLHUP)
    while not lifeline.poll(100) and os.waitpid(server, os.WNOHANG)[0] == 0:
        pass
    processes.kill_descendants(server)
    supervisor.empty(home)
    os._exit(0)


class _Child:
    """The pipes to a parent one step down."""

    def __init__(self, pid: int, requests: int, replies: int) -> None:
        self.pid = pid
        self.requests, self.replies = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def close(self) -> None:
        self.requests.close()
        self.replies.close()


class _Parent:
    """One process of the tree."""

    def __init__(self, requests: int, replies: int, scratch: list[str]) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        self._scratch = scratch
        self._children: dict[str, _Child] = {}
        self._inherited = processes.memory([os.getpid()], 0)

    def serve(self, session: object = None) -> NoReturn:
        """`session` is the pytest session whose tests the cases are."""
        try:
            processes.take_charge()
            # Keeps the collector of each case away from the pages that it shares with us.
            gc.freeze()
            grown = processes.memory([os.getpid()], 0) - self._inherited
            self._send(_line({"ready": True, "size": max(grown, 0)}))
            for line in self._requests:
                self._send(self._answer(json.loads(line), session))
            for name in list(self._children):
                self._drop(name)
        except BaseException:
            self._send(_line({"error": traceback.format_exc()}))
        finally:
            os._exit(0)

    def _answer(self, request: dict[str, Any], session: object) -> bytes:
        if request["route"]:
            return self._forward(request["route"].pop(0), request)
        if request["op"] == "push":
            idle = not (request["paths"] or request.get("test"))
            if idle and all(module in sys.modules for module in request["modules"]):
                return _line({"ready": True, "same": True})
            return self._push(request["name"], request)
        if request["op"] == "drop":
            self._drop(request["name"])
            return _line({})
        if request["op"] == "files":
            return _line({"files": _loaded_files()})
        if self._children:
            # A case ends with all that is below its supervisor, so that must have no other children.
            if _RUNNER not in self._children:
                self._push(_RUNNER, {"paths": [], "modules": []})
            return self._forward(_RUNNER, request)
        private = [self._requests.fileno(), self._replies.fileno()]
        return _line(supervisor.supervise({**request, "session": session}, self._scratch, private))

    def _forward(self, name: str, request: dict[str, Any]) -> bytes:
        child = self._children[name]
        with suppress(BrokenPipeError):
            child.requests.write(_line(request))
            child.requests.flush()
            if (reply := child.replies.readline()).endswith(b"\n"):
                return reply
        # It was killed, perhaps by its case, which may still run. Nothing here can be relied on.
        os._exit(1)

    def _push(self, name: str, stage: dict[str, Any]) -> bytes:
        (requests, asking), (hearing, replies) = os.pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                for descriptor in (asking, hearing):
                    os.close(descriptor)
                self._requests.close()
                self._replies.close()
                for sibling in self._children.values():
                    sibling.close()
                _Parent(requests, replies, self._scratch)._enter(stage)
            finally:
                os._exit(1)
        for descriptor in (requests, replies):
            os.close(descriptor)
        self._children[name] = _Child(pid, asking, hearing)
        if reply := self._children[name].replies.readline():
            return reply
        # Each case will meet this failure itself.
        self._drop(name)
        supervisor.empty(self._scratch[0])
        return _line({"ready": False})

    def _enter(self, stage: dict[str, Any]) -> None:
        processes.take_charge()
        try:
            stages.load(stage)
            if not stage.get("test"):
                self.serve()
            from . import pytest_parent

            pytest_parent.collect(stage, self._scratch[0], self.serve)
        finally:
            processes.kill_descendants()

    def _drop(self, name: str) -> None:
        child = self._children.pop(name)
        child.close()
        os.waitpid(child.pid, 0)

    def _send(self, line: bytes) -> None:
        self._replies.write(line)
        self._replies.flush()


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _loaded_files() -> list[str]:
    """The files that this process is made of, and the folders where a new file could take one's place."""
    # Not `getattr`, which wakes a module that loads lazily.
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    files = {sys.executable, *(object.__getattribute__(each, "__dict__").get("__file__") for each in modules)}
    with suppress(OSError):
        rows = Path("/proc/self/maps").read_text().splitlines()
        files.update(row.split(maxsplit=5)[-1] for row in rows if ".so" in row)
    paths = {Path(file) for file in files if isinstance(file, str) and file.startswith("/")}
    paths.update(Path(folder) for folder in sys.path if folder.startswith("/"))
    paths.update(file for folder in sys.path for file in Path(folder).glob("*.pth"))
    folders = {path.parent for path in paths if path.suffix == ".py" or path.name.startswith("libtvm")}
    return sorted(map(str, paths | folders))
