"""Scripts from each side of the split, on the real core wheel and on a release from before it."""

import pytest

from tests.standins.releases import own_wheels, split_release
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench

SPLIT = "0.28.0"

BLOCKS = """
import numpy as np
import tvm
from tvm import tir
from tvm.script import ir as I, tir as T

@I.ir_module
class Mod:
    @T.prim_func
    def rows(a: T.handle, b: T.handle):
        T.func_attr({"global_symbol": "rows", "tir.noalias": True})
        n = T.int32()
        A = T.match_buffer(a, (n, 3))
        B = T.match_buffer(b, (n,), dtype="float32")
        twice = T.alloc_buffer((n, 3), "float32")
        for i, j in T.grid(n, 4):
            with T.block("twice"):
                T.where(j < 3)
                vi = T.axis.spatial(n, i)
                vj = T.axis.spatial(3, j)
                value: T.float32 = A[vi, vj] * T.float32(2)
                twice[vi, vj] = value
        for i, k in T.grid(n, 3):
            with T.block("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(twice[vi, vk])
                T.writes(B[vi])
                with T.init():
                    B[vi] = T.float32(0)
                B[vi] = B[vi] + twice[vi, vk]

assert isinstance(Mod["rows"], tir.PrimFunc) and tir.IntImm("int32", 2).value == 2
a = tvm.nd.array(np.arange(6, dtype="float32").reshape(2, 3), tvm.device("cpu"))
b = tvm.nd.array(np.ones(2, "float32"), tvm.cpu())
tvm.build(Mod, target="llvm -num-cores=1")["rows"](a, b)
assert b.numpy().tolist() == [6, 24]
"""

LOOPS = """
import numpy as np
import tvm
from tvm.script import tirx as T

@T.prim_func(s_tir=True)
def grow(a: T.Buffer((4,), "float32")):
    for i in T.serial(4):
        a[i] = a[i] + T.float32(1)

a = tvm.runtime.tensor(np.zeros(4, "float32"))
tvm.compile(grow, target="llvm")(a)
assert a.numpy().tolist() == [1] * 4
"""

TENSORS = """
import numpy as np
import tvm_tirx
from tvm_tirx import tirx
from tvm_tirx.script import ir as I, tirx as T
from tvm_tirx.sym import Analyzer

n = T.dynamic("n", "int32")

@I.ir_module
class Mod:
    @T.function
    def grow(a: T.Tensor((n,), "float32")):
        step = T.alloc_tensor(ty_args=[T.Tensor((1,), "float32")])
        step[0] = T.float32(2)
        for i in range(n):
            a[i] = a[i] + step[0]

assert isinstance(Mod["grow"], tirx.Function)
assert Analyzer().can_prove_equal(tvm_tirx.ir.IntImm("int32", 1), 1)
a = tvm_tirx.runtime.tensor(np.zeros(3, "float32"))
tirx.compile(Mod, "llvm")["grow"](a)
assert a.numpy().tolist() == [2] * 3
"""

SCHEDULABLE = """
import tvm
from tvm.relax import script as R
from tvm.s_tir import script as Ts
from tvm_tirx.script import ir as I, tirx as T

@I.ir_module
class Mod:
    @Ts.function(private=True)
    def copy(a: T.Tensor((4,), "float32"), b: T.Tensor((4,), "float32")):
        middle = Ts.sblock_alloc_tensor((4,))
        for i in range(4):
            with Ts.sblock("copy"):
                v = Ts.axis.remap("S", [i])
                b[v] = a[v]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return x

assert "global_symbol" not in Mod["copy"].attrs
tvm.s_tir.Schedule(Mod["copy"]).get_sblock("copy")
"""


@pytest.fixture(scope="module")
def run(new_settings, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in split_release(tmp_path_factory.mktemp("index")).items():
            patch.setenv(name, value)
        with open_workbench(own_wheels(new_settings())) as bench:
            yield lambda source, spec: bench.runner.one(
                Job(make_case("case", File.of("case.py", source.encode())), parse_spec(spec))
            )


@pytest.mark.parametrize(
    ("source", "spec", "shim"),
    [
        (BLOCKS, SPLIT, "T.match_buffer -> a parameter's type"),
        (BLOCKS, "0.26.0", "x = e -> x: T.let = e"),
        (LOOPS, SPLIT, "T.prim_func -> T.function"),
        (TENSORS, "0.26.0", "T.function -> T.prim_func"),
        (SCHEDULABLE, "0.27.0.post1", "s_tir=True added"),
    ],
    ids=["0.21-on-split", "0.21-on-0.26", "0.26-on-split", "split-on-0.26", "s_tir-on-0.27"],
)
def test_a_script_passes_across_the_split(run, source, spec, shim):
    outcome = run(source, spec)
    assert outcome.verdict == "pass", (outcome.judgement, outcome.observations[-1].output)
    assert shim in outcome.shims


def test_a_script_for_the_core_needs_no_shim_there(run):
    outcome = run(TENSORS, SPLIT)
    assert (outcome.verdict, outcome.shims) == ("pass", ()), outcome.observations[-1].output


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("[6, 24]", "[6, 25]", "bug"),
        ("(a, (n, 3))", "(a, (n, 3), strides=(3, 1))", "incompatible"),
        ("* T.float32(2)", "* T.no_such_op(2)", "incompatible"),
        ("* T.float32(2)", "* no_such_name", "invalid"),
    ],
)
def test_a_failure_on_the_core_is_judged_as_on_a_release(run, old, new, verdict):
    outcome = run(BLOCKS.replace(old, new), SPLIT)
    assert outcome.verdict == verdict, (outcome.judgement, outcome.observations[-1].output)
