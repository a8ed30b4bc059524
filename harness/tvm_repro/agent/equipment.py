"""What a script, a test and a child process all get before they start."""

from __future__ import annotations

import faulthandler
import importlib
from collections.abc import Callable
from typing import Any

from .exceptions import Describer
from .patching import around_import
from .watcher import Emit


def dump_crashes(file: int) -> None:
    """Have a crash write the Python stack to this file."""

    def load(run: Callable[[], None]) -> None:
        # tvm-ffi installs a handler that calls no earlier one, so Python's must come after it.
        faulthandler.disable()
        try:
            run()
        finally:
            faulthandler.enable(file, all_threads=False)

    faulthandler.enable(file, all_threads=False)
    around_import("tvm_ffi", load)


def equip(request: dict[str, Any], source: str, describer: Describer, emit: Emit) -> None:
    """Install what the case's metadata asks for, the shims that `source` mentions, and the job's tool."""
    metadata = request.get("metadata") or {}
    if metadata.get("retarget"):
        from . import retarget

        retarget.install(describer, emit)
    if metadata.get("compare"):
        from . import reference

        reference.install(source, emit)
    if request["shims"]:
        from . import shims

        shims.install(request["shims"], source, describer.is_script, lambda shim: emit("shim", shim))
    if request.get("tool"):
        tool = importlib.import_module(f"{__package__}.{request['tool']['name']}")
        tool.install(request["tool"]["options"], lambda name, value: emit("note", [name, value]))
