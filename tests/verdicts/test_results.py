"""Scripts that only print their results, run a model, or ask for a GPU."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvm_repro.repros.case import File, make_case
from tvm_repro.verdicts.judge import judge as judge_observation
from tvm_repro.verdicts.observation import Observation


def script(body, *metadata):
    lines = ["/// script", "[tool.tvm-repro]", *metadata, "///"]
    return "".join(f"# {line}\n" for line in lines) + f"import sys\nimport numpy as np\nimport tvm\n{body}\n"


def printed(output, actual=None, expected=None, body=""):
    shown = {"actual": actual, "expected": expected}
    keys = [f"prints.{name} = {json.dumps(text, ensure_ascii=False)}" for name, text in shown.items() if text]
    case = make_case("case", File.of("case.py", script(body, 'imported = "x"', *keys).encode()))
    return judge_observation(case, Observation(0, 1, output))


BIG = "python: 72057594037927939\ntvm: {}"
SIDES = "ORT output:\n[[{}  2. ]\n [3.   4. ]]\nTVM output:\n[[{}  2. ]\n [3.   4. ]]"
RANDOM = "x = np.random.rand(4)"
# What it prints, what the report shows and expects, and the script.
OUTPUTS = {
    "the same low bits lost": ((BIG.format(72057594037927936),) * 2, "bug"),
    "the low bits kept": ((BIG.format(72057594037927939), BIG.format(72057594037927936)), "pass"),
    "other random inputs, wrong": ((SIDES.format(0.7, 0.1), SIDES.format(1.5, 0.2), None, RANDOM), "bug"),
    "other random inputs, right": (
        (SIDES.format(0.7, 0.7000001), SIDES.format(1.5, 0.2), None, RANDOM),
        "pass",
    ),
    "a report of rounding": ((SIDES.format(0.7, 0.7000001),) * 2, "pass"),
    "half precision": ((SIDES.format(0.7, 0.702), SIDES.format(0.7, 0.9), None, "'float16'"), "pass"),
    "torch's four decimals": (("torch: tensor([0.0123])\ntvm: [0.01234567]", "torch: 1\ntvm: 2"), "pass"),
    "a lost nan": (("onnxruntime [nan] tvm [0.]", "onnxruntime [nan] tvm [0.]"), "bug"),
    "another wrong result of the same inputs": (
        ("ort [1. nan] tvm [1. 0.]", "ort [1. nan] tvm [nan nan]"),
        "different",
    ),
    "a kept nan": (("onnxruntime [nan] tvm [nan]", "onnxruntime [nan] tvm [0.]"), "pass"),
    "a shape": (("torch shape (2, 1)\ntvm shape (2,)",) * 2, "bug"),
    "a largest difference": (("max diff: 0.31", "max diff: 0.52", None, RANDOM), "bug"),
    "a tiny difference": (("max diff: 2.4e-07", "max diff: 0.52", None, RANDOM), "pass"),
    "an agreement": (("x = 3\nallclose: True", "x = 4\nallclose: False", None, RANDOM), "pass"),
    "the actual output": (("[1 0]", "$ python bug.py\n[1 0]", "[1 2]"), "bug"),
    "the expected output": (("[12:00:01] a.cc:1: Warning: 3\n[1 2]", "[1 0]", "[1 2]"), "pass"),
    "neither": (("[1 7]", "[1 0]", "[1 2]"), "different"),
    "neither, with random inputs": (("[1 7]", "[1 0]", "[1 2]", RANDOM), "invalid"),
    "not the expected output": (("tvm: [1 0]", None, "[1 2]"), "bug"),
    "an alarm": (("built\nMISMATCH", "built\nMISMATCH"), "bug"),
    "no alarm": (("built\nfine", "built\nMISMATCH"), "pass"),
    "only announcements": (("compiling\ndone",) * 2, "invalid"),
    "nothing": (("", "tvm: 3"), "invalid"),
    "side by side, with no report": (("TVM version: 0.26.0\nnumpy: [1 2]\ntvm: [1 3]",), "bug"),
    "agreeing, with no report": (("numpy time: 3\ntvm time: 4\nnumpy: [1 2]\ntvm: [1. 2.]",), "pass"),
    "one number, with no report": (("tvm: 3",), "invalid"),
}


@pytest.mark.parametrize(("texts", "verdict"), OUTPUTS.values(), ids=OUTPUTS)
def test_printed_results_are_judged(texts, verdict):
    judgement = printed(*texts)
    assert (judgement.verdict, judgement.check) == (verdict, None if verdict == "invalid" else "output")


@given(st.lists(st.floats(width=32), min_size=1, max_size=5), st.text("tvm ort:0.e-\n[]nainf", max_size=40))
def test_equal_results_are_never_a_bug_and_no_text_is_an_error(values, noise):
    assert printed(f"ort: {values}\ntvm: {values}", "ort: 1\ntvm: 2").verdict == "pass"
    printed(noise, f"x{noise[::-1]}")


ONNX = """
from onnx import TensorProto, helper, numpy_helper
from tvm.relax.frontend.onnx import from_onnx
info = lambda name: helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])
nodes = [helper.make_node("Mul", ["x", "w"], ["t"]), helper.make_node("{}", ["t"], ["y"])]
weights = numpy_helper.from_array(np.ones(3, "f"), "w")
graph = helper.make_graph(nodes, "g", [info("x")], [info("y")], [weights])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])
module, _ = tvm.relax.frontend.detach_params(from_onnx(model, keep_params_in_input=True))
vm = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
given = [tvm.runtime.tensor(np.array(each, "f")) for each in ([np.nan, -2.7, 3], [{}] * 3)]
{}
"""
CALL = 'vm["main"](*given)'
STATEFUL = 'vm.set_input("main", *given); vm.invoke_stateful("main"); vm.get_outputs("main")'
MODELS = {
    "a wrong sign of nan": (ONNX.format("Sign", 1, CALL), "bug", "onnx"),
    "the same, by the machine's state": (ONNX.format("Sign", 1, STATEFUL), "bug", "onnx"),
    "a right result": (ONNX.format("Exp", 1, CALL), "pass", "onnx"),
    "other weights": (ONNX.format("Exp", 2, CALL), "invalid", None),
    "no run": (ONNX.format("Sign", 1, ""), "invalid", None),
}


@pytest.mark.parametrize(("body", "verdict", "check"), MODELS.values(), ids=MODELS)
def test_an_onnx_model_is_held_against_its_own_runtime(judge, body, verdict, check):
    judgement = judge(script(body, "compare = true")).judgement
    assert (judgement.verdict, judgement.check) == (verdict, check), judgement


def test_a_torch_model_is_held_against_torch(judge):
    body = """
import torch
from tvm.relax.frontend.torch import from_exported_program
x = torch.rand(2, 3)
module = from_exported_program(torch.export.export(torch.nn.Linear(3, 2), (x,)))
vm = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
vm["main"](tvm.runtime.tensor(x.numpy()))
"""
    judgement = judge(script(body, "compare = true")).judgement
    assert (judgement.verdict, judgement.check) == ("pass", "torch"), judgement


GRAPH = """
from tvm.script import relax as R
@R.function
def main(x: R.Tensor((2,), "float32")):
    return R.add(x, x)
built = tvm.compile(tvm.IRModule({"main": main}), TARGET)
"""
RUN = """
x = tvm.runtime.tensor(np.ones(2, "float32"), tvm.cuda())
assert tvm.relax.VirtualMachine(built, tvm.cuda())["main"](x).numpy()[0] == {}, "wrong sum"
"""
BOUND = """
from tvm.script import tirx as T
@T.prim_func(s_tir=True)
def fill(a: T.Buffer((4,), "float32")):
    for i in T.thread_binding(4, "threadIdx.x"):
        a[i] = a[i] * a[i]
tvm.compile(fill, "cuda")(tvm.runtime.empty((4,), "float32", tvm.device("cuda")))
"""
CUDA = GRAPH.replace("TARGET", '"cuda"')
GPUS = {
    "a failure of the compile": (BOUND.replace("float32", "float64x8"), "float64x8", "bug", "cuda"),
    "a compile alone": (
        f"{CUDA}assert 'void' in built.mod.imports[0].imports[0].inspect_source()",
        "x",
        "pass",
        "cuda",
    ),
    "a run": (CUDA + RUN.format(2), "wrong sum", "pass", "llvm"),
    "a run that fails": (CUDA + RUN.format(3), "wrong sum", "bug", "llvm"),
    "a back end that is missing": (GRAPH.replace("TARGET", '"vulkan"'), "x", "pass", "llvm"),
    "a detected target": (
        GRAPH.replace("TARGET", "tvm.target.Target.from_device(tvm.cuda())"),
        "x",
        "pass",
        "llvm",
    ),
    "a kernel that only a GPU can run": (
        BOUND,
        "sum",
        "invalid",
        "llvm",
    ),
    "a skip": ("if not tvm.cuda().exist: sys.exit(0)\ntvm.tirx.const(1) // 0", "Divide", "bug", None),
}


@pytest.mark.parametrize(("body", "message", "verdict", "target"), GPUS.values(), ids=GPUS)
def test_llvm_stands_in_for_a_gpu_only_where_a_device_is_needed(judge, body, message, verdict, target):
    judgement = judge(script(body, "retarget = true", f'fails-with.message = "{message}"')).judgement
    assert (judgement.verdict, judgement.target) == (verdict, target), judgement
