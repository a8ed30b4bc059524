# /// script
# [tool.tvm-repro]
# title = "A size of 4 * (a * b * c * d), from a parameter's dimensions, reaches VMShapeLower uncomputed"
# status = "open"
# fails-with = { message = "(slot->value_computed) is false" }
# ///
"""Fusion moves the broadcast above the match_cast that names the four dimensions of `image`."""

import numpy as np
import tvm
from tvm import relax, te
from tvm.script import relax as R

dims = [te.var(name, "int64") for name in "abcd"]
level = relax.Var("level", R.Tensor((1,), "float32"))
image = relax.Var("image", R.Tensor(ndim=4, dtype="float32"))
builder = relax.BlockBuilder()
with builder.function("main", [level, image]):
    with builder.dataflow():
        grown = builder.emit(relax.op.exp(level))
        builder.match_cast(image, R.Tensor(dims, "float32"))
        out = builder.emit_output(relax.op.broadcast_to(grown, relax.ShapeExpr(dims)))
    builder.emit_func_output(out)

target = tvm.target.Target("llvm")
built = tvm.compile(builder.get(), target, relax_pipeline=relax.get_default_pipeline(target))
args = [tvm.runtime.tensor(np.zeros(shape, "float32")) for shape in ((1,), (1, 2, 3, 5))]
got = relax.VirtualMachine(built, tvm.cpu())["main"](*args)
np.testing.assert_allclose(got.numpy(), np.ones((1, 2, 3, 5)), rtol=1e-5)
