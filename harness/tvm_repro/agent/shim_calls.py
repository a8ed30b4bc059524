"""Calls whose arguments changed: keywords, the `s_tir` flag, attribute keys and target strings."""

import functools
import inspect
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .patching import around
from .shim_script import Script, find


def _core(name: str) -> Any:
    return find(f"tvm.{name}") or find(f"tvm_tirx.{name}")


def _parameters(function: Any) -> Mapping[str, Any]:
    return inspect.signature(function).parameters if inspect.isfunction(function) else {}


def _renaming(script: Script, function: Any, pairs: Sequence[Sequence[str]]) -> Any:
    """`function` taking the script's names for its keywords, or None if it needs no help."""
    taken = _parameters(function)
    renames = {
        given: wanted
        for first, second in pairs
        for given, wanted in ((first, second), (second, first))
        if script.mentions(given) and given not in taken and wanted in taken
    }
    if not renames:
        return None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for given, wanted in renames.items():
            if given in kwargs and wanted not in kwargs and script.is_calling():
                script.report(f"{given}= -> {wanted}=")
                kwargs[wanted] = kwargs.pop(given)
        return function(*args, **kwargs)

    return call


def _rename_in_class(script: Script, cls: type, pairs: Sequence[Sequence[str]]) -> None:
    # The class itself must stay, for isinstance.
    for base in cls.__mro__:
        for name, member in list(vars(base).items()):
            wanted = base.__module__.startswith("tvm.") and (name == "__init__" or script.mentions(name))
            if wanted and (method := _renaming(script, member, pairs)):
                setattr(base, name, method)


def keywords(script: Script, owner: str, pairs: Sequence[Sequence[str]]) -> None:
    if not any(script.mentions(name) for pair in pairs for name in pair):
        return
    for (path,) in script.expand(owner):
        module = find(path)
        for name, value in list(vars(module).items()) if module else ():
            if not script.mentions(name):
                continue
            if isinstance(value, type):
                _rename_in_class(script, value, pairs)
            elif function := _renaming(script, value, pairs):
                script.serve(module, name, function, None)


def constructor_keywords(script: Script, row: Mapping[str, Any]) -> None:
    cls = find(row["on"]) if script.mentions(row["on"]) else None
    if cls and (constructor := _renaming(script, vars(cls).get("__init__"), [row["names"]])):
        cls.__init__ = constructor


def _with_keywords(decorator: Any, **kwargs: Any) -> Any:
    # TVMScript's decorators count stack frames to see whether they are in a class; a partial adds none.
    return functools.update_wrapper(functools.partial(decorator, **kwargs), decorator)


def _without_s_tir(script: Script, decorator: Any) -> Any:
    def dropping(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("s_tir"):
            script.report("s_tir=True dropped")
            del kwargs["s_tir"]
        return decorator(*args, **kwargs) if args else _with_keywords(decorator, **kwargs)

    return functools.update_wrapper(dropping, decorator)


def s_tir(script: Script, row: Mapping[str, Any]) -> None:
    """Add the flag for a script older than it, or drop it for a TVM older than it."""
    script_is_older, script_has_flag = script.fits(row), not script.fits({"unless": row["unless"]})
    if not (script_is_older or script_has_flag):
        return
    for (path,) in (paths for name in row["on"] for paths in script.expand(name)):
        function = script.sees(path) if script.mentions(path) else None
        if function is None:
            continue
        owner, name = script.owner(path), path.rpartition(".")[2]
        if script_is_older and "s_tir" in _parameters(function):
            script.serve(owner, name, _with_keywords(function, s_tir=True), "s_tir=True added")
        elif script_has_flag and "options" in _parameters(function):
            continue  # It must be called from the script's own frame, and hands its options to the builder.
        elif script_has_flag and "s_tir" not in _parameters(function):
            script.serve(owner, name, _without_s_tir(script, function), None)
    for builder in filter(None, map(find, row["builders"])) if script_has_flag else ():
        if hasattr(builder, "function_"):
            around(builder, "function_", lambda usual, *args, s_tir=None, **kwargs: usual(*args, **kwargs))
    if script_is_older and (read := find(row["reader"])):

        def reader(node: Any, annotation: str, default: bool = True) -> Any:
            added = annotation == "s_tir" and script.is_calling(through_parser=True)
            return read(node, annotation, default or added)

        setattr(script.owner(row["reader"]), read.__name__, reader)


def attribute_keys(script: Script, row: Mapping[str, Any]) -> None:
    if not script.mentions(row["on"]):
        return
    present = [prefix for prefix in row["prefixes"] if find(f"tvm.{prefix}") or find(f"tvm_tirx.{prefix}")]
    if len(present) != 1:
        return

    def renamed(key: str) -> str:
        prefix, dot, rest = key.partition(".")
        if not dot or prefix in present or prefix not in row["prefixes"]:
            return key
        script.report(f'"{prefix}.*" -> "{present[0]}.*" attributes')
        return f"{present[0]}.{rest}"

    def renaming(function: Any) -> Callable[[Mapping[str, Any]], Any]:
        return lambda attrs: function({renamed(key): value for key, value in attrs.items()})

    for (path,) in script.expand(row["on"]):
        if function := find(path):
            script.serve(script.owner(path), path.rpartition(".")[2], renaming(function), None)


def _target_config(text: str) -> dict[str, Any]:
    """`llvm -mcpu=x` as a dictionary. Raises KeyError or ValueError for what this TVM has no option for."""
    kind, *options = shlex.split(text)
    if kind not in _core("target.Target").list_kinds():
        raise KeyError(kind)
    types = dict(_core("target.TargetKind").options_from_name(kind))
    config: dict[str, Any] = {"kind": kind}
    while options:
        key, equals, value = options.pop(0).lstrip("-").partition("=")
        if not equals:
            value = options.pop(0) if options and not options[0].startswith("-") else "1"
        if types[key] == "int":
            config[key] = int(value)
        elif types[key] == "bool":
            config[key] = {"1": True, "true": True, "0": False, "false": False}[value.lower()]
        else:
            config[key] = value.split(",") if types[key].startswith("Array") else value
    return config


def target_strings(script: Script, row: Mapping[str, Any]) -> None:
    cls = _core("target.Target") if script.fits(row) else None
    if cls is None or _accepts(cls, row["probe"]):
        return
    construct = cls.__init__

    def converted(target: Any) -> Any:
        if not isinstance(target, str) or " -" not in target or target.lstrip().startswith("{"):
            return target
        # tvm.compile(mod, "llvm -mcpu=x") reaches the constructor from TVM's code, with the script's text.
        if not (script.is_calling() or target in script.source):
            return target
        try:
            config = _target_config(target)
        except (KeyError, ValueError):
            return target
        script.report("target string -> JSON")
        return config

    @functools.wraps(construct)
    def constructor(self: Any, target: Any, host: Any = None) -> None:
        construct(self, converted(target), converted(host))

    cls.__init__ = constructor


def _accepts(cls: Any, text: str) -> bool:
    try:
        cls(text)
    except ValueError:
        return False
    return True
