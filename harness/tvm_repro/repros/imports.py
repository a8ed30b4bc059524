"""What a script's text shows: what it imports, and whether it checks anything."""

import ast
import keyword
import re
import sys
from collections.abc import Iterable

from tvm_repro.data import table


def modules_of(node: ast.AST) -> list[str]:
    """The modules that one statement imports. `from a import b` counts as `a`."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module]
    if isinstance(node, ast.Expr | ast.Assign) and isinstance(node.value, ast.Call):
        return _imported_or_skipped(node.value)
    return []


def possible_modules(node: ast.AST) -> list[str]:
    """Also `a.b` for `from a import b`, and relative imports with their dots."""
    if isinstance(node, ast.ImportFrom):
        parent = "." * node.level + (f"{node.module}." if node.module else "")
        return [parent + alias.name for alias in node.names]
    return _imported_or_skipped(node) if isinstance(node, ast.Call) else modules_of(node)


def companions(modules: Iterable[str]) -> set[str]:
    """The packages among TVM's usual companions that these modules need."""
    rows = table("packages")["companions"]
    parents = {".".join(parts[:count]) for parts in (m.split(".") for m in modules) for count in range(1, 6)}
    return {package for module in parents & rows.keys() for package in rows[module]}


def _imported_or_skipped(call: ast.Call) -> list[str]:
    if getattr(call.func, "attr", None) == "importorskip" and call.args:
        name = getattr(call.args[0], "value", None)
        return [name] if isinstance(name, str) else []
    return []


def leading_imports(tree: ast.Module, siblings: Iterable[str]) -> tuple[str, ...]:
    """Third-party modules that the script imports before it does anything else, in its own order."""
    local = set(siblings)
    found: list[str] = []
    for node in tree.body[ast.get_docstring(tree, clean=False) is not None :]:
        modules = modules_of(node)
        if not modules or local.intersection(module.partition(".")[0] for module in modules):
            break
        found += [module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names]
    return tuple(dict.fromkeys(found))


def skimmed(source: str) -> str:
    """A small script with the imports of this one, and with a check if it seems to have one."""
    # It starts with no import, since those that it finds may be anywhere.
    lines = ["assert check" if re.search(r"\b(assert|raise|exit\b)", source) else "pass"]
    for parent, names in re.findall(r"^[ \t]*(?:from +([\w.]+) +)?import +\(?\s*([\w., ]+)", source, re.M):
        for name in re.findall(r"(?:^|,) *([\w.]+)", names):
            module = f"{parent}.{name}" if parent else name
            if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
                lines.append(f"import {module}")
    return "\n".join(dict.fromkeys(lines))


def has_check(tree: ast.Module) -> bool:
    """Whether the script can fail by its own choice: an assertion, a raise or an exit status."""
    pending: list[ast.AST] = [tree]
    for node in pending:
        if isinstance(node, ast.Assert | ast.Raise):
            return True
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            fails = any(not isinstance(status, ast.Constant) or status.value for status in node.args)
            if name.startswith("assert") or name == "raises" or (name == "exit" and fails):
                return True
        # A handler only passes a failure on, and looks at no result.
        pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.ExceptHandler))
    return False


def uncalled(tree: ast.Module) -> str | None:
    """A test or `main` that nothing runs, in a script that only defines things."""
    defining = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
    if not all(
        isinstance(node, defining) for node in tree.body[ast.get_docstring(tree, False) is not None :]
    ):
        return None
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = (node.name for node in tree.body if isinstance(node, ast.FunctionDef) and node.name not in used)
    return next((name for name in names if name.startswith("test") or name == "main"), None)
