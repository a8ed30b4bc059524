"""Runs one test of a pytest file: from a parent that has collected the file, or by collecting it here.

Only a test loads this module, and every environment has pytest.
"""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from .exceptions import Describer

Emit = Callable[[str, Any], None]
_OPTIONS = (
    *("-qq", "--no-header", "--no-summary", "--capture=no", "--tb=native", "-o", "addopts="),
    # Whether a test fails here is the question, whatever its marks expect.
    "--runxfail",
    *(f"-pno:{name}" for name in ("cacheprovider", "faulthandler", "unraisableexception", "tvm-repro")),
)
# pytest's own exceptions around the one that matters.
_WRAPPERS = ("CollectError", "ConftestImportFailure")


class Session:
    """One run of pytest, and the plugin that watches it."""

    def __init__(self, root: Path, path: str) -> None:
        self.items: list[Any] | None = None
        """None until the file is collected."""
        self.error: BaseException | None = None
        self.skipped: str | None = None
        self.passed = 0
        self.after_fork: Callable[[], None] = lambda: None
        self._root, self._path = root, path
        self._then: Callable[[], None] = lambda: None

    def collect(self, then: Callable[[], None]) -> None:
        """Collect the file, and if that works call `then` from inside pytest."""
        self._then = then
        root = self._root
        settings = next(filter(Path.exists, [root / "pytest.ini", root / "pyproject.toml"]), os.devnull)
        places = [f"--rootdir={root}", f"--confcutdir={root}", "-c", str(settings), str(root / self._path)]
        try:
            pytest.main([*_OPTIONS, *(f"-pno:{name}" for name in _lost_plugins(root)), *places], [self])
        except Exception as error:
            self._failed(error)

    def run(self, items: list[Any]) -> None:
        """Up to the first that fails."""
        for item, following in zip(items, [*items[1:], None], strict=False):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if self.error:
                return

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            self._failed(outcome.excinfo[1])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        if not (self.error or self.skipped):
            self.items = session.items
            self._then()
        return True

    def pytest_exception_interact(self, call: Any) -> None:
        self._failed(call.excinfo.value)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._failed(excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped = _reason(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped = _reason(report)
        elif report.passed and report.when == "call":
            self.passed += 1

    def _failed(self, error: BaseException) -> None:
        while type(error).__name__ in _WRAPPERS and error.__cause__:
            error = error.__cause__
        if isinstance(error, pytest.skip.Exception):
            self.skipped = str(error)
        elif not self.error:
            step = error.__traceback__
            while step and not step.tb_frame.f_code.co_filename.startswith(f"{self._root}/"):
                step = step.tb_next
            self.error = error.with_traceback(step or error.__traceback__)


def run(request: dict[str, Any], emit: Emit, equip: Callable[[str, Describer], None]) -> int:
    """`equip` installs shims and tools for a text. Gives the exit status."""
    root, node = Path(request["files"]), request["test"]["node"]
    describer = Describer(root)
    session: Session = request.get("session") or Session(root, request["script"])

    def test() -> None:
        emit("note", ["collecting", False])
        nodes = {item.nodeid.partition("::")[2]: item for item in session.items or ()}
        if node:
            inside = (f"{node}[", f"{node}::")
            session.run([item for name, item in nodes.items() if name == node or name.startswith(inside)])
        else:
            emit("note", ["collected", list(nodes)])

    if session.items is None:
        equip("\n".join(path.read_text("utf-8", "replace") for path in root.rglob("*.py")), describer)
        emit("started", True)
        emit("note", ["collecting", True])
        session.collect(test)
    else:
        session.after_fork()
        emit("started", True)
        test()
    if error := session.error:
        emit("raised", describer.chain(error))
        print(file=sys.stderr)
        traceback.print_exception(type(error), error, error.__traceback__)
        return 1
    emit("tests", session.passed)
    if not session.passed:
        why = "pytest finds no such test here" if session.items is not None else "it does not collect"
        emit("note", ["not run", f"it is skipped: {session.skipped}" if session.skipped else why])
    return 0


def _reason(report: Any) -> str:
    text = report.longrepr[-1] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return str(text).removeprefix("Skipped: ")


def _lost_plugins(root: Path) -> list[str]:
    """TVM's own pytest plugins that a conftest.py asks for, and that this TVM no longer has."""
    lost = []
    for conftest in root.rglob("conftest.py"):
        for line in re.findall(r"^pytest_plugins\b.*", conftest.read_text("utf-8", "replace"), re.MULTILINE):
            for name in re.findall(r"\btvm\.[\w.]+", line):
                with suppress(ImportError):  # The conftest.py meets that itself.
                    if not importlib.util.find_spec(name):
                        lost.append(name)
    return lost
