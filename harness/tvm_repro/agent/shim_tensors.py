"""Rewrites a function of the dialect with buffers, for a TVM whose dialect has tensors."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from .outline import blocks, name_of
from .shim_script import Script

_SYMBOLS = "_tvm_repro_symbols"
_SIZE = re.compile(r"int\d\d")
_AXES = {"spatial": "S", "S": "S", "reduce": "R", "R": "R", "opaque": "S"}
_PLAIN = {"shape", "dtype", "scope", "align"}


class Lowering:
    """The rewriting of one function. What it has no equivalent for stays, and so fails as a missing name."""

    def __init__(self, script: Script, dialect: Any, alias: str) -> None:
        self._script, self._dialect, self._alias = script, dialect, alias
        self._symbols: dict[str, ast.expr] = {}

    def lower(self, function: ast.FunctionDef) -> None:
        self._move_into_signature(function)
        replace_statements(function, self._statement)
        for argument in function.args.args:
            if self._calls(argument.annotation, "Buffer"):
                assert isinstance(argument.annotation, ast.Call)
                argument.annotation = self._tensor(argument.annotation.args, argument.annotation.keywords)
        _Names(self._symbols).visit(function)

    def _move_into_signature(self, function: ast.FunctionDef) -> None:
        """A handle and its `match_buffer` become one parameter, and its sizes come from outside."""
        arguments = {each.arg: each for each in function.args.args}
        kept: list[ast.stmt] = []
        for node in function.body:
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(_, [ast.Name(handle), *given], named) as call) if (
                    self._calls(call, "match_buffer") and handle in arguments
                ):
                    arguments[handle].arg, arguments[handle].annotation = name, self._tensor(given, named)
                    self._script.report("T.match_buffer -> a parameter's type")
                case ast.Assign([target], value) if sizes := self._sizes(target, value):
                    for name, dtype in sizes:
                        self._symbol(name, dtype)
                case _:
                    kept.append(node)
        function.body = kept

    def _sizes(self, target: ast.expr, value: ast.expr) -> list[tuple[str, str]]:
        """The names and types in `n = T.int32()`, or in `m, n = T.int64(), T.int64()`."""
        names, values = getattr(target, "elts", [target]), getattr(value, "elts", [value])
        if all(isinstance(v, ast.Call) and not v.args and _SIZE.fullmatch(name_of(v)) for v in values):
            return [(name_of(name), name_of(each)) for name, each in zip(names, values, strict=False)]
        return []

    def _symbol(self, name: str, dtype: str) -> None:
        symbols = vars(self._dialect).setdefault(_SYMBOLS, [])
        symbols.append(self._dialect.dynamic(name, dtype))
        self._symbols[name] = _expression(f"{self._alias}.{_SYMBOLS}[{len(symbols) - 1}]")
        self._script.report("n = T.int32() -> T.dynamic")

    def _tensor(self, given: list[ast.expr], named: list[ast.keyword]) -> ast.expr:
        keywords = {each.arg: each.value for each in named if each.arg != "offset_factor"}
        keywords |= dict(zip(("shape", "dtype"), given, strict=False))
        keywords.setdefault("dtype", ast.Constant("float32"))
        kind = "Tensor" if len(given) <= 2 and keywords.keys() <= _PLAIN else "Buffer_with_a_layout"
        arguments = [ast.keyword(name, value) for name, value in keywords.items()]
        return ast.Call(_expression(f"{self._alias}.{kind}"), [], arguments)

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        has_blocks = hasattr(self._dialect, "sblock")
        match node:
            case ast.Assign(_, ast.Call() as call) if not has_blocks and self._calls(
                call, "alloc_buffer", "sblock_alloc_buffer"
            ):
                kinds = ast.keyword("ty_args", ast.List([self._tensor(call.args, call.keywords)], ast.Load()))
                node.value = ast.Call(_expression(f"{self._alias}.alloc_tensor"), [], [kinds])
                self._script.report("T.alloc_buffer -> T.alloc_tensor")
            case ast.With([item]) if not has_blocks and self._calls(item.context_expr, "block", "sblock"):
                self._script.report("T.block -> its body")
                return self._block(node.body)
        return [node]

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """What a block does, for a TVM that cannot schedule: its axes are names for their values."""
        axes: dict[str, ast.expr] = {}
        reduced: list[str] = []
        conditions: list[ast.expr] = []
        kept: list[ast.stmt] = []
        for node in body:
            match node:
                case ast.Assign([target], ast.Call(ast.Attribute(ast.Attribute(_, "axis"), kind), given)) if (
                    kind == "remap" or kind in _AXES
                ):
                    names = [name_of(each) for each in getattr(target, "elts", [target])]
                    values = getattr(given[1], "elts", []) if kind == "remap" else [given[1]]
                    kinds = ast.literal_eval(given[0]) if kind == "remap" else _AXES[kind]
                    axes |= dict(zip(names, values, strict=False))
                    reduced += [name for name, letter in zip(names, kinds, strict=False) if letter == "R"]
                case ast.Expr(call) if self._calls(call, "reads", "writes", "block_attr", "sblock_attr"):
                    pass
                case ast.Expr(ast.Call(_, [condition]) as call) if self._calls(call, "where"):
                    conditions.append(condition)
                case ast.With([item]) if self._calls(item.context_expr, "init") and reduced:
                    first = _expression(" and ".join(f"{name} == 0" for name in reduced))
                    kept.append(ast.copy_location(ast.If(first, node.body, []), node))
                case _:
                    kept.append(node)
        kept = [_Names(axes).visit(node) for node in kept]
        for condition in conditions:
            kept = [ast.copy_location(ast.If(condition, kept, []), body[0])]
        return kept

    def _calls(self, node: ast.expr | None, *names: str) -> bool:
        return isinstance(node, ast.Call) and ast.unparse(node.func) in (f"{self._alias}.{n}" for n in names)


class _Names(ast.NodeTransformer):
    """Puts expressions in the place of names."""

    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._values.get(node.id) if isinstance(node.ctx, ast.Load) else None
        return _expression(ast.unparse(value)) if value else node


def replace_statements(holder: ast.AST, replace: Callable[[ast.stmt], list[ast.stmt]]) -> None:
    """Innermost first."""
    for _, body in blocks(holder):
        for node in body:
            replace_statements(node, replace)
        body[:] = [new for node in body for new in replace(node)]


def _expression(text: str) -> ast.expr:
    """With no position, so that it takes that of the statement which it joins."""
    tree: Any = compile(text, "<shim>", "eval", ast.PyCF_ONLY_AST)
    for node in ast.walk(tree):
        for name in set(node._attributes) & set(vars(node)):
            delattr(node, name)
    return tree.body  # type: ignore[no-any-return]
