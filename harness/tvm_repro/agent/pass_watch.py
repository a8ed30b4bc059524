"""A tool that notes which passes run, and which were running at a failure. It can also skip one."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from .pass_hooks import Listener, listen

Note = Callable[[str, Any], None]
_MOST_FAILURES = 20


class Watch(Listener):
    """Keeps the list of running passes, and notes each change of it."""

    def __init__(self, options: dict[str, Any], note: Note) -> None:
        self.note = note
        self.running: list[dict[str, Any]] = []
        self._skip = options.get("skip")
        self._names: list[str] = []
        self._failures: list[dict[str, Any]] = []
        self._count = 0
        self._unwinding = False
        self._started = time.monotonic()

    def allows(self, name: str) -> bool:
        return name != self._skip

    def before(self, module: Any, info: Any) -> None:
        name = str(info.name)
        if name not in self._names:
            self._names.append(name)
            self.note("names", self._names)
        since = round(time.monotonic() - self._started, 3)
        self.running.append({"name": name, "number": self._count, "since": since})
        self._count += 1
        self._moved()

    def after(self, module: Any, name: str) -> None:
        self.unwind_to(name)
        self.running.pop()
        self._moved()

    def unwind_to(self, name: str) -> None:
        """Forget the passes inside this one, whose errors C++ has caught."""
        while self.running[-1]["name"] != name:
            self.running.pop()

    def call(self, run: Any, *arguments: Any) -> Any:
        depth = len(self.running)
        self._unwinding = False
        try:
            return run(*arguments)
        except BaseException as error:
            line = str(error).partition("\n")[0][:200]
            if not (self._unwinding and self._failures[-1]["line"] == line):
                failure = {"line": line, "running": list(self.running)}
                self._failures = [*self._failures[-_MOST_FAILURES:], failure]
                self.note("failures", self._failures)
            del self.running[depth:]
            self._moved()
            self._unwinding = True
            raise

    def _moved(self) -> None:
        self._unwinding = False
        self.note("running", self.running)


def install(options: dict[str, Any], note: Note) -> None:
    listen(Watch(options, note))
