from pathlib import Path

import pytest

from tests.standins.passes import corpus_job, script_job
from tests.support import write
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import UsageError
from tvm_repro.reduce.driver import reduce_case
from tvm_repro.repros.case import File, make_case
from tvm_repro.repros.corpus import find_cases
from tvm_repro.runs.workbench import open_workbench


@pytest.fixture(scope="module")
def bench(new_settings):
    with open_workbench(new_settings(jobs=1)) as opened:
        yield opened


def reduced(bench, case, *specs, budget=600):
    return reduce_case(bench, [case], [parse_spec(spec) for spec in ("0.26.0", *specs)], budget)


def test_a_wrong_result_keeps_what_makes_it_pass_on_the_other_tvm(bench):
    # Without the `if`, it would fail in the same way on every TVM.
    source = b"import tvm\nok = False\nnoise = 1\nif hasattr(tvm, 'sym'):\n    ok = True\nassert ok\n"
    report = reduced(bench, make_case("case", File.of("case.py", source)), "0.27.0.post1")
    assert Path(report.script.path).read_bytes() == source.replace(b"noise = 1\n", b"")
    assert report.passes_on == "0.27.0.post1"


def test_a_check_that_fails_everywhere_is_not_reduced(bench):
    report = reduced(bench, make_case("case", File.of("case.py", b"import tvm\nx = 1\nassert not tvm\n")))
    assert report.status == 3 and "--passes-on" in report.reason


def test_the_module_loses_functions_and_bindings_that_the_script_cannot(bench):
    source = b"""\
from tvm import relax
op, builder = relax.op, relax.BlockBuilder()
for name in ("first", "second", "third"):
    x = relax.Var("x", relax.TensorType([1], "int64"))
    with builder.function(name, [x]):
        with builder.dataflow():
            out = builder.emit_output(op.reshape(op.abs(op.negative(x)), op.tensor_to_shape(op.abs(x))))
        builder.emit_func_output(out)
relax.transform.FoldConstant()(builder.get())
"""
    report = reduced(bench, make_case("case", File.of("case.py", source)))
    assert report.module.before == {"functions": 3, "bindings": 15}
    assert report.module.after == {"functions": 1, "bindings": 2}


def test_a_spent_budget_still_gives_a_script_that_fails_alike(bench):
    job = corpus_job("20400")
    report = reduced(bench, job.case, budget=0.001)
    assert not report.script.finished and Path(report.script.path).read_text() == job.case.source


def test_a_case_that_passes_is_not_reduced(bench):
    report = reduced(bench, script_job("").case)
    assert (report.status, report.reason) == (3, "it passes")


def test_a_tvm_on_which_it_fails_is_refused_as_the_passing_one(bench):
    with pytest.raises(UsageError, match=r"--passes-on names 0\.26\.0, where .* gives bug"):
        reduced(bench, corpus_job("20400").case, "0.26.0")


def test_a_repro_with_several_cases_is_refused_with_their_names(bench):
    with pytest.raises(UsageError, match="20260/fold_constant, 20260/reshape_to_tensor"):
        reduce_case(bench, find_cases(["20260"]), [parse_spec("0.26.0")], 1)


TEST_FILE = """
    import tvm

    def test_other():
        pass

    def test_it(zero):
        noise = tvm.tirx.const(2)
        fails = tvm.transform.module_pass(lambda m, _: tvm.tirx.const(1) // zero, opt_level=0, name="Divide")
        fails(tvm.IRModule())
"""


def test_a_test_is_explained_and_reduced_as_a_script_is(cli, tmp_path):
    write(tmp_path / "tests/conftest.py", "import pytest\n\n@pytest.fixture\ndef zero():\n    return 0\n")
    write(tmp_path / "tests/test_it.py", TEST_FILE)
    target = ["tests/test_it.py::test_it", "--tvm", "0.26.0"]
    (found,) = cli.report("passes", *target)["diagnoses"]
    assert found["cell"]["stage"] == "Divide"
    result = cli.report("reduce", *target, "--jobs", 1)["script"]["path"]
    assert "noise" not in (tmp_path / result.partition("::")[0]).read_text()
    (cell,) = cli.report("run", result, "--tvm", "0.26.0")["cells"]
    assert cell["signature"] == found["cell"]["signature"]
