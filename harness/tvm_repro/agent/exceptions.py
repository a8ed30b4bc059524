"""Turns an exception into plain data, with the facts that tell whose fault it is."""

from __future__ import annotations

import ast
import dis
import itertools
import linecache
import re
import sys
import traceback
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import TVM_PACKAGES

_LONGEST_CHAIN = 12
_LONGEST_MESSAGE = 8000
_FRAMES_AT_EACH_END = 60
_FRAME = re.compile(r'^  File "(.*)", line ([0-9]+), in (.*)', re.MULTILINE)


class Describer:
    """Knows which files are the script's, and describes exceptions and frames accordingly."""

    def __init__(self, home: Path) -> None:
        self._own: tuple[str, ...] = (f"{home}/",)

    def adopt(self, filename: str) -> None:
        """Count a file outside the case's folder as the script's."""
        self._own += (filename,)

    def is_script(self, filename: str) -> bool:
        return filename.startswith(self._own)

    def is_calling(self) -> bool:
        """Whether the script, and not TVM, has led to this call."""
        owners = (self.owner(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe()))
        return next((owner for owner in owners if owner in ("script", "tvm")), None) == "script"

    def stack(self, frames: Iterable[tuple[types.FrameType, int]]) -> list[dict[str, Any]]:
        """The script's frames among these."""
        codes = ((frame.f_code, line) for frame, line in frames)
        own = [(code, line) for code, line in codes if self.is_script(code.co_filename)]
        return [
            self._frame(code.co_filename, line or 0, code.co_name) for code, line in own[:_FRAMES_AT_EACH_END]
        ]

    def chain(self, error: BaseException) -> list[dict[str, Any]]:
        """The exception, then its cause, and so on."""
        errors = [error]
        while len(errors) < _LONGEST_CHAIN:
            cause = errors[-1].__cause__ or errors[-1].__context__
            if cause is None or _is_remote(cause) or any(cause is known for known in errors):
                break
            errors.append(cause)
        return [self._describe(each) for each in errors]

    def _describe(self, error: BaseException) -> dict[str, Any]:
        steps = []
        step = error.__traceback__
        while step:
            if Path(step.tb_frame.f_code.co_filename).parent != Path(__file__).parent:
                steps.append(step)
            step = step.tb_next
        del steps[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END]
        try:
            message = str(error)[:_LONGEST_MESSAGE]
        except Exception:
            message = ""
        frames = [
            self._frame(step.tb_frame.f_code.co_filename, step.tb_lineno or 0, step.tb_frame.f_code.co_name)
            for step in steps
        ]
        # A process pool passes on only the text of its worker's traceback.
        remote = (
            _FRAME.findall(str(error.__cause__).rpartition("Traceback (most")[2])
            if _is_remote(error.__cause__)
            else []
        )
        frames += [self._frame(file, int(line), name) for file, line, name in remote[-_FRAMES_AT_EACH_END:]]
        return {
            "types": [kind.__name__ for kind in type(error).__mro__[:-1]],
            "message": message,
            "frames": frames,
            "explicit": bool(re.search(r"(^|: )(assert|raise) ", frames[-1]["code"]))
            if remote
            else bool(steps) and _is_raise(steps[-1]),
            "subject": self._subject(error, steps[-1]) if steps else None,
        }

    def _frame(self, file: str, line: int, function: str) -> dict[str, Any]:
        return {
            "file": file,
            "line": line,
            "function": function[:300],
            "owner": self.owner(file),
            "code": linecache.getline(file, line).strip()[:300],
        }

    def owner(self, filename: str) -> str:
        if self.is_script(filename):
            return "script"
        if filename == "<ast>":
            return "tvmscript"
        if not filename.endswith((".py", ">")) or filename == "<unknown>":
            # torch's generated code, such as `<eval_with_key>.3`, has no real file either.
            return "library" if filename.startswith("<e") else "native"
        packages = (getattr(sys.modules.get(name), "__path__", []) for name in TVM_PACKAGES)
        if any(filename.startswith(f"{folder}/") for folder in itertools.chain(*packages)):
            return "tvm"
        # A package whose import failed has left sys.modules.
        return "tvm" if any(f"/python/{name}/" in filename for name in TVM_PACKAGES) else "library"

    def _subject(self, error: BaseException, step: types.TracebackType) -> str | None:
        """The module that lacked a name, or whose function was called wrongly."""
        if isinstance(error, ImportError):
            return error.name
        if isinstance(error, AttributeError):
            return _module_of(error.obj) if error.name else None
        if isinstance(error, TypeError) and self.is_script(step.tb_frame.f_code.co_filename):
            return _callee(step)
        return None


def _is_remote(cause: BaseException | None) -> bool:
    return type(cause).__name__.endswith("RemoteTraceback")


def _is_raise(step: types.TracebackType) -> bool:
    code = step.tb_frame.f_code.co_code
    return 0 <= step.tb_lasti < len(code) and dis.opname[code[step.tb_lasti]] == "RAISE_VARARGS"


def _module_of(value: object) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    owner = value if isinstance(value, (type, types.FunctionType)) else type(value)
    return str(owner.__module__)


def _callee(step: types.TracebackType) -> str | None:
    """The module of the name that the failing call starts with, such as `relax` in `relax.op.add(x)`."""
    frame = step.tb_frame
    _, end_line, _, end_column = next(itertools.islice(frame.f_code.co_positions(), step.tb_lasti // 2, None))
    for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (end_line, end_column):
            root: ast.expr = node
            while isinstance(root, (ast.Call, ast.Attribute, ast.Subscript)):
                root = root.func if isinstance(root, ast.Call) else root.value
            names = {**frame.f_globals, **frame.f_locals}
            return _module_of(names[root.id]) if isinstance(root, ast.Name) and root.id in names else None
    return None
