"""Gives the processes that a script starts the same TVM, and hears how they fail.

`sys.executable` becomes the Python of a small virtual environment, whose `.pth` file names the script's
import path and starts the agent. No variable or option that the script gives its child can undo that.
Children write their reports to files, which the first process passes on.
"""

from __future__ import annotations

import json
import os
import re
import site
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from .patching import after_import, around
from .watcher import Emit, Watcher

_LARGEST_REPORT = 4 << 20
_LARGEST_DUMP = 32 << 10
_MOST_CRASHES = 5
_STARTS_PROCESSES = re.compile(r"(?i)process|executable|popen|spawn|fork|joblib|\b(system|exec[lv])")
_VARIABLES = ("HOME", "TMPDIR", "TVM_", "OMP_", "OPENBLAS_", "PYTHONDONTWRITEBYTECODE")


class Children:
    """The folder through which a case's processes share an interpreter and report."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._python = folder / "bin" / "python"
        self._request: dict[str, Any] = {}

    def prepare(self, request: dict[str, Any], source: str) -> None:
        """`request` is what each new interpreter needs of the case's. Most scripts start none."""
        self._request = request
        if _STARTS_PROCESSES.search(source):
            self._make()

    def _make(self) -> None:
        request, self._request = self._request, {}
        real = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
        version = f"python{sys.version_info[0]}.{sys.version_info[1]}"
        packages = self._folder / "lib" / version / "site-packages"
        packages.mkdir(parents=True)
        self._python.parent.mkdir()
        for name in ("python", "python3", version):
            self._python.with_name(name).symlink_to(real)
        (self._folder / "pyvenv.cfg").write_text(f"home = {real.parent}\n", "utf-8")
        settings = {
            "request": request,
            "path": sys.path,
            "sites": [*request["paths"], *([] if sys.flags.no_site else site.getsitepackages())],
            "variables": {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)},
        }
        (self._folder / "settings.json").write_text(json.dumps(settings), "utf-8")
        agent = str(Path(__file__).parents[1])
        (packages / "agent.pth").write_text(
            f"import sys; sys.path.append({agent!a}); "
            f"from {__package__}.script import join; join(sys.prefix)\n",
            "ascii",
        )
        sys.executable = str(self._python)
        os.environ["PATH"] = self._search_path(os.environ)
        if spawning := sys.modules.get("multiprocessing.spawn"):
            spawning.set_executable(sys.executable)

    def enter(self) -> dict[str, Any]:
        """Give a new interpreter the script's import path and TVM's variables. Returns the request."""
        settings = json.loads((self._folder / "settings.json").read_bytes())
        sys.path[:] = [*settings["path"], *(path for path in sys.path if path not in settings["path"])]
        for path in settings["sites"]:
            site.addsitedir(path)
        for name, value in settings["variables"].items():
            os.environ.setdefault(name, value)
        sys.dont_write_bytecode = True
        return dict(settings["request"])

    def install(self, watcher: Watcher) -> None:
        after_import("subprocess", self._watch_subprocess)
        after_import("multiprocessing.process", lambda module: self._watch_processes(module, watcher))

    def emit(self, name: str, value: Any) -> None:
        with suppress(OSError), (self._folder / "report").open("ab", buffering=0) as report:
            if report.tell() < _LARGEST_REPORT:
                report.write(json.dumps([name, value]).encode() + b"\n")

    def dump_file(self) -> int:
        """Where a new interpreter's stack goes if it crashes. A fork uses its parent's."""
        return os.open(self._folder / f"{os.getpid()}.crash", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def pass_on(self, emit: Emit) -> None:
        """Hand over what the children have reported so far."""
        with suppress(OSError, ValueError), (self._folder / "report").open("rb") as report:
            for line in report:
                emit(*json.loads(line))
        with suppress(OSError):
            dumps = [path for path in sorted(self._folder.glob("*.crash")) if path.stat().st_size]
            for path in dumps[:_MOST_CRASHES]:
                with path.open("rb") as dump:
                    emit("crashed", dump.read(_LARGEST_DUMP).decode("utf-8", "replace"))

    def _search_path(self, variables: Any) -> str:
        folders = os.get_exec_path(variables)
        return os.pathsep.join(dict.fromkeys([str(self._python.parent), *folders]))

    def _watch_subprocess(self, subprocess: ModuleType) -> None:
        def start(usual: Callable[..., None], process: Any, args: Any, *others: Any, **named: Any) -> None:
            # TVM's workers are sent functions of the script, which cannot run without the agent.
            if self._request and isinstance(args, list) and args[:1] == [sys.executable]:
                self._make()
                args = [sys.executable, *args[1:]]
            # A bare `python` must be ours too.
            if named.get("env") is not None and all(isinstance(name, str) for name in named["env"]):
                named["env"] = {**named["env"], "PATH": self._search_path(dict(named["env"]))}
            usual(process, args, *others, **named)

        around(subprocess.Popen, "__init__", start)
        # multiprocessing would hand on the agent's own -S, and the child would read no `.pth` file.
        around(subprocess, "_args_from_interpreter_flags", lambda usual: [f for f in usual() if f != "-S"])

    def _watch_processes(self, processes: ModuleType, watcher: Watcher) -> None:
        def bootstrap(usual: Callable[..., int], process: Any, *arguments: Any, **named: Any) -> int:
            # A pool ends its workers by force, and passes their exceptions on by itself.
            if not getattr(process._target, "__module__", "").startswith(("multiprocessing", "concurrent")):
                around(process, "run", lambda run: self.run(run, watcher))
            return usual(process, *arguments, **named)

        around(processes.BaseProcess, "_bootstrap", bootstrap)

    def run(self, work: Callable[[], object], watcher: Watcher) -> None:
        """Do the work that the script has given to this child."""
        self.emit("began", os.getpid())
        try:
            work()
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                watcher.caught(error, "child")
            raise
        finally:
            watcher.settle()
            self.emit("ended", os.getpid())
