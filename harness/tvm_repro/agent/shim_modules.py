"""Modules that were renamed or split. None enters `sys.modules`, where TVM's own imports would find it."""

import builtins
import importlib
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from .shim_script import Script, child, find, label


def view(name: str, parts: Sequence[ModuleType]) -> ModuleType:
    """A module that has whatever its parts have; submodules that several have are merged in turn."""

    def lookup(attribute: str) -> Any:
        if attribute == "__all__":
            return sorted({key for part in parts for key in vars(part) if not key.startswith("_")})
        found = [] if attribute.startswith("__") else [child(part, attribute) for part in parts]
        found = [value for value in found if value is not None]
        if not found:
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if len(found) > 1 and all(isinstance(value, ModuleType) for value in found):
            return view(f"{name}.{attribute}", found)
        return found[0]

    module = ModuleType(name)
    vars(module)["__getattr__"] = lookup
    return module


def alias(script: Script, row: Mapping[str, Any]) -> None:
    name = row["name"]
    if not (script.mentions(name) and script.fits(row)) or name in script.views or find(name) is not None:
        return
    parts = {part: module for part in row["parts"] if (module := find(part)) is not None}
    if not parts:
        return
    if row.get("first"):
        # TVM's parser knows a dialect by the module itself.
        parts = dict([next(iter(parts.items()))])
        script.views[name] = next(iter(parts.values()))
    else:
        script.views[name] = view(name, list(parts.values()))
    shim = script.view_labels[name] = label(name, *parts)
    if "." in name and (owner := script.owner(name)) is not None:
        script.serve(owner, name.rpartition(".")[2], script.views[name], shim)


def redirect_imports(script: Script) -> None:
    """Let the script's import statements, and its `importlib.import_module`, reach the views."""
    real_import, real_import_module = builtins.__import__, importlib.import_module

    def aliased(name: str) -> Any:
        roots = [root for root in script.views if f"{name}.".startswith(f"{root}.")]
        if not roots or not script.is_calling():
            return None
        root = max(roots, key=len)
        module = script.views[root]
        for step in name.removeprefix(root).split(".")[1:]:
            module = child(module, step)
            if not isinstance(module, ModuleType):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        script.report(script.view_labels[root])
        return module

    def import_statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = None if level else aliased(name)
        if module is None:
            return real_import(name, globals, locals, fromlist, level)
        if fromlist:
            for item in fromlist:
                child(module, item)  # `from package import submodule` loads the submodule
            return module
        top = name.partition(".")[0]
        return script.views.get(top) or real_import(top)

    def import_module(name: str, package: str | None = None) -> Any:
        return aliased(name) or real_import_module(name, package)

    builtins.__import__ = import_statement
    script.serve(importlib, "import_module", import_module, None)
