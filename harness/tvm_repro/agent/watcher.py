"""Follows each exception from TVM to where it ends, and notes which statements of the script run.

Each place that an exception reaches reports it under the same name, and the last report counts. So one
that a `with` lets through is judged by the handler that stops it. Nothing here slows TVM's own code.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import handlers
from .exceptions import Describer
from .outline import LARGEST_SOURCE, Outline, Place
from .patching import after_import, around

Emit = Callable[[str, Any], None]
_TAG = "__tvm_repro__"
_MOST_OF_AN_INTENT = 200
_MOST_HELD = 200
_CATCHES = re.compile(r"\b(except|finally|suppress|__exit__)\b")
# The modules through which a script's other files are compiled.
_COMPILERS = ("importlib._bootstrap_external", "runpy", "_pytest.assertion.rewrite")


class Watcher:
    """Reports the exceptions and the progress of one process."""

    def __init__(self, script: Path, emit: Emit, describer: Describer) -> None:
        self._script, self._emit, self.describer = script, emit, describer
        self._seen: set[tuple[object, ...]] = set()
        self._counts: Counter[str] = Counter()
        self._held: deque[BaseException] = deque(maxlen=_MOST_HELD)

    def install(self) -> None:
        setattr(builtins, handlers.CAUGHT, self._handling)
        setattr(builtins, handlers.RAN, _Ran(self._emit))
        for name in _COMPILERS:
            after_import(name, lambda module: setattr(module, "compile", self._compile))
        after_import("tvm_ffi.error", self._watch_tvm)
        after_import(
            "concurrent.futures.thread", lambda m: around(m.ThreadPoolExecutor, "submit", self._submit)
        )
        after_import("concurrent.futures.process", self._watch_process_pools)
        after_import("multiprocessing.pool", self._watch_pools)
        around(threading, "excepthook", self._thread_failed)
        around(sys, "unraisablehook", self._unraisable)

    def compile(self, source: str | ast.Module, filename: str) -> CodeType:
        """Compile a file of the script so that it is watched."""
        large = isinstance(source, str) and len(source) > LARGEST_SOURCE
        if large and not _CATCHES.search(str(source)):
            return compile(source, filename, "exec", dont_inherit=True)
        tree = source if isinstance(source, ast.Module) else ast.parse(source, filename)
        outline = Outline(tree, [path.stem for path in self._script.parent.iterdir()])
        marks = not large and Path(filename).resolve() == self._script.resolve()
        handlers.instrument(tree, outline, marks)
        try:
            code = compile(tree, filename, "exec", dont_inherit=True)
        except (SyntaxError, RecursionError):
            if not isinstance(source, str):
                raise
            # Our blocks count towards Python's limit on nesting.
            return compile(source, filename, "exec", dont_inherit=True)
        if marks:
            self._emit("marked", [each.place for each in outline.marked])
        return code

    def caught(self, error: BaseException, intent: str, line: int = 0) -> None:
        """Report that the exception has got this far."""
        inner = error.__cause__ or error.__context__
        if inner and vars(inner).get(_TAG, [None])[-1] == handlers.LEAVING:
            self.passed_on(inner)
        name, hops, _ = vars(error).get(_TAG) or (os.urandom(8).hex(), 0, "")
        try:
            kind = (line, intent, type(error), str(error)[:200])
        except Exception:
            kind = (line, intent, type(error), "")
        if line and (kind in self._seen or self._counts[intent] >= _MOST_OF_AN_INTENT):
            self.passed_on(error)
            return
        self._seen.add(kind)
        self._counts[intent] += 1
        chain = self.describer.chain(error)
        line = line or next((f["line"] for f in reversed(chain[0]["frames"]) if f["owner"] == "script"), 0)
        vars(error)[_TAG] = name, hops + 1, intent
        said = "broad" if intent == handlers.LEAVING else intent
        self._emit("caught", [name, hops + 1, {"line": line, "intent": said, "chain": chain}])

    def passed_on(self, error: BaseException) -> None:
        """Take back what was reported of an exception, which another report covers."""
        name, hops, intent = vars(error).get(_TAG) or (os.urandom(8).hex(), 0, "")
        vars(error)[_TAG] = name, hops + 1, ""
        if intent:
            self._emit("caught", [name, hops + 1, None])

    def settle(self) -> None:
        """Report the held exceptions that nothing has reported, unless TVM itself has handled them."""
        while self._held:
            error = self._held.popleft()
            step = error.__traceback__
            catcher = step.tb_frame.f_code.co_filename if step else "<none>"
            ours = Path(catcher).parent == Path(__file__).parent
            if (
                _TAG not in vars(error)
                and not ours
                and self.describer.owner(catcher) in ("script", "library")
            ):
                self.caught(error, "broad")

    def _handling(self, line: int, intent: str) -> None:
        error = sys.exc_info()[1]
        for each in error.exceptions if isinstance(error, ExceptionGroup) else [error]:
            if isinstance(each, Exception) and not isinstance(each, StopIteration | StopAsyncIteration):
                with suppress(RecursionError):
                    self.caught(each, intent, line)

    def _compile(self, source: Any, filename: Any, mode: str, *arguments: Any, **named: Any) -> Any:
        if mode == "exec" and self.describer.is_script(str(filename)):
            return self.compile(decode_source(source) if isinstance(source, bytes) else source, str(filename))
        return compile(source, filename, mode, *arguments, **{"dont_inherit": True, **named})

    def _watch_tvm(self, errors: ModuleType) -> None:
        """tvm-ffi has Python add the C++ frames to each error that comes out of C++."""

        def raising(usual: Callable[..., BaseException], *arguments: Any) -> BaseException:
            self._held.append(error := usual(*arguments))
            return error

        with suppress(AttributeError):
            around(errors.core, "_WITH_APPEND_BACKTRACE", raising)

    def _submit(self, usual: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        def done(future: Any) -> None:
            if not future.cancelled() and (error := future.exception()):
                self._held.append(error)

        future = usual(*arguments, **named)
        if self.describer.is_calling():
            future.add_done_callback(done)
        return future

    def _watch_process_pools(self, pools: ModuleType) -> None:
        around(pools.ProcessPoolExecutor, "submit", self._submit)
        around(pools._ExceptionWithTraceback, "__init__", _sendable)

    def _watch_pools(self, pools: ModuleType) -> None:
        def finished(usual: Callable[..., None], job: Any, index: int, result: tuple[bool, Any]) -> None:
            if not result[0]:
                self._held.append(result[1])
            usual(job, index, result)

        for kind in (pools.ApplyResult, pools.MapResult, pools.IMapIterator, pools.IMapUnorderedIterator):
            around(kind, "_set", finished)
        around(pools.ExceptionWithTraceback, "__init__", _sendable)

    def _thread_failed(self, usual: Callable[[Any], None], ending: Any) -> None:
        if isinstance(ending.exc_value, Exception):
            self.caught(ending.exc_value, "broad")
        usual(ending)

    def _unraisable(self, usual: Callable[[Any], None], ending: Any) -> None:
        if isinstance(ending.exc_value, Exception):
            self._held.append(ending.exc_value)
        usual(ending)


def _sendable(usual: Callable[..., None], parcel: object, error: BaseException, trace: object) -> None:
    """An error from C++ holds a handle that cannot be pickled, and a pool would pass on only that fact."""
    vars(error).pop("__tvm_ffi_error__", None)
    usual(parcel, error, trace)


class _Ran(dict[Place, None]):
    """Reports a place when it is first looked up. After that a mark costs one look-up."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit

    def __missing__(self, place: Place) -> None:
        self[place] = None
        self._emit("ran", place)
