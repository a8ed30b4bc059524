"""Compares each run of an imported ONNX or torch model with that model's own runtime, on the same inputs."""

from __future__ import annotations

import functools
import importlib
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from . import rounding
from .patching import after_import, around
from .reference_models import Array, Model, OnnxModel, TorchModel, UnfitError, arrays_of
from .watcher import Emit

_MOST_RUNS = 50
_MOST_MODELS = 8
_FEW = 1e-3
_OWN_GRAPH = re.compile(r"\bR\.function\b|\bBlockBuilder\(|\bGradient\(")
_IMPORTERS = (
    ("tvm.relax.frontend.onnx.onnx_frontend", "from_onnx", OnnxModel),
    ("tvm.relax.frontend.torch.exported_program_translator", "from_exported_program", TorchModel),
    ("tvm.relax.frontend.torch.fx_translator", "from_fx", TorchModel),
)


class _Comparer:
    """Holds the imported models. A run is right if any of them gives its result."""

    def __init__(self, source: str, emit: Emit) -> None:
        self._source, self._emit = source, emit
        self._models: deque[Model] = deque(maxlen=_MOST_MODELS)
        self._runs_left = _MOST_RUNS
        self._inputs: list[Array] | None = None

    def watch_importer(self, name: str, kind: type[Model], module: Any) -> None:
        def load(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
            imported = usual(*arguments, **named)
            self._models.appendleft(
                kind(arguments[0] if arguments else named.get("model", named.get("exported_program")))
            )
            return imported

        around(module, name, load)
        # Its package may have taken the function already.
        package = importlib.import_module(module.__package__)
        if hasattr(package, name):
            setattr(package, name, getattr(module, name))

    def watch_machine(self, module: Any) -> None:
        def look_up(usual: Callable[..., Any], machine: Any, name: str) -> Any:
            function = usual(machine, name)
            return functools.partial(self._call, function) if name == "main" else function

        def set_input(usual: Callable[..., None], machine: Any, name: str, *given: Any, **named: Any) -> None:
            self._inputs = self._copies(given) if name == "main" and not named else None
            usual(machine, name, *given, **named)

        def get_outputs(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
            self._compare(self._inputs, result := usual(*arguments, **named))
            return result

        around(module.VirtualMachine, "__getitem__", look_up)
        around(module.VirtualMachine, "set_input", set_input)
        around(module.VirtualMachine, "get_outputs", get_outputs)

    def _call(self, function: Callable[..., Any], *given: Any) -> Any:
        inputs = self._copies(given)
        self._compare(inputs, result := function(*given))
        return result

    def _copies(self, given: Any) -> list[Array] | None:
        try:
            return arrays_of(given) if self._models and self._runs_left else None
        except Exception:
            return None

    def _compare(self, inputs: list[Array] | None, result: Any) -> None:
        if inputs is None:
            return
        self._runs_left -= 1
        findings = []
        for model in self._models:
            findings.append({"check": model.runtime, **self._finding(model, inputs, result)})
            if len(findings[-1]) == 1:
                break
        best = min(findings, key=lambda each: ("unknown" in each, "wrong" in each))
        if "wrong" in best:
            self._runs_left = 0
        self._emit("compared", best)

    def _finding(self, model: Model, inputs: list[Array], result: Any) -> dict[str, str]:
        """Empty if the model's runtime agrees."""
        try:
            outputs, expected = arrays_of(result), model.run(inputs)
            if len(outputs) != len(expected):
                raise UnfitError(f"it has {len(expected)} outputs, and TVM's function {len(outputs)}")
            types = " ".join(
                [self._source, model.types(), *(str(each.dtype) for each in (*inputs, *expected))]
            )
            tolerance = rounding.tolerance(types)
            for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
                if ours.shape != theirs.shape:
                    what, detail = "shape", f"{ours.shape} for {theirs.shape}"
                elif (wrong := _apart(ours, theirs, tolerance)).any():
                    if _apart(model.run(inputs)[index], theirs, tolerance).any():
                        raise UnfitError("it gives another result each time")
                    # A few of many values may lie on a step, as of `floor`, where rounding decides.
                    if (
                        wrong.mean() < _FEW
                        and _apart(model.run(_nudged(inputs))[index], theirs, tolerance).any()
                    ):
                        continue
                    what = "values"
                    detail = f"{wrong.sum()} of {wrong.size}, first {ours[wrong][0]} for {theirs[wrong][0]}"
                elif ours.dtype != theirs.dtype and ".dtype" in self._source:
                    what, detail = "type", f"{ours.dtype} for {theirs.dtype}"
                else:
                    continue
                if _OWN_GRAPH.search(self._source):
                    raise UnfitError("the script builds a graph of its own too")
                return {"wrong": f"output {index} has the wrong {what}", "detail": detail}
        except Exception as error:
            return {"unknown": str(error).strip().partition("\n")[0][:200] or type(error).__name__}
        return {}


def install(source: str, emit: Emit) -> None:
    comparer = _Comparer(source, emit)
    for module, name, kind in _IMPORTERS:
        after_import(module, functools.partial(comparer.watch_importer, name, kind))
    after_import("tvm.runtime.vm", comparer.watch_machine)


def _apart(ours: Array, theirs: Array, tolerance: float) -> Array:
    """Which elements differ by more than rounding."""
    numpy = importlib.import_module("numpy")
    if ours.dtype.kind in "biu" and theirs.dtype.kind in "biu":
        return numpy.asarray(ours != theirs)
    ours, theirs = ours.astype("float64"), theirs.astype("float64")
    sizes = abs(theirs[numpy.isfinite(theirs) & (theirs != 0)])
    scale = max(numpy.median(sizes) if sizes.size else 0, rounding.SMALLEST_SCALE)
    return numpy.asarray(~numpy.isclose(ours, theirs, tolerance, tolerance * scale, equal_nan=True))


def _nudged(inputs: list[Array]) -> list[Array]:
    return [each * each.dtype.type(1 + 1e-4) if each.dtype.kind == "f" else each for each in inputs]
