"""Scripts that fail in every way, judged on a real wheel."""

import pytest

from tests.support import sleepers, unique_seconds
from tvm_repro.verdicts.blame import excuse_for
from tvm_repro.verdicts.observation import Frame, Raised

DIVIDE = "tvm.tirx.const(1) // 0"
KERNEL = """
from tvm.script import tirx as T
@T.prim_func
def f(a: T.Buffer((4,), "float32")):
    a[0] = {}
"""
GRAPH = """
from tvm.script import relax as R
@R.function
def f(x: R.Tensor((2,), "float32"), y: R.Tensor((3,), "float32")):
    return {}
"""
IF_MAIN = "if __name__ == '__main__':"
PYTEST = f"import pytest, tvm.testing\ndef test_it(): {{}}\n{IF_MAIN} tvm.testing.main()"
UNITTEST = "import unittest\nclass It(unittest.TestCase):\n    def test_it(self): {}\nunittest.main()"
POOL = "import concurrent.futures as f\ndef work(): {}\nf.ProcessPoolExecutor(1).submit(work).result()"
ON_GPU = "tvm.runtime.empty((4,), 'float32', tvm.cuda())"
TORN = "import ctypes\nctypes.string_at(0)"


def script(body, metadata=""):
    header = f"# /// script\n# [tool.tvm-repro]\n# {metadata}\n# ///\n" if metadata else ""
    return f"{header}import os, sys\nimport numpy as np\nimport tvm\n{body}\n"


def said(outcome):
    return f"{outcome.signature} {outcome.reason}"


TABLE = {
    "nothing wrong": ("assert tvm.tirx.const(1).value == 1", "pass", ""),
    "exit 0": ("sys.exit(0)", "pass", ""),
    "a check in C++": (DIVIDE, "bug", "Divide by zero"),
    "the script's assertion": ("assert 1 == 2, 'wrong sum'", "bug", "wrong sum"),
    "numpy's assertion": ("np.testing.assert_allclose(1, 2)", "bug", "Not equal to tolerance"),
    "an AttributeError inside TVM": ("tvm.relax.frontend.detach_params(3)", "bug", "AttributeError"),
    "an error under TVMScript": (GRAPH.format("R.add(x, y)"), "bug", "broadcast"),
    "exit 139 is no segfault": ("sys.exit(139)", "bug", "exit status 139"),
    "os._exit": ("os._exit(7)", "bug", "status 7"),
    "a syntax error": ("def f(:", "invalid", "syntax error: line 4"),
    "a stray return": ("return 1", "invalid", "syntax error"),
    "a mistyped variable": ("print(reslt)", "invalid", "line 4 (NameError"),
    "a mistyped numpy name": ("np.arnge(3)", "invalid", "arnge"),
    "a wrong numpy call": ("np.ones(3).reshape(2)", "invalid", "outside TVM"),
    "a typo in a callback": ("tvm.te.compute((4,), lambda i: j)", "invalid", "NameError"),
    "a typo in TVMScript": (KERNEL.format("b[0]"), "invalid", "TVMScript"),
    "a missing package": ("import left_pad", "invalid", "'left_pad'"),
    "a missing file": ("np.load('weights.npy')", "invalid", "needs a file"),
    "a missing library": ("tvm.runtime.load_module('model.so')", "invalid", "needs a file"),
    "input": ("input()", "invalid", "waits for input"),
    "an assertion of a GPU": ("assert tvm.cuda().exist", "invalid", "GPU"),
    "a test that is never called": (f"def test_it(): {DIVIDE}", "invalid", "never calls"),
    "a failure in a thread": (
        f"import threading\nthreading.Timer(0, lambda: {DIVIDE}).start()",
        "invalid",
        "swallows",
    ),
    "a bug in a process pool": (
        POOL.format("tvm.relax.frontend.detach_params(3)"),
        "bug",
        "at detach_params",
    ),
    "a check in a process pool": (POOL.format("assert 1 == 2, 'wrong sum'"), "bug", "wrong sum"),
    "a typo in a process pool": (POOL.format("prnt(1)"), "invalid", "NameError"),
    "a failure in a child process": (
        f"import multiprocessing as mp\np = mp.Process(target=lambda: {DIVIDE})\np.start()\np.join()",
        "bug",
        "Divide by zero",
    ),
    "a kernel for a GPU": (
        GRAPH.format("R.add(x, x)")
        + "\ntvm.relax.VirtualMachine(tvm.compile(tvm.IRModule({'f': f}), 'cuda'), tvm.cuda())",
        "invalid",
        "GPU",
    ),
    "an optional import": ("try: import left_pad\nexcept ImportError: pass", "pass", ""),
    "giving up at an import": (
        "try: import left_pad\nexcept ImportError: sys.exit(0)",
        "invalid",
        "left_pad",
    ),
    "pytest passes": (PYTEST.format("assert True"), "pass", ""),
    "a bug under pytest": (PYTEST.format(DIVIDE), "bug", "Divide by zero"),
    "a check under pytest": (PYTEST.format("assert 1 == 2"), "bug", "assert 1 == 2"),
    "a typo under pytest": (PYTEST.format("prnt(1)"), "invalid", "NameError"),
    "a missing name under pytest": (PYTEST.format("tvm.no_such_thing"), "incompatible", "no_such_thing"),
    "a skip under pytest": (PYTEST.format("pytest.skip()"), "invalid", "no test"),
    "pytest's status ignored": (
        f"import pytest\ndef test_it(): {DIVIDE}\n{IF_MAIN} pytest.main([__file__])",
        "bug",
        "Divide",
    ),
    "unittest passes": (UNITTEST.format("self.assertEqual(1, 1)"), "pass", ""),
    "a check under unittest": (UNITTEST.format("self.assertEqual(1, 2)"), "bug", "assertEqual"),
    "a typo under unittest": (UNITTEST.format("prnt(1)"), "invalid", "NameError"),
    "a GPU": (ON_GPU, "invalid", "GPU"),
    "a swallowed failure": (
        f"try:\n    {DIVIDE}\nexcept Exception as e:\n    print(e)",
        "invalid",
        "swallows",
    ),
    "a required failure": (
        f"try:\n    {DIVIDE}\nexcept RuntimeError:\n    pass\nelse:\n    raise AssertionError",
        "pass",
        "",
    ),
    "a crash outside TVM": (TORN, "invalid", "outside TVM"),
    "a missing name": ("tvm.relax.no_such_thing()", "incompatible", "no_such_thing"),
    "a missing module": ("import tvm.gone", "incompatible", "tvm.gone"),
    "a missing import": ("from tvm.relax import Nothing", "incompatible", "Nothing"),
    "a missing keyword": ("tvm.te.placeholder((1,), colour=1)", "incompatible", "colour"),
    "a function that became a module": ("tvm.tirx.layout(1)", "incompatible", "not callable"),
    "a missing method": ("tvm.IRModule().no_such_method()", "incompatible", "no_such_method"),
    "a missing name in TVMScript": (KERNEL.format("T.no_such_op(1)"), "incompatible", "no_such_op"),
    "a missing keyword in TVMScript": (GRAPH.format("R.abs(x, colour=1)"), "incompatible", "colour"),
    "a huge array": ("np.ones(1 << 40)", "limit", "memory"),
    "a huge tensor": ("tvm.runtime.empty((1 << 40,), 'float32')", "limit", "memory"),
    "a kill": ("os.kill(os.getpid(), 9)", "limit", "killed"),
    "a full disk": ("with open('/dev/full', 'w') as f: f.write('x')", "limit", "disk"),
    "a huge file": ("open('big', 'w').truncate(1 << 40)", "limit", "disk"),
    "a stop from outside": ("os.kill(os.getpid(), 15)", "error", "SIGTERM"),
}


@pytest.mark.parametrize(("body", "verdict", "words"), TABLE.values(), ids=TABLE)
def test_only_a_failure_of_tvm_or_of_a_check_is_a_bug(judge, body, verdict, words):
    outcome = judge(script(body))
    assert (outcome.verdict, words in said(outcome)) == (verdict, True), said(outcome)
    assert (outcome.reason is None) == (verdict in ("pass", "bug"))


STATED = {
    "message": (DIVIDE, 'fails-with = { message = "Divide by zero" }', "bug"),
    "another message": (DIVIDE, 'fails-with = { message = "Overflow" }', "different"),
    "base class": (DIVIDE, 'fails-with = { type = "RuntimeError" }', "bug"),
    "another class": (DIVIDE, 'fails-with = { type = "KeyError" }', "different"),
    "place": (DIVIDE, 'fails-with = { at = "const_fold.h" }', "bug"),
    "another place": (DIVIDE, 'fails-with = { message = "Divide", at = "legalize" }', "different"),
    "one of several": (DIVIDE, 'fails-with = [{ signal = "SIGFPE" }, { message = "Divide" }]', "bug"),
    "signal": ("os.abort()", 'fails-with = { signal = "SIGABRT" }', "bug"),
    "another signal": ("os.abort()", 'fails-with = { signal = "SIGSEGV" }', "different"),
    "a crash that became a refusal": (
        "tvm.tirx.IntImm('int32', [])",
        'fails-with = { signal = "SIGSEGV" }',
        "different",
    ),
    "output": ("print('MISMATCH')", 'fails-with = { output = "MISMATCH" }', "bug"),
    "other output": ("print('fine')", 'fails-with = { output = "MISMATCH" }', "pass"),
    "caught": (
        f"try:\n    {DIVIDE}\nexcept Exception:\n    pass",
        'fails-with = { message = "Divide" }',
        "bug",
    ),
    "a typo of the stated type": ("np.arnge", 'fails-with = { type = "AttributeError" }', "invalid"),
    "a control": (DIVIDE, "control = true", "different"),
    "a hang": ("while True: pass", "timeout = 0.3\n# fails-with = { hang = true }", "bug"),
    "a hang not stated": ("import time; time.sleep(99)", "timeout = 0.3", "timeout"),
}


@pytest.mark.parametrize(("body", "metadata", "verdict"), STATED.values(), ids=STATED)
def test_a_stated_failure_must_match(judge, body, metadata, verdict):
    outcome = judge(script(body, metadata))
    assert outcome.verdict == verdict, said(outcome)


@pytest.mark.parametrize("body", [DIVIDE, "os.abort()", KERNEL.format("T.no_such_op(1)"), "print(__name__)"])
def test_a_fork_and_a_new_interpreter_agree(judge, body):
    forked, cold = judge(script(body)), judge(script(body), cold=True)
    assert not cold.recalled
    assert cold.judgement == forked.judgement
    assert cold.observations[0].output == forked.observations[0].output


def test_leftover_children_end_with_their_case(judge):
    seconds = unique_seconds()
    body = f"import subprocess\nsubprocess.Popen(['sleep', '{seconds}'], start_new_session=True)"
    assert judge(script(body)).verdict == "pass"
    assert not sleepers(seconds)


def test_forks_do_not_share_random_numbers(judge):
    outcome = judge("import numpy.random, tvm\nprint(numpy.random.rand())", runs=2)
    assert len({observation.output for observation in outcome.observations}) == 2


def test_a_case_that_needs_no_torch_does_not_see_it(judge):
    assert judge("import importlib.util\nassert not importlib.util.find_spec('torch')").verdict == "pass"


def test_a_package_that_the_user_did_not_name_is_not_installed(judge):
    outcome = judge('# /// script\n# dependencies = ["left-pad"]\n# ///\nimport tvm')
    assert (outcome.verdict, outcome.observations) == ("invalid", ())
    assert "--with left-pad" in outcome.reason


@pytest.mark.parametrize(("wrappers", "verdict"), [(1, "incompatible"), (3, "bug")])
def test_arguments_that_a_decorator_cannot_bind_are_the_scripts_unless_tvm_chose_them(wrappers, verdict):
    frames = (
        Frame("case.py", 3, "<module>", "script", "relax.op.add(x)"),
        *[Frame("tvm/relax/utils.py", 9, "wrapper", "tvm", "bound = sig.bind(*args, **kwargs)")] * wrappers,
        Frame("lib/python3.11/inspect.py", 7, "_bind", "library", "raise TypeError(text)"),
    )
    excuse = excuse_for((Raised(("TypeError",), "missing a required argument: 'y'", frames),), "")
    assert (excuse.verdict if excuse else "bug") == verdict
