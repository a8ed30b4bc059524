"""A tool that saves what goes into the passes with the given `numbers`, and ends the run at the last."""

from __future__ import annotations

import functools
import inspect
import json
import os
from contextlib import suppress
from typing import Any

from .pass_hooks import core, listen
from .pass_watch import Note, Watch
from .shim_script import find

_MOST_BYTES = 24 << 20


class Save(Watch):
    """Notes the module, context and maker of the chosen passes."""

    def __init__(self, options: dict[str, Any], note: Note) -> None:
        super().__init__(options, note)
        self._numbers = options["numbers"]
        self._room = _MOST_BYTES
        self._factories: dict[str, Any] = {}
        self._made: list[tuple[Any, str, tuple[Any, ...], dict[str, Any]]] = []
        for path in options["factories"]:
            module = find(path)
            for name, factory in list(vars(module).items()) if module else ():
                if name[0].isupper() and callable(factory):
                    self._factories[f"{path}.{name}"] = factory
                    if inspect.isfunction(factory):
                        setattr(module, name, self._recording(f"{path}.{name}", factory))

    def before(self, module: Any, info: Any) -> None:
        super().before(module, info)
        number = self.running[-1]["number"]
        if number in self._numbers:
            saved = {**self.running[-1], **self._module(module), **_context(), "maker": self._maker(info)}
            self.note(f"input {number}", saved)
        if number == max(self._numbers):
            os._exit(0)

    def _module(self, module: Any) -> dict[str, str]:
        saved = {}
        for kind, write in (("json", core().ir.save_json), ("text", type(module).script)):
            with suppress(Exception):  # A Python function in the module, for one, cannot be saved.
                text = str(write(module))
                if (size := len(json.dumps(text))) <= self._room:
                    self._room -= size
                    saved[kind] = text
        return saved

    def _recording(self, path: str, factory: Any) -> Any:
        @functools.wraps(factory)
        def record(*arguments: Any, **named: Any) -> Any:
            made = factory(*arguments, **named)
            if isinstance(made, core().transform.Pass):
                self._made.append((made.info, path, arguments, named))
            return made

        return record

    def _maker(self, info: Any) -> dict[str, Any] | None:
        """The call that made this pass, or else a call with no arguments that makes one of its name."""
        for made, path, arguments, named in self._made:
            if made.same_as(info):
                with suppress(Exception):
                    keywords = {name: _argument(value) for name, value in named.items()}
                    return {"path": path, "arguments": list(map(_argument, arguments)), "named": keywords}
        for path, factory in self._factories.items():
            if path.rpartition(".")[2] == str(info.name).rpartition(".")[2]:
                with suppress(Exception):
                    if factory().info.name == info.name:
                        return {"path": path}
        return None


def _argument(value: Any) -> dict[str, Any]:
    if isinstance(value, core().target.Target):
        return {"kind": "target", "value": str(value)}
    try:
        return {"kind": "plain", "value": json.loads(json.dumps(value, allow_nan=False))}
    except TypeError:
        return {"kind": "object", "value": core().ir.save_json(value)}


def _context() -> dict[str, Any]:
    context = core().transform.PassContext.current()
    target = core().target.Target.current(allow_none=True)
    config = {}
    for key, value in context.config.items():
        with suppress(Exception):
            config[str(key)] = _argument(value)
    return {
        "core": core().__name__,
        "level": int(context.opt_level),
        "required": list(map(str, context.required_pass)),
        "disabled": list(map(str, context.disabled_pass)),
        "config": config,
        "target": None if target is None else _argument(target),
    }


def install(options: dict[str, Any], note: Note) -> None:
    listen(Save(options, note))
