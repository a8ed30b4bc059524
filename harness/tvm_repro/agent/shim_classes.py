"""Stand-ins for classes that TVM removed. Each builds and recognises only what it can do faithfully."""

from collections.abc import Callable
from typing import Any, NoReturn

from .shim_script import find


def _refuse(what: str) -> NoReturn:
    # An AttributeError at the script's line is judged incompatible, which is the truth.
    raise AttributeError(f"this TVM has no equivalent of {what}", name=what, obj=find("tvm"))


def _stand_in(name: str, make: Callable[..., Any] | None, matches: Callable[[Any], bool] | None) -> type:
    class StandIn(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return make(*args, **kwargs) if make else _refuse(f"constructing a {name}")

        def __instancecheck__(cls, value: Any) -> bool:
            return matches(value) if matches else _refuse(f"testing for a {name}")

    return StandIn(name, (), {"__module__": "tvm"})


def _is_tensor(value: Any) -> bool:
    return isinstance(value, find("tvm.runtime.Tensor") or find("tvm.nd.NDArray"))


def tensor_constant(generic: Any) -> type:
    def make(data: Any, ty: Any = None, span: Any = None, *, struct_info: Any = None) -> Any:
        return find("tvm.relax._ffi_api.MakeTensorConst")(data, struct_info if ty is None else ty, span)

    return _stand_in("Constant", make, lambda value: isinstance(value, generic) and _is_tensor(value.value))


def generic_constant(constant: Any) -> type:
    def make(value: Any, ty: Any, span: Any = None) -> Any:
        return constant(value, ty, span) if _is_tensor(value) else _refuse("a GenericConst of a non-tensor")

    return _stand_in("GenericConst", make, lambda value: isinstance(value, constant))


def prim_expr(is_prim_expr: Any) -> type:
    return _stand_in("PrimExpr", None, is_prim_expr)


def prim_call(call: Any) -> type:
    def make(dtype: Any, op: Any, args: Any, attrs: Any = None, span: Any = None) -> Any:
        return call(op, args, attrs=attrs, span=span, ret_ty=str(dtype))

    is_prim_expr = find("tvm.ir.is_prim_expr")
    return _stand_in("Call", make, lambda value: isinstance(value, call) and is_prim_expr(value))


def prim_value(convert: Any) -> type:
    def make(value: Any, span: Any = None) -> Any:
        # The two APIs give a Python float or bool different dtypes.
        return (
            _refuse("a PrimValue of a float or bool") if isinstance(value, float | bool) else convert(value)
        )

    return _stand_in("PrimValue", make, None)


def prim_struct_info(prim_type: Any) -> type:
    def make(dtype: Any = None, value: Any = None, span: Any = None) -> Any:
        if value is not None or not isinstance(dtype, str):
            _refuse("a PrimStructInfo with a value")
        return prim_type(dtype)

    return _stand_in("PrimStructInfo", make, lambda value: isinstance(value, prim_type))


def buffer_type(tensor: Any) -> Any:
    """Only for Python, which evaluates a signature too. TVM's parser gets a translation of its own."""

    def make(shape: Any, dtype: Any = "float32", *others: Any, **named: Any) -> Any:
        return None if others or named else tensor(shape, dtype)

    return make


def dynamic(variable: Any) -> Any:
    return lambda name, dtype="int64": variable(name, dtype)


def alloc_tensor(alloc_buffer: Any) -> Any:
    def make(*, ty_args: Any) -> Any:
        (kind,) = ty_args
        return alloc_buffer(kind.shape, kind.dtype, scope=kind.scope())

    return make


def build(compile_module: Any) -> Any:
    """What it gave could be called by name, as an executable can."""
    return lambda mod, target=None: compile_module(mod, target)
