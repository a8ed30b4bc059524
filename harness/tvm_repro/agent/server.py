"""The fork server. It reads one JSON request per line, and answers each with one.

`push` forks a server that adds a folder to the import path, imports a module or collects a pytest file,
and serves in its parent's place until `pop`. Cases that start alike so pay for that once. `run` forks a
case from the server on top. Only one process reads requests at any time.
"""

from __future__ import annotations

import gc
import json
import os
import select
import signal
import sys
import tempfile
import traceback
from typing import Any, NoReturn

from . import processes, stages, supervisor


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
    home = tempfile.gettempdir()
    server = os.fork()
    if server == 0:
        _Server(requests, replies, [home, *sys.argv[1:]]).serve()
    os.close(replies)
    lifeline = select.poll()
    lifeline.register(requests, select.POLLHUP)
    while not lifeline.poll(100) and os.waitpid(server, os.WNOHANG)[0] == 0:
        pass
    processes.kill_descendants(server)
    supervisor.empty(home)
    os._exit(0)


class _Server:
    def __init__(self, requests: int, replies: int, scratch: list[str]) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        self._scratch = scratch

    def serve(self, session: object = None) -> NoReturn:
        """`session` is the pytest session whose tests the cases are."""
        try:
            processes.take_charge()
            # Keeps the collector of each case away from the pages that it shares with us.
            gc.freeze()
            self._reply({"ready": True})
            for line in self._requests:
                request = json.loads(line)
                if request["op"] == "pop":
                    break
                if request["op"] == "push":
                    self._push(request)
                else:
                    private = [self._requests.fileno(), self._replies.fileno()]
                    self._reply(supervisor.supervise({**request, "session": session}, self._scratch, private))
        except BaseException:
            self._reply({"error": traceback.format_exc()})
        finally:
            os._exit(0)

    def _push(self, stage: dict[str, Any]) -> None:
        child = os.fork()
        if child == 0:
            self._enter(stage)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL:
            os._exit(1)
        if stage.get("test"):
            processes.kill_descendants(child)
            supervisor.empty(self._scratch[0])
        self._reply({"ready": False})

    def _enter(self, stage: dict[str, Any]) -> NoReturn:
        """If the stage fails, each case will meet that failure itself."""
        try:
            processes.take_charge()
            if stage.get("test"):
                from . import pytest_parent

                pytest_parent.collect(stage, self._scratch[0], self.serve)
            else:
                stages.load(stage)
                self.serve()
        finally:
            os._exit(1)

    def _reply(self, reply: dict[str, Any]) -> None:
        self._replies.write(json.dumps(reply).encode() + b"\n")
        self._replies.flush()
