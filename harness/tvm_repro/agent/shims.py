"""Lets a script written on one side of a rename run on the other. The rows are in data/renames.toml."""

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import shim_calls, shim_classes, shim_dialect, shim_modules, shim_testing
from .shim_script import Script, find, label


def install(
    table: dict[str, Any], source: str, is_script: Callable[[str], bool], used: Callable[[str], None]
) -> None:
    """Install, for the rest of this process, the shims that `source` mentions and this TVM needs."""
    script = Script(source, is_script, used, table["namespaces"])
    rows = table["shims"]
    steps: list[tuple[Callable[[Script, Any], None], Sequence[Any]]] = [
        (shim_modules.alias, rows["modules"]),  # first: later rows put names into these modules
        (_synonyms, rows["synonyms"]),
        (_reused, rows["reused"]),
        (_stand_in, rows["stand_ins"]),
        (_member, rows["members"]),
        (lambda script, owner: shim_calls.keywords(script, owner, rows["keywords"]), rows["keyword_owners"]),
        (shim_calls.constructor_keywords, rows["constructor_keywords"]),
        (shim_calls.s_tir, [rows["s_tir"]]),
        (shim_calls.attribute_keys, [rows["attribute_keys"]]),
        (shim_calls.target_strings, [rows["target"]]),
        (shim_dialect.install, [rows["dialect"]]),
        (shim_testing.install, [rows["testing"]]),
    ]
    for step, step_rows in steps:
        for row in step_rows:
            # A module that exists but cannot load was not renamed: the script must meet that failure itself.
            with contextlib.suppress(ImportError):
                step(script, row)
    if script.views:
        shim_modules.redirect_imports(script)


def _serve(script: Script, path: str, value: Any, shim: str) -> None:
    if (owner := script.owner(path)) is not None:
        script.serve(owner, path.rpartition(".")[2], value, shim)


def _synonyms(script: Script, names: Sequence[str]) -> None:
    if not any(script.mentions(name) for name in names):
        return
    for paths in script.expand(*names):
        values = {name: find(path) for name, path in zip(names, paths, strict=True)}
        by = next((name for name in names if values[name] is not None), None)
        for name, path in zip(names, paths, strict=True):
            if by and values[name] is None and script.mentions(name):
                _serve(script, path, values[by], label(name, by))


def _reused(script: Script, row: Mapping[str, Any]) -> None:
    if script.mentions(row["name"]) and script.fits(row):
        for path, by in script.expand(row["name"], row["by"]):
            if (value := find(by)) is not None:
                _serve(script, path, value, label(row["name"], row["by"]))


def _stand_in(script: Script, row: Mapping[str, Any]) -> None:
    for name in filter(script.mentions, row["names"]):
        for path, by_path in script.expand(name, row["by"]):
            if find(path) is None and (by := find(by_path)) is not None:
                _serve(script, path, getattr(shim_classes, row["adapter"])(by), label(name, row["by"]))


def _member(script: Script, row: Mapping[str, Any]) -> None:
    cls = find(row["on"]) if script.mentions(row["name"]) else None
    only = find(row["only"]) if cls and "only" in row else lambda _: True
    if cls is None or only is None:
        return
    own = vars(cls).get("__getattr__")

    def fallback(self: Any, name: str) -> Any:
        if name == row["name"] and script.is_calling() and only(self):
            # An equivalent that cannot be read is no equivalent: the script keeps its AttributeError.
            with contextlib.suppress(Exception):
                first, _, rest = row["by"].partition(".")
                # Not getattr, which would come back here through the opposite row.
                value = cls.__getattribute__(self, first)
                value = operator.attrgetter(rest)(value) if rest else value
                script.report(f".{name} -> .{row['by']}")
                return value
        if own is not None:
            return own(self, name)
        inherited = getattr(super(cls, self), "__getattr__", None)
        # Looking again raises the very error that brought Python here.
        return inherited(name) if inherited else cls.__getattribute__(self, name)

    cls.__getattr__ = fallback
