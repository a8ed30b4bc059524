"""Runs a script as `python script.py` would, and each Python that the script starts, under watch."""

from __future__ import annotations

import atexit
import builtins
import ctypes
import gc
import importlib.util
import linecache
import os
import re
import sys
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from . import handlers, suites
from .children import Children
from .equipment import dump_crashes, equip
from .exceptions import Describer
from .patching import around
from .watcher import Emit, Watcher

_INHERITED = ("paths", "shims", "metadata")


def run(script: Path, request: dict[str, Any], emit: Emit) -> int:
    """Gives the exit status."""
    source = importlib.util.decode_source(script.read_bytes())
    text = _with_helpers(source, script)
    children = Children(script.parent.with_name("python"))
    children.prepare({**{name: request.get(name) for name in _INHERITED}, "script": str(script)}, text)
    owner = os.getpid()

    def report(name: str, value: Any) -> None:
        (emit if os.getpid() == owner else children.emit)(name, value)

    def finish() -> None:
        watcher.settle()
        if os.getpid() == owner:
            children.pass_on(emit)

    def exit_now(usual: Callable[[int], NoReturn], status: int) -> NoReturn:
        emit("exit", describer.stack(traceback.walk_stack(sys._getframe()))[::-1])
        finish()
        usual(status)

    watcher = _watch(script, children, report)
    describer = watcher.describer
    equip(request, text, describer, report)
    around(os, "_exit", exit_now)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = str(script)
    status = 0
    emit("started", True)
    try:
        exec(watcher.compile(source, str(script)), vars(main))
    except BaseException as error:
        status = _exit_status(error.code) if isinstance(error, SystemExit) else 1
        if status and os.getpid() != owner:
            watcher.caught(error, "child")
        elif status:
            watcher.passed_on(error)
            emit("raised", describer.chain(error))
        if isinstance(error, SystemExit):
            emit("exit", describer.stack(traceback.walk_tb(error.__traceback__)))
        else:
            below_us = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, below_us)
    # What an interpreter does on its way out, where a destructor may still crash.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    finish()
    vars(main).clear()
    gc.collect()
    ctypes.CDLL(None).fflush(None)
    return status


def join(folder: str) -> None:
    """Start the agent in an interpreter that the script has started. Python's `site` calls this."""
    if hasattr(builtins, handlers.CAUGHT):  # `site` reads a virtual environment's files twice.
        return
    children = Children(Path(folder))
    request = children.enter()
    script = Path(request["script"])
    watcher = _watch(script, children, children.emit)
    atexit.register(watcher.settle)
    given = False

    # Python announces what it is about to run, which lets the agent run that in its place.
    def run_main(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal given
        if given or not event.startswith("cpython.run_"):
            return
        given = True
        main = sys.modules["__main__"]
        if event in ("cpython.run_command", "cpython.run_stdin"):
            source, name = arguments[0] if arguments else sys.stdin.read(), f"{script.parent}/<command>"
            linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
        else:
            # Of modules, only the script's own are its work.
            file = (
                script.parent / f"{arguments[0]}.py" if event == "cpython.run_module" else Path(arguments[0])
            )
            if not file.is_file():
                return
            source, name = importlib.util.decode_source(file.read_bytes()), str(file)
            main.__file__ = name
            watcher.describer.adopt(name)
        spawned = source.startswith("from multiprocessing.")
        text = script.read_text("utf-8", "replace") if spawned else source
        equip(request, _with_helpers(text, script), watcher.describer, children.emit)
        dump_crashes(children.dump_file())
        if not spawned:
            children.run(lambda: exec(watcher.compile(source, name), vars(main)), watcher)
            sys.exit()

    sys.addaudithook(run_main)


def _watch(script: Path, children: Children, emit: Emit) -> Watcher:
    watcher = Watcher(script, emit, Describer(script.parent))
    watcher.install()
    suites.watch(watcher, emit)
    children.install(watcher)
    return watcher


def _with_helpers(source: str, script: Path) -> str:
    helpers = [
        path.read_text("utf-8", "replace") for path in script.parent.glob("*.py") if _is_helper(path, source)
    ]
    return "\n".join([source, *helpers])


def _is_helper(path: Path, source: str) -> bool:
    return path.name.startswith("_") or bool(re.search(rf"\b(import|from) {re.escape(path.stem)}\b", source))


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    print(code, file=sys.stderr)
    return 1
