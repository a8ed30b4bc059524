"""Scripts from each side of a rename, judged on real wheels."""

import pytest

OLD, MIDDLE, NEW = "0.25.0.post1", "0.26.0", "0.27.0.post1"

BEFORE_TIRX = """
import numpy as np
import tvm
import tvm.tir.transform as passes
from tvm import relax, tir
from tvm.arith.analyzer import Analyzer
from tvm.ffi import register_global_func
from tvm.script import ir as I, relax as R, tir as T

passes.VectorizeLoop, passes.DefaultGPUSchedule

@I.ir_module
class Mod:
    @T.prim_func(private=True)
    def grow(a: T.Buffer((4,), "float32"), b: T.Buffer((4,), "float32")):
        T.func_attr({"tir.noalias": True})
        middle = T.alloc_buffer((4,), "float32")
        for i in range(4):
            with T.block("first"):
                v = T.axis.remap("S", [i])
                middle[v] = a[v] + T.float32(1)
        for i in range(4):
            with T.block("second"):
                v = T.axis.remap("S", [i])
                b[v] = middle[v] * T.float32(2)

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        y = R.call_tir(Mod.grow, (x,), out_sinfo=R.Tensor((4,), "float32"))
        return y

assert Mod["grow"].attrs["tirx.noalias"]
schedule = tir.Schedule(Mod["grow"])
schedule.compute_inline(schedule.get_block("first"))
built = tvm.compile(Mod, target="llvm -num-cores=2 -keys=cpu,mine")
got = relax.VirtualMachine(built, tvm.cpu())["main"](tvm.nd.array(np.arange(4, dtype="float32")))
assert isinstance(got, tvm.nd.NDArray) and got.numpy().tolist() == [2, 4, 6, 8]
assert list(tvm.target.Target("llvm -keys=cpu,mine").keys) == ["cpu", "mine"]
try:
    tvm.target.Target("no_such_kind")
except tvm.TVMError:
    pass
else:
    raise AssertionError("an unknown kind was accepted")
"""

STRUCT_INFO = """
import numpy as np
import tvm
from tvm import relax, tirx

v = relax.Var("v", struct_info=relax.TensorStructInfo([2], "float32"))
assert v.name_hint == "v" and isinstance(v.struct_info, relax.TensorStructInfo)
i = tirx.Var("i", dtype="int32")
assert (i + 1).dtype == "int32" and isinstance(i, tirx.PrimExpr) and not isinstance(v, tirx.PrimExpr)
assert isinstance(tirx.Call("float32", "tirx.exp", [tirx.const(1.0)]), tirx.Call)
c = relax.Constant(tvm.runtime.tensor(np.ones(2)))
assert isinstance(c, relax.Constant) and not isinstance(v, relax.Constant) and c.data.numpy()[0] == 1
"""

TYPES = """
import numpy as np
import tvm
from tvm import relax
from tvm.script import relax as R

v = relax.Var("v", relax.TensorType([2], "float32"))
assert v.name == "v" and isinstance(v.ty, relax.TensorType)
assert tvm.ir.GenericConst(tvm.runtime.tensor(np.ones(2, "float32")), v.ty).value.numpy()[0] == 1
import tvm.sym.analyzer

@R.function
def main(x: R.Tensor((2,), "float32")):
    y = R.call_pure_packed("f", x, ty_args=R.Tensor((3,), "float32"))
    return y

assert main.ret_ty.shape[0] == 3
"""

SPLIT_PACKAGE = """
import tvm
import tvm_tirx
from tvm_tirx.target import Target

a = tvm.te.placeholder((4,))
kernel = tvm.te.create_function([a, tvm.te.compute((4,), lambda i: a[i])])
tvm.compile(tvm_tirx.IRModule({"main": kernel}), Target("llvm"))
"""

# Code compiled under a file name inside the package counts as TVM's own.
AS_TVM = """
import tvm
def as_tvm(code):
    exec(compile(code, tvm.__path__[0] + "/stale.py", "exec"), {"tvm": tvm, "__name__": "tvm.stale"})
"""


@pytest.mark.parametrize(
    ("source", "spec", "shim"),
    [
        (BEFORE_TIRX, OLD, "T.block -> T.sblock"),
        (BEFORE_TIRX, NEW, "out_sinfo= -> out_ty="),
        (STRUCT_INFO, MIDDLE, ".struct_info -> .ty"),
        (STRUCT_INFO, NEW, "relax.Constant -> ir.GenericConst"),
        (TYPES, OLD, "relax.TensorType -> relax.TensorStructInfo"),
        ('import tvm\ntvm.target.Target("llvm -num-cores=2")', MIDDLE, "target string -> JSON"),
        (SPLIT_PACKAGE, NEW, "tvm_tirx -> tvm"),
    ],
    ids=["tir-0.25", "tir-0.27", "struct-info-0.26", "struct-info-0.27", "types-0.25", "target", "split"],
)
def test_a_script_from_across_a_rename_passes_only_with_shims(judge, source, spec, shim):
    assert judge(source, spec, shims=False).verdict == "incompatible"
    outcome = judge(source, spec)
    assert outcome.verdict == "pass", outcome.reason
    assert shim in outcome.shims


def test_an_annotated_assignment_keeps_its_old_meaning(judge):
    source = """
import tvm
from tvm.script import tir as T

@T.prim_func
def square_of_next(k: T.int64):
    following: T.int64 = k + T.int64(1)
    T.call_packed("testing.keep", following * following)

kept = []
tvm.register_global_func("testing.keep", lambda value: kept.append(value))
tvm.compile(square_of_next, target="llvm")(6)
assert kept == [49]
"""
    assert [judge(source, spec).verdict for spec in (OLD, NEW)] == ["pass", "pass"]


def test_a_script_that_needs_no_shim_uses_none(judge):
    outcome = judge(STRUCT_INFO, OLD)
    assert (outcome.verdict, outcome.shims) == ("pass", ())


def test_a_wrong_result_behind_a_rename_is_a_bug(judge):
    outcome = judge("from tvm.arith import Analyzer\nassert Analyzer().can_prove_equal(1, 2)", NEW)
    assert (outcome.verdict, outcome.shims) == ("bug", ("tvm.arith -> tvm.sym",))


def test_tvm_keeps_its_own_meaning_of_a_reused_name(judge):
    old_meaning = "assert not isinstance(tvm.relax.TensorType(ndim=3), tvm.relax.StructInfo)"
    source = f"{AS_TVM}tvm.relax.TensorType([8])\nas_tvm({old_meaning!r})"
    assert judge(source, OLD).verdict == "pass"


@pytest.mark.parametrize("stale", ["import tvm.arith", "tvm.arith", "tvm.relax.Var('v').name_hint"])
def test_a_stale_name_inside_tvm_still_fails(judge, stale):
    outcome = judge(f"{AS_TVM}import tvm.arith\ntvm.relax.Var('v').name_hint\nas_tvm({stale!r})", NEW)
    assert outcome.verdict != "pass"
    assert "tvm.arith -> tvm.sym" in outcome.shims


@pytest.mark.parametrize(
    "line",
    [
        "tvm.tir.SizeVar('n', 'int32')",
        "import tvm.tir.no_such_module",
        "tvm.relax.Var('v').name_hint.upper(), tvm.relax.Var('v').no_such_member",
        "tvm.relax.op.call_pure_packed('f', sinfo_args=[], no_such_keyword=1)",
        "isinstance(1, tvm.relax.PrimValue)",
        "tvm.target.Target('llvm -no-such-option=1')",
    ],
)
def test_what_has_no_equivalent_is_never_a_bug_or_a_pass(judge, line):
    assert judge(f"import tvm.tir\n{line}", MIDDLE).verdict == "incompatible"


def test_a_keyword_that_tvm_would_swallow_is_translated(judge):
    source = """
from tvm.script import relax as R

@R.function(pure=False)
def main(x: R.Tensor((2,), "float32")):
    y = R.call_packed("f", x, sinfo_args=R.Tensor((2,), "float32"))
    return y

assert "R.Any" not in main.script()
"""
    outcome = judge(source, MIDDLE)
    assert (outcome.verdict, outcome.shims) == ("pass", ("sinfo_args= -> ty_args=",))


def test_an_old_test_file_runs_with_the_helpers_that_tvm_has_dropped(judge):
    source = """
import pytest, tvm, tvm.testing
from tvm.contrib import utils

number, twice = tvm.testing.parameters((1, 2), (3, 6))
seen = []

@tvm.testing.requires_llvm
@tvm.testing.parametrize_targets("llvm", "cuda")
def test_it(number, twice, target, dev):
    assert tvm.ir.structural_equal(tvm.tirx.const(number) * 2, tvm.tirx.const(twice))
    assert target == "llvm" and dev == tvm.cpu()

@tvm.testing.requires_cuda_compute_version(8)
def test_gpu():
    raise AssertionError

if __name__ == "__main__":
    tvm.testing.main()
"""
    outcome = judge(source, NEW)
    assert (outcome.verdict, outcome.observations[0].tests) == ("pass", 2), outcome.observations[0].output
