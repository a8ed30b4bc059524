"""Runs an ONNX or torch model in its own runtime, on the arguments that TVM's function was given."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from typing import Any

Array = Any
"""A numpy array. The agent imports numpy only where a case has it."""
_RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")


class UnfitError(Exception):
    """The model cannot say what this run should give."""


class Model:
    """A model that the script has imported into TVM."""

    runtime: str

    def __init__(self, model: Any) -> None:
        self._model = model

    def run(self, arguments: list[Array]) -> list[Array]:
        raise NotImplementedError

    def types(self) -> str:
        """A text that names the types of number which it computes with."""
        raise NotImplementedError

    def _inputs(self, arguments: list[Array], count: int, weights: Any) -> list[Array]:
        """The model's inputs. TVM's function may take its weights after them."""
        if len(arguments) < count:
            raise UnfitError(f"it takes {count} inputs, and TVM's function {len(arguments)}")
        if len(arguments) > count:
            own = {each.tobytes() for each in arrays_of(list(weights))}
            if any(each.tobytes() not in own for each in arguments[count:]):
                raise UnfitError("TVM's function was given other weights than the model's")
        return [each.copy() for each in arguments[:count]]


class OnnxModel(Model):
    """Run by ONNX Runtime, or where the case lacks that by ONNX's reference evaluator."""

    def __init__(self, model: Any) -> None:
        # The script may go on to change its own.
        super().__init__(type(model)())
        self._model.CopyFrom(model)
        self.runtime = "onnxruntime" if importlib.util.find_spec("onnxruntime") else "onnx"

    def run(self, arguments: list[Array]) -> list[Array]:
        graph = self._model.graph
        if any(node.op_type.startswith(_RANDOM_OPERATORS) for node in graph.node):
            raise UnfitError("it draws random numbers")
        fixed = {each.name for each in graph.initializer}
        names = [each.name for each in graph.input if each.name not in fixed]
        weights = map(importlib.import_module("onnx.numpy_helper").to_array, graph.initializer)
        inputs = self._inputs(arguments, len(names), weights)
        return arrays_of(self._session.run(None, dict(zip(names, inputs, strict=True))))

    def types(self) -> str:
        graph = self._model.graph
        casts = [each.i for node in graph.node for each in node.attribute if each.name == "to"]
        codes = {*casts, *(each.data_type for each in graph.initializer)}
        return " ".join(map(importlib.import_module("onnx").TensorProto.DataType.Name, codes))

    @functools.cached_property
    def _session(self) -> Any:
        if self.runtime == "onnx":
            return importlib.import_module("onnx.reference").ReferenceEvaluator(self._model)
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            return runtime.InferenceSession(self._model.SerializeToString(), options)
        except Exception as error:
            if "IR version" not in str(error):
                raise
        # A new onnx stamps each model with a version that the runtime may not know yet.
        self._model.ir_version = 10
        return runtime.InferenceSession(self._model.SerializeToString(), options)


class TorchModel(Model):
    """An exported program, or a module that torch.fx has traced."""

    runtime = "torch"

    def run(self, arguments: list[Array]) -> list[Array]:
        torch = importlib.import_module("torch")
        trees = importlib.import_module("torch.utils._pytree")
        model = self._model
        weights = [*model.parameters(), *model.buffers(), *getattr(model, "constants", {}).values()]
        if exported := hasattr(model, "graph_signature"):
            count = len(model.graph_signature.user_inputs)
        else:
            count = sum(node.op == "placeholder" for node in model.graph.nodes)
        inputs = [torch.from_numpy(each) for each in self._inputs(arguments, count, weights)]
        given, named = trees.tree_unflatten(inputs, model.call_spec.in_spec) if exported else (inputs, {})
        with torch.no_grad():
            return arrays_of(trees.tree_leaves(self._module(*given, **named)))

    def types(self) -> str:
        return " ".join({str(each.dtype) for each in self._model.parameters()})

    @functools.cached_property
    def _module(self) -> Any:
        return self._model.module() if hasattr(self._model, "graph_signature") else self._model


def arrays_of(value: Any) -> list[Array]:
    """Copies of the tensors in a value of TVM's, torch's or numpy's, however they are nested."""
    numpy = importlib.import_module("numpy")
    if hasattr(value, "detach"):
        value = value.detach()
    if hasattr(value, "numpy"):
        return [numpy.array(value.numpy())]
    if isinstance(value, numpy.ndarray | numpy.generic | int | float) or "Shape" in type(value).__name__:
        return [numpy.array(value)]
    if isinstance(value, str):
        raise UnfitError("it has a text among its values")
    return [array for each in value for array in arrays_of(each)]
