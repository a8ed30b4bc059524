"""Changes inside a nested submodule, on real builds of a stand-in."""

import pytest

from tests.standins.cpp import CppTvm, Layout
from tests.standins.driving import compiled, evaluate, prepare, resolve
from tvm_repro.environments.specs import parse_spec

NESTED, MODULE = "3rdparty/tvm-tirx/3rdparty/tvm-ffi", "python/tvm_ffi/__init__.py"
READ = "import json, tvm, tvm_ffi; print(json.dumps([tvm.ffi_value(), getattr(tvm_ffi, 'mark', 0)]))"


@pytest.mark.usefixtures("compilers")
def test_only_native_changes_inside_a_submodule_cost_a_build(workbench, tmp_path):
    project = CppTvm(tmp_path / "tvm", units=1, layout=Layout.TIRX)
    ffi = project.ffi
    first = ffi.head
    ffi.switch("refs/pull/3/head")
    ffi.append(MODULE, "mark = 3\n")
    ffi.switch("main", first)
    pins = [
        ffi.append(MODULE, "mark = 1\n"),
        ffi.edit("include/tvm/ffi/value.h", "FFI_VALUE = 0", "FFI_VALUE = 5"),
        ffi.append(MODULE, "mark = 2\n"),
    ]
    bench = workbench(repo=str(project.save()))
    checkouts = bench.environments.checkouts
    specs = [f"git:main+pin:{NESTED}@{pin}" for pin in pins]
    specs.append("git:main+pr:tvm-ffi#3")

    def priced():
        return [cost > 0 for cost in checkouts.pin_costs(parse_spec("git:main"), NESTED, pins, None)]

    prepare(bench, "git:main")
    assert priced() == [False, True, True]
    assert [compiled(bench, spec) > 0 for spec in specs] == [False, True, False, False]
    assert (priced(), checkouts.native_builds) == ([False] * 3, 2)
    assert [evaluate(prepare(bench, spec), READ) for spec in specs] == [[0, 1], [5, 1], [5, 2], [0, 3]]
    assert [resolve(bench, spec).trusted for spec in specs] == [True, True, True, False]
