"""Tells whether a script came to its test, from the statements that it missed and the `if`s before them."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import NamedTuple

from tvm_repro.agent.outline import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    Outline,
    Statement,
    Variable,
    leaves,
    name_of,
    own_nodes,
)
from tvm_repro.data import table
from tvm_repro.repros.case import Case
from tvm_repro.verdicts.observation import Frame, Observation


class Guard(IntEnum):
    """What a condition asks about. Of several, the greatest counts."""

    OTHER = 0
    RESULT = 1
    SETUP = 2
    GPU = 3


class Condition(NamedTuple):
    """An `if` or `assert` that kept a run from TVM."""

    guard: Guard
    line: int
    left: bool
    """Whether the run left its function, its loop or the script there."""


# As `sys.exit(main())` does, whose cause is a `return`.
_EXITS_WITH_A_VALUE = re.compile(r"(?i)exit\([a-z_]\w*[()]")


def skip_reason(case: Case, observation: Observation) -> str | None:
    """Why a run that ended well has not tested TVM."""
    if observation.missed is None:
        return f"it defines {case.uncalled}, but never calls it" if case.uncalled else None
    if not observation.missed and not any(word in case.source for word in table("guards")["gpu"]):
        return None
    run = _Run(case, observation)
    for guard, line, left in [*run.exit_guards(observation.exit), *run.detours()]:
        if guard is Guard.GPU and (run.missed or case.metadata.states_failure):
            return f"it skips its test at line {line}, for want of a GPU"
        if run.missed and (
            (guard is Guard.SETUP and left) or (guard is not Guard.RESULT and not run.concluded)
        ):
            return f"it skips its test at line {line}"
    if uncalled := run.uncalled():
        return f"it defines {uncalled}, but never calls it"
    if run.missed and not run.concluded:
        return f"it never comes to its use of TVM at line {min(each.node.lineno for each in run.missed)}"
    return None


def setup_reason(case: Case, observation: Observation, frames: Sequence[Frame]) -> str | None:
    """Why a failure that the script chose, at these frames, is only its set-up's."""
    own = [frame for frame in frames if frame.owner == "script"]
    if observation.missed is None or not own:
        return None
    run = _Run(case, observation)
    conditions = list(run.exit_guards(own))
    if _EXITS_WITH_A_VALUE.search(own[-1].code):
        conditions += [each for each in run.detours() if each.left]
    guard, line, _ = max(conditions, default=Condition(Guard.OTHER, own[-1].line, left=True))
    if guard is Guard.GPU:
        return f"it needs a GPU, and stops at line {line} for want of one"
    unfinished = run.missed and not (run.worked and (guard is Guard.RESULT or run.concluded))
    if unfinished or (guard is Guard.SETUP and (run.missed or run.would_show_after(line))):
        return f"it stops in its own set-up at line {line}, before it tests TVM"
    return None


def was_last_use(case: Case, observation: Observation, frames: Sequence[Frame]) -> bool:
    """Whether no later line than that of the outermost frame made TVM work."""
    lines = [frame.line for frame in frames if frame.file == case.script.name]
    if observation.missed is None or not lines:
        return False
    return all(each.node.lineno <= lines[0] for each in _Run(case, observation).worked)


class _Script:
    """A file's outline, and what each of its conditions asks about."""

    def __init__(self, source: bytes, helpers: tuple[str, ...]) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.outline = outline = Outline(ast.parse(source), helpers)
        flags = [each for each in outline.statements if _is_import_flag(each)]
        self._asking = {
            Guard.GPU: self._asking_about(table("guards")["gpu"], []),
            Guard.SETUP: self._asking_about(table("guards")["setup"], flags),
        }
        self.read = {variable for each in outline.statements for variable in each.reads | each.asks}

    def guard(self, statement: Statement) -> Guard:
        kinds = [kind for kind, statements in self._asking.items() if statement in statements]
        return max(kinds, default=Guard.RESULT if statement in self.outline.dependent else Guard.OTHER)

    def at(self, line: int) -> Statement | None:
        """The innermost statement that holds a line."""
        holding = [s for s in self.outline.statements if s.node.lineno <= line <= (s.node.end_lineno or 0)]
        return max(holding, key=lambda each: each.place, default=None)

    def _asking_about(self, words: Sequence[str], flags: list[Statement]) -> set[Statement]:
        outline = self.outline
        sources = [
            each
            for each in outline.statements
            if not isinstance(each.node, DEFINITIONS)
            and any(name_of(n) in words for n in own_nodes(each.node))
        ]
        # What TVM makes of an argument or a device is a result, as is what a function that uses TVM gives.
        results = {v for each in outline.calling for v in each.binds if each not in sources}
        results |= {v for each in outline.dependent if each.scope for v in each.scope.binds}
        found = outline.following([*sources, *flags], lambda each: (each.reads | each.asks) - results)
        return (found - outline.working).union(sources)


_script = lru_cache(maxsize=8)(_Script)


class _Run:
    """A script, with what one run did of it."""

    def __init__(self, case: Case, observation: Observation) -> None:
        self._case, self._tests = case, observation.tests
        self._helpers = tuple(PurePath(PurePath(f.name).parts[0]).stem for f in (case.script, *case.files))
        self._script = _script(case.script.data, self._helpers)
        self._outline = outline = self._script.outline
        places = set(observation.missed or ())
        self._ran = {each for each in outline.marked if each.place not in places}
        self.worked = self._ran & outline.working
        self._entered = {each.scope for each in self._ran}
        # The branches in which TVM was used, and those in which a use was missed.
        self._busy = _branches(self._ran & outline.calling)
        self.missed = {each for each in outline.calling - self._ran if self._is_due(each)}
        """The uses of TVM that did not run, though the script's text says that they should."""
        self._idle = _branches(self.missed)

    def exit_guards(self, frames: Sequence[Frame]) -> Iterator[Condition]:
        """The conditions under which the script stood at these frames."""
        files = {file.name: file for file in (self._case.script, *self._case.files)}
        for frame in (frame for frame in frames if frame.file in files):
            script = _script(files[frame.file].data, self._helpers)
            statement = script.at(frame.line)
            for each in statement.enclosing() if statement else ():
                # `if gpu.exist: test()` does not make the test's own failure a skip.
                busy = {(each, "body"), (each, "orelse")} & self._busy
                if isinstance(each.node, ast.If | ast.Assert) and not busy:
                    yield Condition(self._guard(script, each), each.node.lineno, left=True)

    def detours(self) -> Iterator[Condition]:
        """Each condition that turned the run away from TVM."""
        left = {(each.parent, each.block) for each in self._ran if leaves(each.node)}
        for each in sorted(self._ran, key=lambda each: each.place):
            branches = {(each, "body"), (each, "orelse")}
            if isinstance(each.node, ast.If) and not branches & self._busy and branches & (left | self._idle):
                yield Condition(self._guard(self._script, each), each.node.lineno, bool(branches & left))

    def would_show_after(self, line: int) -> bool:
        """Whether a later `print` would have used TVM, which may be all that the script tests."""
        unreached = self._outline.calling - self._ran
        return any(each.node.lineno > line and _only_shows(each) for each in unreached)

    def uncalled(self) -> str | None:
        """A function with missed uses that nothing names, in a script that only prepares for it."""
        functions = {s for each in self.missed for s in each.enclosing() if isinstance(s.node, FUNCTIONS)}
        unnamed = [
            each for each in functions if not each.binds & self._script.read and each not in self._entered
        ]
        busy = self._tests or any(each.scope or isinstance(each.node, ast.Assert) for each in self.worked)
        names = [
            each.node.name
            for each in sorted(unnamed, key=lambda each: each.place)
            if isinstance(each.node, FUNCTIONS) and (not self.concluded or (_is_test(each.node) and not busy))
        ]
        return names[0] if names else None

    @cached_property
    def concluded(self) -> bool:
        """Whether TVM did anything but prepare for the statements that were missed."""
        makers = defaultdict(list)
        for each in self._outline.statements:
            for variable in self._prepares(each):
                makers[variable].append(each)
        preparing = list(self.missed)
        for each in preparing:
            for variable in each.reads:
                preparing += makers.pop(variable, ())
        final = self.worked | {
            s for s in self._ran & self._outline.dependent if isinstance(s.node, ast.Assert)
        }
        return any(
            not (isinstance(each.node, ast.With | ast.For) or _only_shows(each) or self._is_question(each))
            for each in final.difference(preparing)
        )

    def _prepares(self, statement: Statement) -> set[Variable]:
        """The variables that a statement gives a value, or changes by a method, as `builder.emit(x)` does."""
        node = statement.node
        if isinstance(node, ast.Return) and statement.scope:
            return statement.scope.binds
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            method = node.value.func
            if isinstance(method, ast.Attribute) and isinstance(method.value, ast.Name):
                return {self._outline.variable(statement, method.value.id)} - self._outline.imported
        return statement.binds

    def _is_question(self, statement: Statement) -> bool:
        return isinstance(statement.node, ast.If) and self._script.guard(statement) is not Guard.RESULT

    def _guard(self, script: _Script, statement: Statement) -> Guard:
        guard = script.guard(statement)
        if guard is Guard.SETUP and script is self._script:
            # A file that TVM was told to write is a result, and so is what an assertion asks TVM itself.
            written = _mentions([each for each in self.worked if each is not statement])
            asserted = isinstance(statement.node, ast.Assert) and statement in self.worked
            if asserted or (_mentions([statement]) & written) - {name for _, name in self._outline.imported}:
                return Guard.RESULT
        return guard

    def _is_due(self, statement: Statement) -> bool:
        if _only_shows(statement):
            return False
        for each in statement.enclosing():
            parent = each.parent
            if each.block == "handlers":
                return False
            if parent in self._ran and parent and isinstance(parent.node, ast.If):
                other = "orelse" if each.block == "body" else "body"
                if (parent, each.block) not in self._busy and (
                    (parent, other) in self._busy or self._script.guard(parent) is Guard.RESULT
                ):
                    return False
            if isinstance(each.node, FUNCTIONS) and each not in self._entered and each is not statement:
                spare = not each.binds & self._script.read and len(each.node.args.args) > len(
                    each.node.args.defaults
                )
                if spare and self.worked and not _is_test(each.node):
                    return False
        return True


def _branches(statements: set[Statement]) -> set[tuple[Statement | None, str]]:
    return {(each.parent, each.block) for statement in statements for each in statement.enclosing()}


def _is_import_flag(statement: Statement) -> bool:
    """As `relay = None` is, in the handler of `from tvm import relay`."""
    tried = getattr(statement.parent.node, "body", ()) if statement.parent else ()
    return statement.block == "handlers" and any(isinstance(each, IMPORTS) for each in tried)


def _is_test(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return function.name.startswith(tuple(table("guards")["tests"]))


def _only_shows(statement: Statement) -> bool:
    calls = [name_of(each) for each in own_nodes(statement.node) if isinstance(each, ast.Call)]
    return (
        isinstance(statement.node, ast.Expr) and bool(calls) and set(calls) <= set(table("guards")["shows"])
    )


def _mentions(statements: Sequence[Statement]) -> set[str]:
    """The names and texts in these statements."""
    nodes = [node for each in statements for node in own_nodes(each.node)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - {"str", "len"}
    return names | {
        node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
