"""Gives a script that needs a GPU the CPU in its place.

A compile for a GPU needs no device, so it is done as asked. Only when the script goes on to run the
result is the module compiled again, for llvm.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import STAND_IN_TARGET
from .exceptions import Describer
from .patching import after_import, around
from .shim_script import find
from .watcher import Emit

_GPUS = ("cuda", "rocm", "opencl", "vulkan", "metal", "webgpu")
_BUILDERS = ("tvm.relax", "tvm.tirx", "tvm.tir", "tvm_tirx.tirx")
_DEVICE_OWNERS = ("tvm", "tvm.runtime", "tvm_tirx", "tvm_tirx.runtime")
_RUNNERS = ("__call__", "__getitem__", "get_function", "time_evaluator", "export_library")
_NO_TOOLCHAIN = re.compile(
    r"(?i)global function target\.build\.|Cannot find (rocm|cuda)|Device API \w+ is not enabled"
)


class _Retargeter:
    """Holds the modules that were compiled for a GPU, each with the way to its twin for llvm."""

    def __init__(self, describer: Describer, emit: Emit) -> None:
        self._describer, self._emit = describer, emit
        self._twins: list[tuple[Any, Callable[[], Any]]] = []
        self._building = False
        self._lent = False

    def install(self) -> None:
        self._target = find("tvm.target.Target") or find("tvm_tirx.target.Target")
        self._context = find("tvm.transform.PassContext") or find("tvm_tirx.transform.PassContext")
        self._cpu = (find("tvm.cpu") or find("tvm_tirx.cpu"))()
        _wrap(_DEVICE_OWNERS, (*_GPUS, "device", "device_from_target"), self._device)
        _wrap(("tvm.runtime",), ("enabled",), self._enabled)
        after_import("tvm.testing", lambda _: _wrap(("tvm.testing",), ("device_enabled",), self._enabled))
        _wrap(_BUILDERS, ("build",), self._build)
        _wrap(("tvm.runtime.Module", "tvm_tirx.runtime.Module"), _RUNNERS, self._run)
        around(self._target, "from_device", self._from_device)

    def _device(self, usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        device = usual(*arguments, **named)
        if _is_gpu(device) and self._describer.is_calling() and not device.exist:
            self._lend()
            return self._cpu
        return device

    def _enabled(self, usual: Callable[..., bool], target: Any) -> bool:
        if usual(target):
            return True
        if _is_gpu(target) and self._describer.is_calling():
            self._lend()
            return True
        return False

    def _from_device(self, usual: Callable[..., Any], device: Any) -> Any:
        if _is_gpu(device):
            with suppress(ValueError):
                return usual(device)
        elif not self._lent:
            return usual(device)
        self._emit("target", STAND_IN_TARGET)
        return self._target(STAND_IN_TARGET)

    def _lend(self) -> None:
        if not self._lent:
            self._lent = True
            self._emit("lent", True)

    def _build(
        self, usual: Callable[..., Any], mod: Any, target: Any = None, *others: Any, **named: Any
    ) -> Any:
        wanted = self._target.current(allow_none=True) if target is None else target
        kind = "" if self._building or wanted is None else self._target(wanted).kind.name
        if kind not in _GPUS:
            return usual(mod, target, *others, **named)
        context = self._context.current()

        @functools.cache
        def twin() -> Any:
            self._emit("target", STAND_IN_TARGET)
            # A pipeline that is not named was made for the GPU.
            plain = {k: v for k, v in named.items() if "pipeline" not in k or isinstance(v, str | None)}
            with context, self._target(STAND_IN_TARGET) as cpu:
                return usual(mod, cpu, *others, **plain)

        self._emit("target", kind)
        self._building = True
        try:
            built = usual(mod, target, *others, **named)
        except Exception as error:
            if not _NO_TOOLCHAIN.search(str(error)):
                raise
            built = None
        finally:
            self._building = False
        if built is None:
            return twin()
        self._twins.append((_module_of(built), twin))
        return built

    def _run(self, usual: Callable[..., Any], module: Any, *arguments: Any, **named: Any) -> Any:
        twin = next((twin for built, twin in self._twins if built is module), None)
        # Such names are how Python's `inspect_source` and the like reach C++.
        runs = not (
            arguments and isinstance(arguments[0], str) and arguments[0] in ("stats", "as_text", "as_python")
        )
        return usual(_module_of(twin()) if twin and runs and self._lent else module, *arguments, **named)


def install(describer: Describer, emit: Emit) -> None:
    after_import("tvm", lambda _: _Retargeter(describer, emit).install())


def _wrap(owners: tuple[str, ...], names: tuple[str, ...], wrapper: Callable[..., Any]) -> None:
    for owner in set(filter(None, map(find, owners))):
        for name in names:
            if callable(getattr(owner, name, None)):
                around(owner, name, wrapper)


def _is_gpu(device: object) -> bool:
    return str(device).startswith(_GPUS)


def _module_of(built: Any) -> Any:
    return vars(built)["mod"] if type(built).__name__.endswith("Executable") else built
