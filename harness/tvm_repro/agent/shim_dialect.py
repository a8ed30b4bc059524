"""Translates TIR's TVMScript, where syntax has changed and not only names.

TVM's parsers read a definition's text and decide by its spelling, so this changes the tree that they get.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from . import shim_tensors
from .outline import name_of
from .patching import around
from .shim_script import PARSER_MODULES, Script, find

_ALIAS = re.compile(r"\b(?:tirx?|s_tir import script|script import s_tir) as (\w+)")


class _Translator:
    """Knows what this TVM's dialect has, and under which names the script uses it."""

    def __init__(self, script: Script, row: Mapping[str, Any], dialect: Any) -> None:
        self._script, self._row, self._dialect = script, row, dialect
        self._aliases = {"T", "tir", "tirx", *_ALIAS.findall(script.source)}
        self._binds_values = script.fits(row["let"]) and hasattr(dialect, "let")

    def translate(self, tree: ast.AST) -> None:
        for function in [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)]:
            if alias := self._alias_of(function):
                if not hasattr(self._dialect, "Buffer"):
                    shim_tensors.Lowering(self._script, self._dialect, alias).lower(function)
                if self._binds_values:
                    self._bind(function, alias)
                self._respell(function)
        ast.fix_missing_locations(tree)

    def _alias_of(self, function: ast.FunctionDef) -> str | None:
        for decorator in function.decorator_list:
            match decorator.func if isinstance(decorator, ast.Call) else decorator:
                case ast.Attribute(ast.Name(alias), "prim_func" | "function" | "macro") if (
                    alias in self._aliases
                ):
                    return alias
        return None

    def _respell(self, function: ast.FunctionDef) -> None:
        """Use the names that the parser looks for."""
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in self._aliases:
                for names in (names for names in self._row["spelled"] if node.attr in names):
                    node.attr = next(
                        (name for name in (node.attr, *names) if name in vars(self._dialect)), node.attr
                    )
        if "prim_func" not in vars(self._dialect):
            for call in (each for each in function.decorator_list if isinstance(each, ast.Call)):
                call.keywords = [each for each in call.keywords if each.arg != "s_tir"]

    def _bind(self, function: ast.FunctionDef, alias: str) -> None:
        """`x: T.int32 = e` and `x = e` named a value, and now declare a variable."""
        let = ast.Attribute(ast.Name(alias, ast.Load()), "let", ast.Load())

        def bound(node: ast.stmt) -> list[ast.stmt]:
            match node:
                case ast.AnnAssign(ast.Name() as name, kind, value) if value and "Buffer" not in ast.unparse(
                    kind
                ):
                    if name_of(getattr(kind, "value", kind)) == "let" or name_of(kind) == "let":
                        return [node]
                    annotation: ast.expr = ast.Subscript(let, kind, ast.Load())
                case ast.Assign([ast.Name() as name], value) if self._is_number(value):
                    annotation = let
                case _:
                    return [node]
            self._script.report("x = e -> x: T.let = e")
            return [ast.copy_location(ast.AnnAssign(name, annotation, value, 1), node)]

        shim_tensors.replace_statements(function, bound)

    def _is_number(self, value: ast.expr) -> bool:
        """Whether this is surely one number, and not a buffer, a region or a list."""
        if any(isinstance(each, ast.Slice | ast.List) for each in ast.walk(value)):
            return False
        if isinstance(value, ast.Call):
            return bool(value.args) and re.fullmatch(self._row["let"]["calls"], name_of(value)) is not None
        if isinstance(value, ast.Constant):
            return isinstance(value.value, int | float)
        return isinstance(value, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp | ast.Subscript)


def install(script: Script, row: Mapping[str, Any]) -> None:
    dialect = next(filter(None, map(find, row["modules"])), None) if script.fits(row) else None
    if dialect is None:
        return
    hasattr(dialect, "int32")  # A new TVM fills the module on first use.
    translator = _Translator(script, row, dialect)

    def parse(usual: Callable[..., ast.AST], *arguments: Any, **named: Any) -> ast.AST:
        tree = usual(*arguments, **named)
        caller = str(sys._getframe(2).f_globals.get("__name__"))
        if PARSER_MODULES.match(caller) and script.is_calling(through_parser=True):
            translator.translate(tree)
        return tree

    around(ast, "parse", parse)
