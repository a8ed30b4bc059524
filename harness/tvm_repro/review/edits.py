"""What a change edits in TVM's code: which lines, inside which classes and functions."""

import ast
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import CO_OPTIMIZED
from types import CodeType

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.history.paths import PathKind, kind_of, module_path
from tvm_repro.history.repository import History
from tvm_repro.repros.case import parse
from tvm_repro.runs.coverage import FunctionRun

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Definition:
    """A class or function of a Python file."""

    name: str
    """As Python qualifies it, such as `Split._impl_v13`."""
    lines: range
    is_class: bool


@dataclass(frozen=True)
class Edit:
    """One changed file of TVM's Python or C++."""

    path: str
    module: str | None
    """Its path in a Python tree. None for native code."""
    text: str
    """After the change, or before it if it was deleted."""
    lines: tuple[int, ...]
    """The lines that the change adds or rewrites."""
    changed_text: str
    """Those and the removed lines."""
    definitions: tuple[Definition, ...] = ()
    scopes: frozenset[str] = frozenset()
    """The innermost definition around each change. The empty name is the module itself."""

    @property
    def in_functions(self) -> bool:
        """Whether only code inside functions changed, so that coverage tells who can notice."""
        classes = {each.name for each in self.definitions if each.is_class}
        return bool(self.module) and self.scopes.isdisjoint({"", *classes})

    def is_run_by(self, path: str, function: str) -> bool:
        return path == self.module and any(
            not scope or function == scope or function.startswith(f"{scope}.") for scope in self.scopes
        )


def read_edits(history: History, change: ChangeSet) -> list[Edit]:
    home = change.submodule or history
    edits = []
    for each in home.git.difference(change.base, change.head):
        if (kind := home.kind_of(each.path)) is PathKind.INERT:
            continue
        old, new = (home.text(commit, each.path) or "" for commit in (change.base, change.head))
        diff = home.git.run(
            "diff-tree", "-p", "-U0", change.base, change.head, "--", f":(literal){each.path}"
        )
        hunks = _HUNK.findall(diff)
        removed = _code_lines(old, (hunk[:2] for hunk in hunks))
        added = _code_lines(new, (hunk[2:] for hunk in hunks))
        path, text = home.whole_path(each.path), "\n".join([*removed.values(), *added.values()])
        if kind is PathKind.PYTHON and path.endswith(".py"):
            before, after = _definitions(old), _definitions(new)
            scopes = frozenset([*_scopes(before, removed), *_scopes(after, added)])
            edits.append(Edit(path, module_path(path), new or old, tuple(added), text, after, scopes))
        else:
            edits.append(Edit(path, None, new or old, tuple(added), text))
    return edits


def is_native(change: ChangeSet) -> bool:
    return PathKind.NATIVE in map(kind_of, change.paths)


def reaches(edits: Sequence[Edit], functions: Iterable[FunctionRun]) -> bool:
    by_module = {edit.module: edit for edit in edits}
    return any(
        each.path in by_module and by_module[each.path].is_run_by(each.path, each.name) for each in functions
    )


def lines_not_run(edit: Edit, text: str, ran: set[int]) -> tuple[int, ...]:
    """`text` is the file that ran, and `ran` its lines, which on a wheel have other numbers."""
    wanted = sorted(_executable(edit.text).intersection(edit.lines))
    if wanted and text != edit.text:
        blocks = difflib.SequenceMatcher(None, text.split("\n"), edit.text.split("\n")).get_matching_blocks()
        ran = {new + step for old, new, size in blocks for step in range(1, size + 1) if old + step in ran}
    return tuple(line for line in wanted if line not in ran)


def _code_lines(text: str, spans: Iterable[Sequence[bytes]]) -> dict[int, str]:
    """The lines of some hunks, without blank ones and comments."""
    lines = text.split("\n")
    numbers = (int(first) + step for first, count in spans for step in range(int(count or 1)))
    found = {number: lines[number - 1] for number in numbers if 0 < number <= len(lines)}
    return {
        number: line for number, line in found.items() if not re.fullmatch(r"\s*((#(?!\w)|//).*)?\s*", line)
    }


def _scopes(definitions: Sequence[Definition], lines: Mapping[int, str]) -> Iterator[str]:
    for number, line in lines.items():
        around = [each.name for each in definitions if number in each.lines]
        # An import comes with a use of what it imports.
        if around or not line.startswith(("import ", "from ")):
            yield around[-1] if around else ""


def _definitions(text: str) -> tuple[Definition, ...]:
    """Each before those inside it."""

    def inside(node: ast.AST, prefix: str) -> Iterator[Definition]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                first = min(each.lineno for each in (child, *child.decorator_list))
                name, is_class = prefix + child.name, isinstance(child, ast.ClassDef)
                yield Definition(name, range(first, (child.end_lineno or first) + 1), is_class)
                yield from inside(child, f"{name}." if is_class else f"{name}.<locals>.")
            elif not isinstance(child, ast.expr):
                yield from inside(child, prefix)

    with suppress(*_NOT_PYTHON):
        return tuple(inside(parse(text), ""))
    return ()


def _executable(text: str) -> set[int]:
    """The lines that a tracer can report: those of code inside functions."""
    lines: set[int] = set()
    with suppress(*_NOT_PYTHON):
        codes = [compile(parse(text), "<changed>", "exec", dont_inherit=True)]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            if code.co_flags & CO_OPTIMIZED:
                lines |= {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}
    return lines
