"""Progress on stderr: live on a terminal, and as plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from shutil import get_terminal_size

import click

from tvm_repro.progress import Update
from tvm_repro.reports.text import one_line, printable

_QUIET_SECONDS = 0.5
_LINE_SECONDS = 20


class Display:
    """The `Progress` that commands use. Several threads may report to it."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._guard = threading.Lock()
        self._steps: dict[object, str] = {}

    def say(self, line: str) -> None:
        with self._guard:
            self._draw("")
            click.echo(printable(line), err=True)
            self._draw()

    @contextmanager
    def step(self, title: str) -> Iterator[Update]:
        title, token, spoken = one_line(title), object(), time.monotonic()
        # The pace counts from the first report, since installs and builds may come before it.
        first: tuple[float, int] | None = None

        def update(done: int, total: int) -> None:
            nonlocal spoken, first
            now = time.monotonic()
            started, before = first = first or (now, done)
            left = timedelta(seconds=round((now - started) * (total - done) / max(done - before, 1)))
            status = f"{title}: {done}/{total}"
            if before < done < total:
                status += f", about {left} left"
            if self._live:
                self._show(token, status)
            elif now - spoken > _LINE_SECONDS:
                spoken = now
                self.say(status)

        # A step that ends at once is not worth a line.
        announce = threading.Timer(_QUIET_SECONDS, self.say, [f"{title}..."])
        announce.daemon = True
        if self._live:
            self._show(token, f"{title}...")
        else:
            announce.start()
        try:
            yield update
        finally:
            announce.cancel()
            self._show(token, None)

    def _show(self, token: object, status: str | None) -> None:
        with self._guard:
            if status:
                self._steps[token] = status
            else:
                self._steps.pop(token, None)
            self._draw()

    def _draw(self, status: str | None = None) -> None:
        if self._live:
            status = " | ".join(reversed(self._steps.values())) if status is None else status
            sys.stderr.write(f"\r\x1b[K{status[: get_terminal_size().columns - 1]}")
            sys.stderr.flush()
