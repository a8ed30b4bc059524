"""Which statements of a script use TVM, by following names from its imports.

The agent marks these statements, and the verdict asks what it means that some did not run.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from . import TVM_PACKAGES

Place = tuple[int, int]
"""A statement's line and column."""
Variable = tuple[ast.AST, str]
"""A name, with the module, class or function that it belongs to."""
LARGEST_SOURCE = 128 << 10
"""A tree takes 600 times the memory of its text, so a longer script gets no outline unless it must."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_EXITS = {"exit", "_exit", "quit", "SystemExit"}
_IMPORTERS = {"import_module", "importorskip", "__import__"}
_PARSED = {"prim_func", "function", "ir_module", "macro", "inline", "jit"}
# These ask what TVM or the machine has, and make TVM do nothing.
_QUESTIONS = {
    *("__version__", "__file__", "libinfo", "exist", "enabled", "device_enabled"),
    *("cpu", "cuda", "gpu", "rocm", "opencl", "vulkan", "metal", "device", "Target"),
}


@dataclass(eq=False)
class Statement:
    """One statement, without those that are nested in it."""

    node: ast.stmt
    parent: Statement | None
    block: str
    """Where in its parent it lies: `body`, `orelse`, `handlers`, `finalbody` or `cases`."""
    scope: Statement | None
    """The function or class around it."""
    reads: set[Variable] = field(default_factory=set)
    asks: set[Variable] = field(default_factory=set)
    """What it reads only to ask about a version or a device."""
    binds: set[Variable] = field(default_factory=set)

    @property
    def place(self) -> Place:
        return self.node.lineno, self.node.col_offset

    def enclosing(self) -> Iterator[Statement]:
        """Itself, then the statements around it."""
        statement: Statement | None = self
        while statement:
            yield statement
            statement = statement.parent


class Outline:
    """A script's statements. `helpers` names its own modules, any of which may use TVM."""

    def __init__(self, tree: ast.Module, helpers: Collection[str]) -> None:
        self._tree = tree
        self.statements = list(_statements(tree, None, None))
        self._bound = {(self._owner(each.scope), name) for each in self.statements for name in _bound(each)}
        self._bound |= {(each.node, name) for each in self.statements for name in _parameters(each.node)}
        self._bound -= {(self._owner(each.scope), name) for each in self.statements for name in _shared(each)}
        for each in self.statements:
            each.binds = {self.variable(each, name) for name in _bound(each)}
            each.reads = {self.variable(each, name) for name in _read(own_nodes(each.node, _is_question))}
            each.asks = {self.variable(each, name) for name in _read(own_nodes(each.node))} - each.reads
        self.imported = {v for each in self.statements if isinstance(each.node, IMPORTS) for v in each.binds}
        packages = {*TVM_PACKAGES, *helpers}
        sources = {each for each in self.statements if _brings_tvm(each.node, packages)}
        for each in sources:
            if isinstance(each.node, ast.Import):  # Of `import os, tvm`, only one name is TVM's.
                others = (alias for alias in each.node.names if alias.name.partition(".")[0] not in packages)
                each.binds -= {self.variable(each, _name_bound(alias)) for alias in others}
        self.dependent = self.following(sources, lambda each: each.reads)
        """The statements that use anything that came from TVM."""
        self.calling = {each for each in self.dependent if _acts(each.node)}
        """Those of them that make TVM work, or call a function of the script that does."""
        given = {name for each in self.dependent if not _is_plain_definition(each) for name in each.binds}
        self.working = {each for each in self.calling if each.reads & given or each in sources}
        """Those that make TVM work by themselves."""
        scopes = {None, *(each.scope for each in self.dependent)}
        self.marked = self.calling | {
            each
            for each in self.statements
            if each.scope in scopes and (isinstance(each.node, ast.If | ast.Assert) or leaves(each.node))
        }
        """Those of which a run tells whether they ran."""

    def variable(self, statement: Statement, name: str) -> Variable:
        scope = statement.scope
        while scope and (scope.node, name) not in self._bound:
            scope = scope.scope
        return self._owner(scope), name

    def following(
        self, sources: Iterable[Statement], reads: Callable[[Statement], set[Variable]]
    ) -> set[Statement]:
        """The sources, and all that reads what they bind, or names a function or class that holds one."""
        readers = defaultdict(list)
        for each in self.statements:
            for variable in reads(each):
                readers[variable].append(each)
        found = set(pending := list(sources))
        for statement in pending:
            holders = [each for each in statement.enclosing() if isinstance(each.node, DEFINITIONS)]
            for variable in statement.binds.union(*(each.binds for each in holders)):
                new = [each for each in readers.pop(variable, ()) if each not in found]
                found.update(new)
                pending += new
        return found

    def _owner(self, scope: Statement | None) -> ast.AST:
        return scope.node if scope else self._tree


def name_of(node: ast.AST) -> str:
    """The last name of `a.b`, `a.b()` or `b`."""
    while isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def is_tvmscript(node: ast.AST) -> bool:
    """Whether TVM parses this definition from its text, so that Python never runs it."""
    return isinstance(node, DEFINITIONS) and any(name_of(each) in _PARSED for each in node.decorator_list)


def exit_of(node: ast.stmt) -> ast.expr | None:
    """The `sys.exit(...)`, or the like, that this statement consists of."""
    call = node.value if isinstance(node, ast.Expr) else node.exc if isinstance(node, ast.Raise) else None
    return call if call and name_of(call) in _EXITS else None


def leaves(node: ast.stmt) -> bool:
    return isinstance(node, ast.Return | ast.Continue | ast.Break) or exit_of(node) is not None


def blocks(node: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    """The lists of statements in a compound statement, each with the name of its field."""
    for name in ("body", "orelse", "finalbody"):
        if body := getattr(node, name, None):
            yield name, body
    for name in ("handlers", "cases"):
        for clause in getattr(node, name, ()):
            yield name, clause.body


def own_nodes(node: ast.stmt, skipped: Callable[[ast.AST], bool] = lambda _: False) -> list[ast.AST]:
    """What a statement evaluates itself. For a definition, its decorators."""
    found: list[ast.AST] = [*node.decorator_list] if isinstance(node, DEFINITIONS) else [node]
    for each in found:
        children = ast.iter_child_nodes(each)
        found += (c for c in children if not (isinstance(c, ast.stmt | ast.ExceptHandler) or skipped(c)))
    return found


def _statements(node: ast.AST, parent: Statement | None, scope: Statement | None) -> Iterator[Statement]:
    # No recursion, since a long chain of `elif` nests as deeply.
    pending = [(node, parent, scope)]
    for holder, around, within in pending:
        for block, body in blocks(holder):
            for each in body:
                yield (statement := Statement(each, around, block, within))
                if not is_tvmscript(each):
                    pending.append((each, statement, statement if isinstance(each, DEFINITIONS) else within))


def _brings_tvm(node: ast.stmt, packages: set[str]) -> bool:
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        modules = [node.module or ""]
    else:
        nodes = own_nodes(node)
        if any(isinstance(each, ast.Attribute) and each.attr == "executable" for each in nodes):
            return True  # Another Python may run TVM.
        calls = (each for each in nodes if isinstance(each, ast.Call) and name_of(each) in _IMPORTERS)
        modules = [str(getattr(first, "value", "")) for call in calls for first in call.args[:1]]
    return any(module.partition(".")[0] in packages for module in modules)


def _name_bound(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def _is_question(node: ast.AST) -> bool:
    # `tensor.cpu()` and `tensor.device` are about a result.
    named = node.func if isinstance(node, ast.Call) else node
    if not isinstance(named, ast.Attribute) or named.attr not in _QUESTIONS:
        return False
    while isinstance(named, ast.Attribute):
        named = named.value
    return name_of(node) == "exist" or (isinstance(named, ast.Name) and named.id in TVM_PACKAGES)


def _acts(node: ast.stmt) -> bool:
    if isinstance(node, DEFINITIONS):
        return True
    acting = (ast.Call, ast.BinOp, ast.Subscript, ast.Attribute)
    return any(isinstance(each, acting) for each in own_nodes(node, _is_question))


def _is_plain_definition(statement: Statement) -> bool:
    node = statement.node
    return isinstance(node, FUNCTIONS) and not is_tvmscript(node)


def _read(nodes: list[ast.AST]) -> set[str]:
    return {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}


def _bound(statement: Statement) -> set[str]:
    node = statement.node
    if isinstance(node, IMPORTS):
        return set(map(_name_bound, node.names))
    if isinstance(node, DEFINITIONS):
        return {node.name}
    nodes = own_nodes(node)
    return {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _parameters(node: ast.stmt) -> list[str]:
    arguments = ast.walk(node.args) if isinstance(node, FUNCTIONS) else ()
    return [each.arg for each in arguments if isinstance(each, ast.arg)]


def _shared(statement: Statement) -> list[str]:
    return statement.node.names if isinstance(statement.node, ast.Global | ast.Nonlocal) else []
