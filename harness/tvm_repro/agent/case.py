"""Runs a script as `python script.py` would, and reports what it raised.

The report is JSON lines of `[name, value]`, written as things happen so that a crash loses none.
"""

from __future__ import annotations

import atexit
import builtins
import ctypes
import faulthandler
import gc
import importlib
import importlib.util
import json
import linecache
import os
import posix
import shutil
import signal
import site
import sys
import tempfile
import threading
import traceback
import types
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import handlers, suites
from .children import Children
from .exceptions import Describer
from .patching import around, around_import
from .watcher import Emit, Watcher

DUMP_STACK = signal.SIGUSR2
_INHERITED = ("paths", "shims", "metadata")


def add_paths(paths: list[str]) -> None:
    """Put folders first on the import path, for subprocesses too."""
    for path in paths:
        if path not in sys.path:
            sys.path.insert(0, path)
            site.addsitedir(path)
            inherited = filter(None, [os.environ.get("PYTHONPATH")])
            os.environ["PYTHONPATH"] = os.pathsep.join([path, *inherited])


def start(request: dict[str, Any]) -> NoReturn:
    if request["cold"]:
        # A new interpreter, for a hash seed and an address layout of its own.
        saved = Path(request["home"]).with_name("request.json")
        saved.write_text(json.dumps({**request, "cold": False}), "utf-8")
        for name in ("report", "stack"):
            os.set_inheritable(request[name], True)
        launcher = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
        os.execv(sys.executable, [*launcher, "--case", str(saved)])
    owner = os.getpid()

    def emit(name: str, value: Any) -> None:
        if os.getpid() == owner:
            line = json.dumps([name, value], ensure_ascii=False).encode("utf-8", "replace") + b"\n"
            while line:
                line = line[os.write(request["report"], line) :]

    try:
        script = _move_in(request)
        status = _run(script, request, emit)
    except BaseException:
        emit("agent_error", traceback.format_exc())
        status = 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    posix._exit(status)


def _move_in(request: dict[str, Any]) -> Path:
    """Make this process look like a new one, in a folder of its own that shows the repro's files."""
    home = Path(request["home"])
    os.chdir(home)
    os.environ.update(HOME=str(home), TMPDIR=str(home))
    tempfile.tempdir = None
    script: Path = home / request["script"]
    for source in Path(request["files"]).iterdir():
        if source.name == script.name:
            shutil.copyfile(source, script)
        else:
            (home / source.name).symlink_to(source)
    add_paths(request["paths"])
    # Last, so that a file's name hides a module in neither a fork nor a new interpreter.
    sys.path.append(str(home))
    sys.argv = [str(script), *request["arguments"]]
    site.setquit()
    # A fork inherits these seeds. Python's own `random` reseeds itself.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    _dump_crashes(request["stack"])
    faulthandler.register(DUMP_STACK, request["stack"], all_threads=True)
    return script


def _dump_crashes(file: int) -> None:
    def load(run: Callable[[], None]) -> None:
        # tvm-ffi installs a handler that calls no earlier one, so Python's must come after it.
        faulthandler.disable()
        try:
            run()
        finally:
            faulthandler.enable(file, all_threads=False)

    faulthandler.enable(file, all_threads=False)
    around_import("tvm_ffi", load)


def _equip(request: dict[str, Any], source: str, describer: Describer, emit: Emit) -> None:
    """Install the shims that `source` mentions, and the job's tool."""
    if request["shims"]:
        from . import shims

        shims.install(request["shims"], source, describer.is_script, lambda shim: emit("shim", shim))
    if request.get("tool"):
        tool = importlib.import_module(f"{__package__}.{request['tool']['name']}")
        tool.install(request["tool"]["options"], lambda name, value: emit("note", [name, value]))


def _run(script: Path, request: dict[str, Any], emit: Emit) -> int:
    if request.get("test"):
        runner = importlib.import_module(f"{__package__}.pytest_case")
        return int(
            runner.run(request, emit, lambda source, describer: _equip(request, source, describer, emit))
        )
    children = Children(script.parent.with_name("python"))
    children.prepare({**{name: request.get(name) for name in _INHERITED}, "script": str(script)})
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
    source = importlib.util.decode_source(script.read_bytes())
    code = watcher.compile(source, str(script))
    _equip(request, _with_helpers(source, script), describer, report)
    around(os, "_exit", exit_now)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = str(script)
    status = 0
    emit("started", True)
    try:
        exec(code, vars(main))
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
        if given or event not in ("cpython.run_command", "cpython.run_file"):
            return
        given = True
        main = sys.modules["__main__"]
        if event == "cpython.run_command":
            source, name = arguments[0], f"{script.parent}/<command>"
            linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
        elif Path(name := arguments[0]).is_file():
            source, main.__file__ = importlib.util.decode_source(Path(name).read_bytes()), name
            watcher.describer.adopt(name)
        else:
            return
        spawned = source.startswith("from multiprocessing.")
        text = script.read_text("utf-8", "replace") if spawned else source
        _equip(request, _with_helpers(text, script), watcher.describer, children.emit)
        _dump_crashes(children.dump_file())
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
    helpers = [path.read_text("utf-8", "replace") for path in script.parent.glob("_*.py")]
    return "\n".join([source, *helpers])


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    print(code, file=sys.stderr)
    return 1
