"""Moves a new process into its case, runs the script or test, and reports what happens.

The report is JSON lines of `[name, value]`, written as things happen so that a crash loses none.
"""

from __future__ import annotations

import faulthandler
import json
import os
import posix
import shutil
import signal
import site
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from .equipment import dump_crashes, equip
from .script import run as run_script
from .watcher import Emit

DUMP_STACK = signal.SIGUSR2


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
    dump_crashes(request["stack"])
    faulthandler.register(DUMP_STACK, request["stack"], all_threads=True)
    return script


def _run(script: Path, request: dict[str, Any], emit: Emit) -> int:
    if not request.get("test"):
        return run_script(script, request, emit)
    from . import pytest_case

    return pytest_case.run(request, emit, lambda source, describer: equip(request, source, describer, emit))
