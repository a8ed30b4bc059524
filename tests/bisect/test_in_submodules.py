"""Bisects that go on inside a submodule, and inside one that is nested in it."""

import shlex
import shutil

import pytest

from tests.bisect.histories import checking
from tests.standins.cpp import CppTvm, Layout
from tests.standins.repository import Pin, Repository, submodules
from tests.standins.wheel import wheel_history
from tests.support import verdicts_of
from tvm_repro.environments.specs import parse_spec

TIRX, FFI = "3rdparty/tvm-tirx", "3rdparty/tvm-tirx/3rdparty/tvm-ffi"
PACKAGE, HEADER = "python/tvm_ffi/__init__.py", "include/tvm/ffi/value.h"


def take_ffi(project, changes=None):
    """Pin the newest tvm-ffi in TIRx, among other commits, and then that TIRx in TVM."""
    project.tirx.append("python/tvm_tirx/__init__.py", "# before\n")
    project.tirx.commit("Update tvm-ffi", submodules({"3rdparty/tvm-ffi": project.ffi}))
    project.tirx.append("python/tvm_tirx/__init__.py", "# after\n")
    pin = project.commit("Update TIRx (#30)", {TIRX: Pin(project.tirx.head), **(changes or {})})
    project.touch("python/tvm/logic.py")
    project.save()
    return pin


def bisected(cli, tmp_path, start, *expressions, status=0):
    for number, expression in enumerate(expressions):
        (tmp_path / f"bug{number}.py").write_text(checking(expression))
    scripts = [f"bug{number}.py" for number in range(len(expressions))]
    ends = ("--old", f"git:{start}", "--new", "git:main")
    return cli.report("bisect", *scripts, "--repo", "tvm", *ends, status=status)["bisections"]


@pytest.mark.usefixtures("compilers")
def test_a_python_break_and_a_cpp_break_in_a_nested_submodule_are_named_exactly(cli, tmp_path):
    project = CppTvm(tmp_path / "tvm", units=2, layout=Layout.TIRX)
    start = project.head
    project.ffi.append(PACKAGE, "# harmless\n")
    in_python = project.ffi.append(PACKAGE, "BROKEN = 1\n", "Add a constant (#5)")
    in_cpp = project.ffi.edit(HEADER, "FFI_VALUE = 0", "FFI_VALUE = 1")
    project.ffi.append(PACKAGE, "# harmless too\n")
    pin = take_ffi(project)
    found = bisected(cli, tmp_path, start, "hasattr(tvm.tvm_ffi, 'BROKEN')", "tvm.ffi_value()")
    assert [each["commits"] for each in found] == [[in_python], [in_cpp]]
    assert {(each["evidence"], each["submodule"], each["pin"]) for each in found} == {("exact", FFI, pin)}
    # The generated submodule has no home, and TVM's would be the wrong one.
    assert found[0]["details"][0]["pull_request"] is None
    assert verdicts_of(cli.report(*shlex.split(found[1]["command"])[1:])) == ["pass", "bug"]


@pytest.mark.usefixtures("compilers")
def test_an_inner_change_that_needs_the_outer_one_is_said_to(cli, tmp_path):
    project = CppTvm(tmp_path / "tvm", units=2, layout=Layout.TIRX)
    start = project.head
    inner = project.tirx.append("python/tvm_tirx/__init__.py", "BROKEN = 1\n")
    logic = "python/tvm/logic.py"
    pin = take_ffi(project, {logic: project.text(logic).replace("VALUE = 0", "VALUE = 1")})
    together, outer = bisected(
        cli, tmp_path, start, "tvm.python() and hasattr(tvm.tvm_tirx, 'BROKEN')", "tvm.python()"
    )
    assert (together["commits"], together["submodule"], together["pin"]) == ([inner], TIRX, pin)
    assert "only work together" in together["reason"]
    assert (outer["commits"], outer["submodule"]) == ([pin], None)


@pytest.mark.usefixtures("compilers")
def test_with_the_submodule_out_of_reach_the_answer_is_the_pin(cli, tmp_path):
    project = CppTvm(tmp_path / "tvm", units=2)
    start = project.head
    project.ffi.append(PACKAGE, "# harmless\n")
    pin = project.move_pin(1)
    project.save()
    (tmp_path / "bug0.py").write_text(checking("tvm.ffi_value()"))
    cli.report("run", "bug0.py", "--repo", "tvm", "--tvm", f"git:{start}", "--tvm", "git:main")
    shutil.rmtree(project.ffi.path)
    (found,) = bisected(cli, tmp_path, start, "tvm.ffi_value()")
    assert (found["evidence"], found["commits"], found["submodule"]) == ("exact", [pin], None)
    assert "whose commits cannot be had" in found["reason"]


def test_a_python_change_in_tvm_ffi_is_found_on_a_wheel_with_no_build(cli, workbench, tmp_path):
    environments = workbench().environments
    wheel = environments.prepare(environments.resolve(parse_spec("0.26.0")))
    module = "python/tvm_ffi/registry.py"
    ffi = Repository(tmp_path / "ffi")
    ffi.commit("Add tvm-ffi", {module: (wheel / module).read_text()})
    tvm = wheel_history(tmp_path / "tvm", wheel)
    tvm.commit("Add tvm-ffi", submodules({"3rdparty/tvm-ffi": ffi}))
    ffi.append(module, "# harmless\n")
    signature = "def list_global_func_names() -> list[str]:\n"
    fix = ffi.edit(module, signature, f"{signature}    globals()['LISTED'] = True\n", "Note it")
    ffi.append(module, "# harmless too\n")
    pin = tvm.commit("Update tvm-ffi", submodules({"3rdparty/tvm-ffi": ffi}))
    tvm.commit("Change C++", {"src/a.cc": ""})
    ffi.save(), tvm.save()
    script = "import tvm\nfrom tvm_ffi import registry\n\nregistry.list_global_func_names()\n"
    script += "assert hasattr(registry, 'LISTED')\n"
    (tmp_path / "bug.py").write_text(script)
    (found,) = cli.report("bisect", "bug.py", "--repo", "tvm", "--no-build", status=3)["bisections"]
    assert (found["evidence"], found["commits"], found["pin"]) == ("likely", [fix], pin)
