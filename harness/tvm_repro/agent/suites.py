"""Sees the failures and skips that pytest and unittest keep to themselves, in a script that calls them.

A test runner's exit status is the same for a typo as for a bug, so the verdict needs the exceptions.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .patching import after_import, around
from .watcher import Emit, Watcher

_MOST = 50


class _Suite:
    """Counts the tests that run. Also a pytest plugin."""

    def __init__(self, watcher: Watcher, emit: Emit) -> None:
        self._watcher, self._emit = watcher, emit
        self._failures = 0
        self._ran: list[str] = []
        self._skipped: list[str] = []
        self._raised: BaseException | None = None

    def failed(self, error: BaseException, intent: str) -> None:
        self._failures += 1
        if self._failures <= _MOST:
            self._watcher.caught(error, intent)

    def ended(self, test: str, skipped: bool) -> None:
        (self._skipped if skipped else self._ran).append(test.partition("[")[0])

    def report(self) -> None:
        self._emit("tests", len(self._ran))
        for test in sorted(set(self._skipped) - set(self._ran))[:_MOST]:
            self._emit("skipped", test)

    def pytest_runtest_makereport(self, call: Any) -> None:
        self._raised = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: Any) -> None:
        raised = self._raised
        expected = report.skipped and hasattr(report, "wasxfail") and type(raised).__name__ != "XFailed"
        if raised and expected:
            self.failed(raised, "xfail")
        elif raised and report.skipped:
            self._watcher.passed_on(raised)
        if report.when == "call" or report.skipped:
            self.ended(report.nodeid.rpartition("::")[2], report.skipped and not expected)

    def pytest_exception_interact(self, call: Any) -> None:
        self.failed(call.excinfo.value, "test")

    def pytest_sessionfinish(self) -> None:
        self.report()


def watch(watcher: Watcher, emit: Emit) -> None:
    suite = _Suite(watcher, emit)

    def configured(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        suite.report()  # In case it stops at its arguments.
        config = usual(*arguments, **named)
        config.pluginmanager.register(suite)
        return config

    after_import("_pytest.config", lambda module: around(module, "get_config", configured))
    after_import("unittest.result", lambda module: _watch_unittest(module, suite))


def _watch_unittest(results: ModuleType, suite: _Suite) -> None:
    def before(name: str, action: Callable[..., None]) -> None:
        def method(usual: Callable[..., Any], *arguments: Any) -> Any:
            action(*arguments)
            return usual(*arguments)

        around(results.TestResult, name, method)

    def failed(*arguments: Any) -> None:
        if raised := arguments[-1]:  # None for a subtest that passed.
            suite.failed(raised[1], "test")

    def stopped(result: Any, test: Any) -> None:
        suite.ended(test.id().rpartition(".")[2], any(test is each for each, _ in result.skipped))

    for name in ("addError", "addFailure", "addSubTest"):
        before(name, failed)
    before("addExpectedFailure", lambda result, test, raised: suite.failed(raised[1], "xfail"))
    before("stopTest", stopped)
    before("stopTestRun", lambda result: suite.report())
