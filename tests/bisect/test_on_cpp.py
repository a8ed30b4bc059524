"""Bisects that compile, on the generated C++ project."""

import shlex

import pytest

from tests.bisect.histories import checking, cpp_history
from tests.standins.cpp import CppTvm
from tvm_repro.bisect.driver import bisect
from tvm_repro.bisect.memory import remembered
from tvm_repro.bisect.question import Options, Question
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import UsageError
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.matrix import run_matrix
from tvm_repro.runs.workbench import open_workbench

pytestmark = pytest.mark.usefixtures("compilers")


def case_of(expression, name="case"):
    return make_case(name, File.of(f"{name}.py", checking(expression).encode()))


@pytest.fixture
def search(workbench):
    def run(project, expression, old, new="main", **options):
        ends = [parse_spec(f"git:{end}") if end else None for end in (old, new)]
        bench = workbench(repo=str(project.save()))
        return bisect(bench, [Question(case_of(expression), *ends)], Options(**options))

    return run


def test_cc_header_and_pin_culprits_are_named_in_one_search_through_unbuildable_stretches(
    workbench, tmp_path
):
    plants = {
        2: lambda project: project.break_build(0),
        5: lambda project: project.fix_build(0),
        7: lambda project: project.set_unit(1, 1),
        9: lambda project: project.break_build(2),
        12: lambda project: project.fix_build(2),
        14: lambda project: project.set_header(0, 1),
        17: lambda project: project.move_pin(1),
    }
    project, shas = cpp_history(tmp_path / "tvm", plants, 18)
    bench = workbench(repo=str(project.path))
    cases = [case_of(each, each[4:7]) for each in ("tvm.unit(1)", "tvm.header(0)", "tvm.ffi_value()")]
    ends = (parse_spec(f"git:{shas[0]}"), parse_spec("git:main"))
    found = bisect(bench, [Question(case, *ends) for case in cases], Options())
    culprits = [shas[7], shas[14], project.ffi.head]
    assert [(each.commits, each.proven) for each in found] == [((sha,), True) for sha in culprits]
    assert (found[2].submodule, found[2].pin) == ("3rdparty/tvm-ffi", shas[17])
    assert 0 < found[0].native_builds <= bench.environments.checkouts.native_builds
    cells = run_matrix(bench, cases[:1], ends).cells
    assert remembered(bench, cases[0], cells) == [found[0]]
    assert remembered(bench, cases[0], cells[:1]) == remembered(workbench(), cases[0], cells) == []


def test_a_culprit_that_an_unbuildable_stretch_hides_gives_the_smallest_range(search, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    start, _ = project.head, project.touch("python/tvm/logic.py")
    hidden = [project.set_unit(0, "x"), project.edit("src/unit_0.cc", "= x", "= y")]
    project.touch("docs/notes.md")
    hidden.append(project.edit("src/unit_0.cc", "= y", "= 1"))
    project.touch("python/tvm/logic.py")
    (found,) = search(project, "tvm.unit(0)", start)
    assert (found.evidence, found.commits) == ("range", tuple(hidden))
    assert "unbuildable" in found.reason


def test_a_fix_on_a_release_branch_is_named_on_main_with_its_copy_and_so_is_the_next_break(search, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    fork = project.set_python(1)
    project.append("python/tvm/compiler.py", "# a\n")
    project.commit("Bump", {"python/tvm/version.py": "# 2\n"})
    project.commit("Add a module", {"python/tvm/extra.py": ""})
    project.commit("Add another", {"python/tvm/other.py": ""})
    project.commit("Add a third", {"python/tvm/third.py": ""})
    fix = project.set_python(0, "Fix the value (#12)")
    again = project.set_python(2, "Change the value (#13)")
    project.switch("release", fork)
    project.commit("Bump", {"python/tvm/version.py": "# 1\n"})
    copy = project.cherry_pick(fix)
    project.tag("v0.22.0")
    project.switch("main")
    (fixed,) = search(project, "tvm.python()", fork, "v0.22.0")
    assert (fixed.change, fixed.commits, fixed.details[0].copies) == ("fixed", (fix,), (copy,))
    (broke,) = search(project, "tvm.python()", None, None)
    assert (broke.change, broke.evidence, broke.commits) == ("broke", "exact", (again,))


def test_a_fix_that_main_never_had_is_not_blamed_on_main(search, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    fork = project.set_python(1)
    project.touch("python/tvm/compiler.py")
    project.switch("release", fork)
    fix = project.set_python(0)
    project.switch("main")
    (found,) = search(project, "tvm.python()", "release")
    assert (found.change, found.commits) == ("fixed", (fix,))
    assert "main already gave" in found.reason


@pytest.mark.parametrize("together", [False, True])
def test_a_merge_is_followed_into_its_branch_unless_it_takes_both_parents(search, tmp_path, together):
    project = CppTvm(tmp_path / "tvm")
    start = project.head
    project.switch("topic", start)
    project.touch("python/tvm/logic.py")
    culprit, tip = project.set_python(1), project.touch("python/tvm/logic.py")
    merged = {"python/tvm/logic.py": project.text("python/tvm/logic.py")}
    project.switch("main")
    project.append("python/tvm/__init__.py", "MAIN = 1\n")
    merge = project.commit("Merge topic", merged, merge=tip)
    project.touch("python/tvm/compiler.py")
    (found,) = search(project, "tvm.python()" + " and hasattr(tvm, 'MAIN')" * together, start)
    assert (found.evidence, found.commits) == ("exact", (merge if together else culprit,))


def test_a_flaky_repro_is_repeated_until_the_confidence_holds(search, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    start, _, culprit = project.head, project.touch("python/tvm/logic.py"), project.set_python(1)
    project.touch("python/tvm/logic.py")
    # Every second run of a TVM passes, so that the test itself is not flaky.
    name = "str(__import__('zlib').crc32(open(tvm.logic.__file__, 'rb').read()))"
    counter = f"__import__('pathlib').Path({str(tmp_path)!r}, {name})"
    flip = f"(lambda file: file.write('.') and file.tell() % 2)({counter}.open('a'))"
    (found,) = search(project, f"tvm.python() and {flip}", start, confidence=0.9)
    assert (found.evidence, found.commits) == ("exact", (culprit,))
    assert 0.9 <= found.confidence < 1
    assert "it is flaky" in found.reason


def test_the_check_command_forces_the_builds_that_the_proof_forced(workbench, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    ends = [parse_spec(f"fast:{sha}") for sha in (project.head, project.set_python(1))]
    bench = workbench(repo=str(project.save()))
    (found,) = bisect(bench, [Question(case_of("tvm.python()"), *ends)], Options())
    specs = [parse_spec(word) for word in shlex.split(found.command) if project.head[:10] in word]
    assert [spec.profile for spec in specs] == ["fast", "fast"]


def test_bad_ends_and_a_spent_budget_are_explained(search, tmp_path):
    project = CppTvm(tmp_path / "tvm")
    start, _ = project.head, project.set_python(1)
    with pytest.raises(UsageError, match="older one comes first"):
        search(project, "tvm.python()", "main", start)
    with pytest.raises(UsageError, match="no release to start from"):
        search(project, "tvm.python()", None)
    (found,) = search(project, "tvm.python()", start, budget=1)
    assert (found.proven, found.commits, found.native_builds) == (False, (), 0)
    assert "budget" in found.reason


def test_with_a_shared_cache_that_another_cache_filled_nothing_is_compiled(new_settings, tmp_path):
    plants = {6: lambda project: project.set_header(1, 1)}
    project, shas = cpp_history(tmp_path / "tvm", plants, 10)
    question = Question(case_of("tvm.header(1)"), parse_spec(f"git:{shas[0]}"), parse_spec("git:main"))
    found = []
    for upload in (True, False):
        settings = new_settings(repo=str(project.path), shared_cache=str(tmp_path / "shared"), upload=upload)
        with open_workbench(settings) as bench:
            found += bisect(bench, [question], Options())
    assert [(each.commits, each.proven) for each in found] == [((shas[6],), True)] * 2
    assert (found[0].units_compiled > 0, found[1].native_builds) == (True, 0)
