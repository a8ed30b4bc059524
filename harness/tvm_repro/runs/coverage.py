"""Which lines of TVM's Python a case runs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from tvm_repro.runs.jobs import Tool
from tvm_repro.verdicts.observation import Observation

TRACING = Tool("tracing")
"""Give a job this tool, and `functions_run` can read its observations."""


@dataclass(frozen=True)
class FunctionRun:
    """A Python function of TVM that ran. Code that runs only at import is never one."""

    path: str
    """As in a Python tree, such as `python/tvm/ir/base.py`."""
    name: str
    """With its class and enclosing functions, such as `Sign._impl_v9`."""
    first_line: int
    lines: tuple[int, ...]
    packed: tuple[str, ...]
    """The C++ functions that it can call, by the last part of their registered names."""


def functions_run(observation: Observation) -> list[FunctionRun]:
    found = []
    for place, value in observation.notes.items():
        # A case can write notes of its own.
        with suppress(ValueError, msgspec.ValidationError):
            path, first_line, name = place.rsplit(":", 2)
            lines, packed = msgspec.convert(value, tuple[tuple[int, ...], tuple[str, ...]])
            found.append(FunctionRun(path, name, int(first_line), lines, packed))
    return found


def lines_run(functions: Iterable[FunctionRun]) -> dict[str, set[int]]:
    """The line numbers in each file."""
    found: dict[str, set[int]] = defaultdict(set)
    for function in functions:
        found[function.path].update(function.lines)
    return dict(found)
