"""Adds calls to the script's compiled tree, which tell where exceptions end and which statements run.

The file stays as it is, since TVMScript reads it again.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .outline import FUNCTIONS, Outline, Statement, blocks, exit_of, leaves, name_of

CAUGHT = "__tvm_repro_caught__"
"""The built-in that is called, with a line and an intent, while an exception is being handled."""
RAN = "__tvm_repro_ran__"
"""The built-in dictionary in which a marked statement looks up its place."""
LEAVING = "leaving"
"""The intent of a place that an exception may only pass. If it is seen nowhere else, it was swallowed."""
_BROAD = {"BaseException", "Exception", "AssertionError"}
_REQUIRING = {"raises", "assertRaises", "assertRaisesRegex", "assert_raises", "assert_raises_regex"}
_Node = TypeVar("_Node", bound=ast.AST)


def instrument(tree: ast.Module, outline: Outline, marks: bool) -> None:
    """Watch each handler, each `with` and `finally`, and each function that uses TVM."""
    intents = _Intents(outline)
    # Decided first, since they depend on what the handlers hold.
    handlers = [
        (handler, intents.of_handler(each.node, handler))
        for each in outline.statements
        if isinstance(each.node, ast.Try | ast.TryStar)
        for handler in each.node.handlers
    ]
    if marks:
        marked = {each.node: each.place for each in outline.marked}
        for holder in (tree, *(each.node for each in outline.statements)):
            for _, body in blocks(holder):
                body[:] = [new for node in body for new in _marked(node, marked.get(node))]
    for handler, intent in handlers:
        handler.body.insert(0, _call(handler, intent))
    users = {each.scope for each in outline.dependent}
    for each in outline.statements:
        node = each.node
        if isinstance(node, ast.With | ast.AsyncWith):
            # torch may trace a function that has nothing to do with TVM.
            if each.scope is None or not _is_model(each.scope):
                node.body = [_watched(node, node.body, _intent_of_with(node))]
        elif isinstance(node, ast.Try | ast.TryStar) and any(map(leaves, _within(node.finalbody))):
            node.body = [_watched(node, node.body, LEAVING)]
        elif isinstance(node, FUNCTIONS) and each in users and not node.name.startswith("__"):
            # Whatever library called it may keep its exception.
            start = 0 if ast.get_docstring(node, clean=False) is None else 1
            node.body[start:] = [_watched(node, node.body[start:], LEAVING)]


class _Intents:
    """Reads from a handler what the script means by catching. verdicts/observation.py defines each."""

    def __init__(self, outline: Outline) -> None:
        self._calling = {each.node for each in outline.calling}
        self._following: dict[ast.stmt, ast.stmt] = {}
        self._asserted: set[str] = set()
        previous: Statement | None = None
        for each in outline.statements:
            if previous and (previous.parent, previous.block) == (each.parent, each.block):
                self._following[previous.node] = each.node
            previous = each
            node = each.node
            if isinstance(node, ast.Assert) or (isinstance(node, ast.If) and _fails(node.body[-1])):
                self._asserted |= _names(node.test)

    def of_handler(self, node: ast.Try | ast.TryStar, handler: ast.ExceptHandler) -> str:
        broad = handler.type is None or bool(_names(handler.type) & _BROAD)
        body = _within(handler.body)
        if self._is_required(node, handler, broad):
            return "any" if broad else "required"
        if any(map(exit_of, body)):
            return "broad"
        if isinstance(handler.body[-1], ast.Raise):
            return LEAVING
        if any(each in self._calling for each in body):
            return "fallback"
        if not broad and all(isinstance(each, ast.Pass | ast.Continue) or _is_text(each) for each in body):
            return "narrow"
        tried = _within(node.body)
        imports = all(isinstance(each, ast.Import | ast.ImportFrom) or not _calls(each) for each in tried)
        if not any(each in self._calling for each in tried):
            return (
                "import"
                if imports and any(isinstance(e, ast.Import | ast.ImportFrom) for e in tried)
                else "aside"
            )
        return "broad"

    def _is_required(self, node: ast.Try | ast.TryStar, handler: ast.ExceptHandler, broad: bool) -> bool:
        """Whether the script fails when nothing is raised."""
        last, handled = node.body[-1], handler.body[-1]
        if _fails(handled):
            return False
        if any(map(_fails, node.orelse)) or (
            len(node.body) > 1 and _fails(last) and (exit_of(last) or not broad)
        ):
            return True
        after = self._following.get(node)
        if after and leaves(handled) and _fails(after):
            return True
        # `refused = True`, and later `assert refused`.
        return not broad and any(
            isinstance(each, ast.Assign)
            and getattr(each.value, "value", None) is True
            and name_of(each.targets[0]) in self._asserted
            for each in handler.body
        )


def _intent_of_with(node: ast.With | ast.AsyncWith) -> str:
    for item in node.items:
        broad = bool(_names(item) & _BROAD)
        if name_of(item.context_expr) in _REQUIRING:
            return "any" if broad and "match" not in ast.unparse(item) else "required"
        if name_of(item.context_expr) == "suppress":
            if all(isinstance(each, ast.Import | ast.ImportFrom) for each in node.body):
                return "import"
            return "broad" if broad else "narrow"
    return LEAVING


def _fails(node: ast.stmt) -> bool:
    if call := exit_of(node):
        return isinstance(call, ast.Call) and any(getattr(each, "value", True) for each in call.args)
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Raise) or (isinstance(node, ast.Expr) and name_of(node.value) == "fail")


def _is_model(function: Statement) -> bool:
    bases = getattr(function.scope.node, "bases", ()) if function.scope else ()
    return any(name_of(base) == "Module" for base in bases)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _calls(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Call) for child in ast.walk(node))


def _names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def _within(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements and all that they hold, in the order of the text."""
    nodes = (each for node in body for each in ast.walk(node) if isinstance(each, ast.stmt))
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


def _marked(node: ast.stmt, place: tuple[int, int] | None) -> Iterable[ast.stmt]:
    if place:
        key = ast.Constant(place)  # type: ignore[arg-type]
        yield _placed(ast.Expr(ast.Subscript(ast.Name(RAN, ast.Load()), key, ast.Load())), node)
    yield node


def _watched(holder: ast.stmt, body: list[ast.stmt], intent: str) -> ast.stmt:
    """`body`, telling of each exception that leaves it."""
    handler = _placed(ast.ExceptHandler(None, None, [_call(holder, intent), ast.Raise(None, None)]), holder)
    watched = _placed(ast.Try([], [], [], []), holder)
    watched.body, watched.handlers = body, [handler]
    return watched


def _call(at: ast.stmt | ast.ExceptHandler, intent: str) -> ast.stmt:
    arguments: list[ast.expr] = [ast.Constant(at.lineno), ast.Constant(intent)]
    return _placed(ast.Expr(ast.Call(ast.Name(CAUGHT, ast.Load()), arguments, [])), at)


def _placed(new: _Node, at: ast.AST) -> _Node:
    for node in ast.walk(new):
        ast.copy_location(node, at)
    return new
