"""Notes each line of TVM's Python functions that a script runs, with the C++ functions that they can call."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from inspect import CO_OPTIMIZED
from types import CodeType, FrameType
from typing import Any

from . import TVM_PACKAGES

Note = Callable[[str, Any], None]
Tracer = Callable[[FrameType, str, Any], Any]
_BINDING = "_ffi_"


def install(options: dict[str, Any], note: Note) -> None:
    tracers: dict[CodeType, Tracer | None] = {}

    def called(frame: FrameType, event: str, argument: Any) -> Tracer | None:
        if frame.f_code not in tracers:
            tracers[frame.f_code] = _tracer(frame, note)
        return tracers[frame.f_code]

    threading.settrace(called)
    sys.settrace(called)


def _tracer(frame: FrameType, note: Note) -> Tracer | None:
    """What follows the lines of the frame's function. None for code that is not TVM's."""
    code, path = frame.f_code, _path(frame)
    # The bodies of modules and classes run at import, which a fork may have done before the script began.
    if not path or not code.co_flags & CO_OPTIMIZED:
        return None
    name = f"{path}:{code.co_firstlineno}:{getattr(code, 'co_qualname', code.co_name)}"
    bindings = [frame.f_globals.get(each) for each in code.co_names if each.startswith(_BINDING)]
    packed = [each for each in code.co_names for api in bindings if each in getattr(api, "__dict__", ())]
    lines: set[int] = set()

    def stepped(frame: FrameType, event: str, argument: Any) -> Tracer:
        if event == "line" and frame.f_lineno not in lines:
            lines.add(frame.f_lineno)
            # At once, so that a crash loses no line.
            note(name, [sorted(lines), packed])
        return stepped

    return stepped


def _path(frame: FrameType) -> str | None:
    """The frame's file as a Python tree has it, such as `python/tvm/ir/base.py`."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    for folder in getattr(sys.modules.get(package), "__path__", ()) if package in TVM_PACKAGES else ():
        if frame.f_code.co_filename.startswith(f"{folder}/"):
            return f"python/{package}{frame.f_code.co_filename[len(folder) :]}"
    return None
