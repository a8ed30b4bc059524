"""`pass` and `bug` must be earned: scripts as reporters write them, judged on a real wheel."""

# ruff: noqa: E501

import textwrap

import msgspec
import pytest

from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs import coverage
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.verdicts.judge import judge as judge_observation
from tvm_repro.verdicts.observation import Observation

BAD = "tvm.tirx.const(1) // 0"
FINE = "tvm.tirx.const(4) // 2"
# Raised by TVM's Python, and so never seen by tvm-ffi.
BAD_IN_PYTHON = "tvm.relax.frontend.detach_params(3)"
STATED = 'fails-with = { message = "Divide by zero" }'
STATED_IN_PYTHON = 'fails-with = { at = "detach_params" }'
SEGV = 'fails-with = { signal = "SIGSEGV" }'
MAIN = "if __name__ == '__main__':"
HELPER = """
import os, sys, traceback
def attempt(f):
    try:
        f()
    except Exception:
        traceback.print_exc()
def need(path):
    if not os.path.exists(path):
        sys.exit(f"{path} not found")
"""
STEP = """
import contextlib
@contextlib.contextmanager
def step():
    try:
        yield
    except Exception as e:
        print("FAIL", e)
"""
QUIET = "class Quiet:\n    __enter__ = lambda self: None\n    __exit__ = lambda self, *raised: True\n"
BUILT = "x = tvm.tirx.const(4) + 1\n"


def child(code, options=""):
    return f"import subprocess\nr = subprocess.run([sys.executable, '-c', {code!r}]{options})\n"


def forked(work, then="p.join()"):
    return f"import multiprocessing as mp\ndef f():\n    {work}\n{MAIN}\n    p = mp.Process(target=f); p.start(); {then}"


def case_of(body, metadata=""):
    header = f"# /// script\n# [tool.tvm-repro]\n# {metadata}\n# ///\n" if metadata else ""
    source = f"{header}import os, sys, tvm\n{textwrap.dedent(body)}\n"
    return make_case("case", File.of("case.py", source.encode()), (File.of("_util.py", HELPER.encode()),))


VANISHING = {
    "an operator in a try": (
        "x = tvm.tirx.const(1)\ntry: x // 0\nexcept Exception as e: print(e)",
        STATED,
        "bug",
    ),
    "a subscript in a try": (
        "m = tvm.IRModule()\ntry: m['main']\nexcept Exception as e: print(e)",
        "",
        "invalid",
    ),
    "a generator's context": (f"{STEP}with step(): {BAD}", STATED, "bug"),
    "a class's context": (f"{QUIET}with Quiet(): {BAD_IN_PYTHON}", STATED_IN_PYTHON, "bug"),
    "a finally that exits": (f"try: {BAD}\nfinally: sys.exit(0)", STATED, "bug"),
    "a finally that ends the process": (f"try: {BAD_IN_PYTHON}\nfinally: os._exit(0)", "", "invalid"),
    "a finally that returns": (
        f"def f():\n    try: {BAD_IN_PYTHON}\n    finally: return\nf()",
        "",
        "invalid",
    ),
    "a helper file": (f"from _util import attempt\nattempt(lambda: {BAD})", STATED, "bug"),
    "a helper file, in Python": (f"import _util\n_util.attempt(lambda: {BAD_IN_PYTHON})", "", "invalid"),
    "an old name in a helper's try": ("import _util\n_util.attempt(lambda: tvm.gone())", "", "incompatible"),
    "a future": (
        f"import concurrent.futures as f\nf.ThreadPoolExecutor().submit(lambda: {BAD_IN_PYTHON}).exception()",
        STATED_IN_PYTHON,
        "bug",
    ),
    "a pool's result": (
        "import multiprocessing as mp, tvm.relax.frontend as fe\nmp.Pool(1).apply_async(fe.detach_params, [3]).wait()",
        STATED_IN_PYTHON,
        "bug",
    ),
    "a task": (
        f"""
        import asyncio
        async def f(): {BAD_IN_PYTHON}
        async def main(): await asyncio.gather(f(), return_exceptions=True)
        asyncio.run(main())
        """,
        STATED_IN_PYTHON,
        "bug",
    ),
    "an exit handler": (f"import atexit\natexit.register(lambda: {BAD})", STATED, "bug"),
    "a text that is executed": (f"exec('try: {BAD}\\nexcept Exception: pass')", STATED, "bug"),
    "the last of many": (
        f"for n in range(99, -1, -1):\n    try: tvm.IRModule()[str(n)] if n else {BAD}\n    except Exception: pass",
        STATED,
        "bug",
    ),
    "an xfail": (
        f"import pytest, tvm.testing\n@pytest.mark.xfail\ndef test_a(): {BAD}\ndef test_b(): {FINE}\n{MAIN} tvm.testing.main()",
        STATED,
        "bug",
    ),
    "an expected failure": (
        f"import unittest as u\nclass It(u.TestCase):\n    @u.expectedFailure\n    def test_it(self): {BAD}\nu.main()",
        STATED,
        "bug",
    ),
    "a handler that notes it": (f"try: {BAD}\nexcept RuntimeError: y = None", "", "invalid"),
    "any refusal, met by a typo": (
        "import pytest\nwith pytest.raises(Exception): tvm.gone()",
        "",
        "incompatible",
    ),
    "its only call allowed to be missing": (
        "try: tvm.gone()\nexcept AttributeError: pass",
        "",
        "incompatible",
    ),
}
EXPECTING = {
    "a silent refusal": (
        """
        data = tvm.relax.Var("data", tvm.relax.TensorType((6,), "float32"))
        try:
            tvm.relax.BlockBuilder().normalize(tvm.relax.op.reshape(data, (4,)))
        except ValueError:
            pass
        """,
        "",
        "pass",
    ),
    "a refusal that passes through": (
        f"""
        import pytest
        def f():
            with tvm.transform.PassContext():
                try: {BAD}
                except Exception as e: raise KeyError from e
                finally: print("done")
        with pytest.raises(KeyError): f()
        """,
        "",
        "pass",
    ),
    "a refusal with a flag": (
        f"no = False\ntry: {BAD}\nexcept RuntimeError: no = True\nassert no",
        "",
        "pass",
    ),
    "a refusal, or exit 1": (
        f"try:\n    {BAD}\n    sys.exit(1)\nexcept Exception as e: print(e)",
        "",
        "pass",
    ),
    "a refusal from a future": (
        f"import concurrent.futures as f, pytest\nwith pytest.raises(RuntimeError): f.ThreadPoolExecutor().submit(lambda: {BAD}).result()",
        "",
        "pass",
    ),
    "a fallback to another name": (f"try: tvm.gone()\nexcept Exception: {FINE}", STATED, "pass"),
    "an optional setting": (f"try: tvm.gone()\nexcept AttributeError: pass\n{FINE}", STATED, "pass"),
    "tidying up": (f"{FINE}\ntry: os.remove('x')\nexcept Exception as e: print(e)", STATED, "pass"),
}
SKIPPING = {
    "only a function": (f"def repro(): {BAD}", STATED, "invalid"),
    "a function and a seed": (
        f"import numpy as np\nnp.random.seed(0)\ndef test_div(): {BAD}",
        STATED,
        "invalid",
    ),
    "a function and its input": (f"{BUILT}print(x)\ndef go(): tvm.tirx.abs(x)", STATED, "invalid"),
    "a test beside other work": (f"{FINE}\ndef test_div(): {BAD}", STATED, "invalid"),
    "a class of tests": (f"class TestIt:\n    def test_div(self): {BAD}", "", "invalid"),
    "a mistyped main": (f"def main(): {BAD}\nif __name__ == 'main': main()", STATED, "invalid"),
    "no GPU, exit 0": (f"if not tvm.cuda().exist: sys.exit(0)\n{BAD}", STATED, "invalid"),
    "no GPU, after other work": (
        f"{FINE}\ndev = tvm.cuda()\nif dev.exist: {BAD}\nelse: print('skip')",
        "",
        "invalid",
    ),
    "no GPU, return": (
        f"def ok(): return tvm.cuda().exist\ndef main():\n    {FINE}\n    if not ok(): return\n    {BAD}\nmain()",
        "",
        "invalid",
    ),
    "no GPU, continue": (
        f"for t in ('cpu', 'cuda'):\n    if not tvm.device(t).exist: continue\n    {FINE}",
        STATED,
        "invalid",
    ),
    "no model, exit 0": (f"{FINE}\nif not os.path.exists('m.onnx'): sys.exit()\n{BAD}", STATED, "invalid"),
    "no models to loop over": (f"import glob\nfor m in glob.glob('*.onnx'): {BAD}", STATED, "invalid"),
    "a switch that is off": (f"{BUILT}if os.environ.get('RUN'): x // 0", STATED, "invalid"),
    "a module that is gone": (
        f"try: from tvm import relay\nexcept ImportError: relay = None\nif relay: {BAD}",
        STATED,
        "incompatible",
    ),
    "one test skipped": (
        f"import pytest\n@pytest.mark.skip\ndef test_a(): {BAD}\ndef test_b(): {FINE}\n{MAIN} pytest.main([__file__])",
        STATED,
        "invalid",
    ),
    "a lone import": ("import tvm.topi", STATED, "pass"),
    "a spare function": (f"def dump(m): tvm.ir.save_json(m)\n{BUILT}print(x)", STATED, "pass"),
    "one test of two": (f"def test_a(): {FINE}\ndef test_b(): {BAD}\n{MAIN} test_a()", STATED, "pass"),
    "an optional dump": (f"{BUILT}x // 2\nif len(sys.argv) > 1: tvm.ir.save_json(x)", STATED, "pass"),
    "the CPU in a GPU's place": (f"if tvm.cuda().exist: {BAD}\nelse: {FINE}", "", "pass"),
    "content, exit 0": (f"{BUILT}if x.value == 5: sys.exit(0)\ntvm.ir.save_json(x)\nsys.exit(1)", "", "pass"),
    "a version's own branch": (f"if hasattr(tvm, 'gone'): x = tvm.gone()\nelse: x = {FINE}", STATED, "pass"),
    "loops as deep as Python allows": (
        "".join(f"{' ' * n}with tvm.transform.PassContext():\n" for n in range(15)) + " " * 15 + FINE,
        "",
        "pass",
    ),
}
STOPPING = {
    "usage": (f"if len(sys.argv) < 2: print('usage'); sys.exit(1)\n{FINE}", "", "invalid"),
    "a missing model": (f"if not os.path.exists('m.onnx'): sys.exit(1)\n{FINE}", "", "invalid"),
    "a missing model, after other work": (f"{BUILT}assert os.path.isfile('m.onnx')\nx // 2", "", "invalid"),
    "a missing tool, before a test that only prints": (
        f"import shutil\n{BUILT}if not shutil.which('no-such-compiler'): sys.exit(1)\nprint(x // 2)",
        "",
        "invalid",
    ),
    "a missing model, in a helper": (f"import _util\n{BUILT}_util.need('m.onnx')\nx // 2", "", "invalid"),
    "no GPU": (f"if not tvm.cuda().exist: print('needs CUDA'); sys.exit(1)\n{FINE}", "", "invalid"),
    "no GPU, by a function": (
        f"def die(): raise RuntimeError('sorry')\n{BUILT}ok = tvm.cuda().exist\nif not ok: die()\nx // 2",
        "",
        "invalid",
    ),
    "a status that main returns": (
        f"{BUILT}def main():\n    if len(sys.argv) < 2: return 2\n    x // 2\nsys.exit(main())",
        "",
        "invalid",
    ),
    "a path to fill in": (f"MODEL = None\n{BUILT}if not MODEL: sys.exit('set MODEL')\nx // 2", "", "invalid"),
    "a verdict that main returns": (
        f"{BUILT}def main():\n    if x.value != 6: return 1\n    x // 2\nsys.exit(main())",
        "",
        "bug",
    ),
    "another version": (f"assert tvm.__version__ == '0.9'\n{FINE}", "", "invalid"),
    "os._exit": (f"if 'MODEL' not in os.environ: os._exit(2)\n{FINE}", "", "invalid"),
    "a wrong result": (f"{BUILT}if x.value != 6: sys.exit(1)\nx // 2", "", "bug"),
    "a wrong result of a function": (
        f"def f(n=len(sys.argv)):\n    k = len(sys.argv)\n    return tvm.tirx.const(k)\nassert f().value == 6\n{FINE}",
        "",
        "bug",
    ),
    "a file that TVM should have written": (
        "p = 'x.json'\ntvm.tirx.StringImm(p)\nassert os.path.exists(p)\ntvm.ir.load_json(p)",
        "",
        "bug",
    ),
    "a check on whichever device": (
        f"dev = tvm.cuda() if tvm.cuda().exist else tvm.cpu()\nassert tvm.runtime.empty((2,), 'int8', dev).shape == (3,)\n{FINE}",
        "",
        "bug",
    ),
    "a check beside a GPU's": (f"if not tvm.cuda().exist:\n    {BUILT}    assert x.value == 6", "", "bug"),
}
CHILDREN = {
    "a fork that crashes": (forked("import ctypes; ctypes.string_at(0)"), SEGV, "bug"),
    "a fork that fails": (forked(BAD), "", "bug"),
    "a fork with a typo": (forked("prnt(1)", "p.join(); sys.exit(p.exitcode)"), "", "invalid"),
    "a fork that passes": (forked(FINE), STATED, "pass"),
    "a fork that may refuse": (forked(BAD, "p.join(); assert p.exitcode >= 0"), SEGV, "pass"),
    "a fork that hangs": (
        forked("while True: r.send(1)", "s.recv(); p.kill()").replace("def f", "r, s = mp.Pipe()\ndef f"),
        "fails-with = { hang = true }",
        "bug",
    ),
    "a spawned pool": (
        f"import multiprocessing as mp\ndef f(x): {BAD}\n{MAIN}\n    with mp.get_context('spawn').Pool(1) as p: p.map(f, [1])",
        STATED,
        "bug",
    ),
    "a command that is checked": (child(f"import tvm; {BAD}", ", check=True"), STATED, "bug"),
    "a command that swallows": (
        child(f"import tvm\ntry: {BAD_IN_PYTHON}\nexcept Exception: pass", ", capture_output=True"),
        STATED_IN_PYTHON,
        "bug",
    ),
    "a command with an old name": (
        child("from tvm import relay") + "sys.exit(r.returncode)",
        "",
        "incompatible",
    ),
    "a command with variables of its own": (
        child(f"import tvm; {FINE}", ", env={'TVM_NUM_THREADS': '1'}") + "assert r.returncode == 0",
        "",
        "pass",
    ),
    "a function sent to a worker of TVM's": (
        f"""
        import cloudpickle, tvm.support.popen_pool as pool
        def f(): return int({FINE})
        assert pool.PopenPoolExecutor(1).submit(f).result() == 2
        """,
        "",
        "pass",
    ),
    "a program on standard input": (
        "import subprocess\nsubprocess.run([sys.executable], input=b'assert 1 == 2')",
        "",
        "bug",
    ),
    "a shell's isolated python": (
        "assert os.system('PYTHONPATH=/x python3 -I -c \"import tvm_ffi, os; os.abort()\"') == 0",
        'fails-with = { signal = "SIGABRT" }',
        "bug",
    ),
}
TABLE = {**VANISHING, **EXPECTING, **SKIPPING, **STOPPING, **CHILDREN}


@pytest.fixture(scope="module")
def runner(new_settings):
    with open_workbench(new_settings()) as bench:
        yield bench.runner


@pytest.mark.parametrize(("body", "metadata", "verdict"), TABLE.values(), ids=TABLE)
def test_a_verdict_is_earned(runner, body, metadata, verdict):
    outcome = runner.one(Job(case_of(body, metadata), parse_spec("0.26.0")))
    assert outcome.verdict == verdict, (outcome.judgement, [run.output for run in outcome.observations])
    assert "syntax" not in str(outcome.reason)


def test_a_script_that_states_a_failure_must_use_tvm(judge):
    outcome = judge(f"# /// script\n# [tool.tvm-repro]\n# {STATED}\n# ///\nprint(1)")
    assert (outcome.verdict, outcome.reason) == ("invalid", "it does not use TVM")


def test_a_removed_api_names_the_last_release_that_had_it(runner):
    bodies = ("from tvm import relay", "import tvm.relay.testing", "tvm.te.create_schedule(1)")
    for outcome in runner.all([Job(case_of(body), parse_spec("0.26.0")) for body in bodies]):
        assert (outcome.verdict, outcome.judgement.last_release) == ("incompatible", "0.19.0")


def test_watching_works_under_the_line_tracer(runner):
    case = case_of(f"{STEP}with step(): {BAD}", STATED)
    outcome = runner.one(Job(case, parse_spec("0.26.0"), tool=coverage.TRACING))
    assert outcome.verdict == "bug"
    assert coverage.functions_run(outcome.observations[0])


@pytest.mark.parametrize(
    ("body", "stored", "verdict"),
    [
        (FINE, "", "pass"),
        (f"def test_it(): {BAD}", "", "invalid"),
        (FINE, ', "output": "Process Process-1:\\nTraceback (most"', "invalid"),
        (
            FINE,
            ', "caught": [{"line": 2, "intent": "broad", "chain": [{"types": ["ValueError"], "message": "no",'
            ' "frames": [{"file": "tvm/a.py", "line": 1, "function": "f", "owner": "tvm"}]}]}]',
            "invalid",
        ),
    ],
)
def test_an_observation_of_the_first_release_is_still_judged(body, stored, verdict):
    observation = msgspec.json.decode(f'{{"status": 0, "seconds": 1{stored}}}', type=Observation)
    assert judge_observation(case_of(body), observation).verdict == verdict
