"""Units that are compiled in groups behave as they do alone. One cache serves all, for the plugin's sake."""

import json
import random

import pytest

from tests.standins.cpp import CppTvm
from tests.standins.driving import compiled, evaluate, prepare
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import UnbuildableError

UNITS = 12
COMMON = """\
#pragma once
void started(int index, int value);
int helper(int index);
inline int pick(long) { return 0; }
namespace tvm {
struct Thing {};
inline int choose(long) { return 0; }
template <class T> struct Trait { static constexpr int value = 0; };
template <class T> int offered(T) { return 0; }
template <class T> int ask(T thing) { return offered(thing); }
namespace far {
struct Key {};
inline int rival(Key, long) { return 1; }
inline int choose(int) { return 1; }
}
inline int rival(far::Key, int) { return 0; }
}
"""
REGISTRY = """\
#include "tvm/common.h"
static int order[100], count;
void started(int index, int value) { order[count++] = 100 * index + value; }
extern "C" int start(int place) { return place < count ? order[place] : -1; }
"""
# What an earlier unit holds, and a later one's expression. Alone that is 0, and in one plain file it is not.
TRAPS = {
    "its own overload": ("namespace tvm {\n  static int choose(int) { return 1; }\n}", "choose(1)"),
    "a header's overload": ('#include "tvm/overload.h"', "choose(1)"),
    "a using-directive": ("namespace tvm { using namespace far; }", "choose(1)"),
    "a using-declaration": ("namespace tvm { using far::choose; }", "choose(1)"),
    "a nearer type": ("namespace tvm::in { struct Thing { int a[2]; }; }", "sizeof(Thing) - 1"),
    "a hidden rival": ("namespace tvm::in { static void rival() {} }", "rival(far::Key(), 1)"),
    "a specialisation": ("template <> struct tvm::Trait<int> { enum { value = 1 }; };", "Trait<int>::value"),
    "an offer to a template": ("namespace tvm { static int offered(Thing) { return 1; } }", "ask(Thing())"),
    "a generic lambda": (
        "namespace tvm { int choose(int) { return 1; } }",
        "[](auto x) { return choose(x); }(1)",
    ),
    "a global overload": ("static int pick(int) { return 1; }", "pick(1)"),
    "its own macro": ("#define LEAKED 1", "\n#ifdef LEAKED\n1 +\n#endif\n0"),
    "a header's macro": ('#include "tvm/macro.h"', "\n#ifdef LEAKED\n1 +\n#endif\n0"),
}
_READ = """
import json, sys, tvm
places = range(int(sys.argv[1]))
print(json.dumps([[tvm.unit(i) for i in places], [tvm.library.start(i) for i in range(len(places) + 1)]]))
"""


def unit(index, value=0, expression="0", extra=""):
    """It has an initialiser, a class with a vtable, and a function that only it declares."""
    return f"""\
#include "tvm/common.h"
struct Local{index} {{ virtual int get() {{ return {value}; }} virtual ~Local{index}(); }};
Local{index}::~Local{index}() {{}}
int private{index}() {{ Local{index} local, *pointer = &local; return pointer->get(); }}
static int started{index} = (started({index}, private{index}()), 0);
namespace tvm::in {{
extern "C" int unit_{index}() {{ return private{index}() + ({expression}); }}
}}
{extra}
"""


def path(index):
    return f"src/unit_{index:02}.cc"


def read(bench, spec="git:HEAD"):
    """Each unit's value, and the initialisers that ran."""
    return evaluate(prepare(bench, spec), _READ, str(UNITS))


def expected(values):
    return [values, [*(100 * index + value for index, value in enumerate(values)), -1]]


@pytest.fixture(scope="module")
def shared_settings(compilers, new_settings):
    return new_settings(jobs=1)


@pytest.fixture
def project(tmp_path):
    project = CppTvm(tmp_path / "tvm", units=0, headers=0)
    files = {path(index): unit(index) for index in range(UNITS - 1)}
    files[path(UNITS - 1)] = unit(UNITS - 1) + REGISTRY
    files["include/tvm/common.h"] = COMMON
    files["include/tvm/overload.h"] = "#pragma once\nnamespace tvm { inline int choose(int) { return 1; } }\n"
    files["include/tvm/macro.h"] = "#pragma once\n#define LEAKED 1\n"
    project.commit("Add the units", files)
    return project


@pytest.fixture
def bench(project, shared_settings, workbench):
    forget_groups(shared_settings)
    return lambda **changes: workbench(
        repo=str(project.save()), cache=shared_settings.cache, jobs=1, **changes
    )


def records(settings, pattern="*-*.json"):
    return list(settings.cache.glob(f"entries/compiler-caches/*/ccache/groups/{pattern}"))


def forget_groups(settings):
    for record in records(settings, "*.json"):
        record.unlink()


def test_nothing_of_one_unit_changes_the_meaning_of_another(project, bench, shared_settings):
    commits = {
        name: project.commit(name, {path(1): unit(1, extra=held), path(5): unit(5, expression=expression)})
        for name, (held, expression) in TRAPS.items()
    }
    opened = bench()
    for name, commit in commits.items():
        forget_groups(shared_settings)
        assert read(opened, f"git:{commit}") == expected([0] * UNITS), name
        sizes = [len(json.loads(record.read_text())["members"]) for record in records(shared_settings)]
        assert max(sizes) >= UNITS - 2, name


def test_steps_in_any_order_compile_only_their_units_and_leave_no_old_code_running(project, bench):
    chance, values, steps = random.Random(0), [0] * UNITS, {}
    first = project.head
    for _ in range(6):
        for index in chance.sample(range(4), 2):
            values[index] = chance.randrange(1, 100)
            project.commit("Set", {path(index): unit(index, values[index])})
        steps[project.head] = list(values)
    header = project.append("include/tvm/common.h", "// changed\n")
    opened = bench()
    assert compiled(opened, f"git:{first}") >= UNITS
    for commit in chance.sample(sorted(steps), len(steps)):
        assert compiled(opened, f"git:{commit}") <= 4
        assert read(opened, f"git:{commit}") == expected(steps[commit])
    assert opened.environments.checkouts.cost(parse_spec(f"git:{header}")).units == UNITS
    assert compiled(opened, f"git:{header}") == UNITS


def test_a_neighbour_calls_a_patched_function_and_misses_a_removed_one(project, bench):
    catching = "[] { try { return helper(0); } catch (int thrown) { return thrown; } }()"
    defined = unit(1, extra="int helper(int) { return 3; }")
    first = project.commit("Call", {path(1): defined, path(2): unit(2, expression=catching)})
    throwing = project.edit(path(1), "return 3", "throw 7")
    removed = project.edit(path(1), "int helper(int)", "int helper(long)")
    opened = bench()
    assert read(opened, f"git:{first}")[0][2] == 3
    assert opened.environments.checkouts.cost(parse_spec(f"git:{throwing}")).units == 1
    assert compiled(opened, f"git:{throwing}") == 1
    assert read(opened, f"git:{throwing}")[0][2] == 7
    with pytest.raises(UnbuildableError, match=r"undefined symbol: helper\(int\)"):
        prepare(opened, f"git:{removed}")


def test_a_stranger_reads_the_trusted_groups_and_adds_none(project, bench, shared_settings):
    project.commit("Set", {path(6): unit(6, 1)})
    project.switch("refs/pull/7/head")
    project.commit("Set", {path(6): unit(6, 2)})
    opened = bench()
    prepare(opened, "pr:7^")
    before = records(shared_settings)
    assert compiled(opened, "pr:7") == 1
    assert read(opened, "pr:7")[0][6] == 2
    assert records(shared_settings) == before


def test_a_unit_that_cannot_use_llvm_fails_before_the_others_are_compiled(project, bench):
    project.commit("Use LLVM", {path(9): "#include <llvm/NoSuchHeader.h>\n"})
    opened = bench()
    with pytest.raises(UnbuildableError, match="NoSuchHeader"):
        prepare(opened, "git:HEAD")
    assert opened.environments.checkouts.units_compiled <= 2


def test_a_unit_of_a_group_that_links_only_when_optimised_is_optimised(project, bench):
    undefined = "struct S { static const int kNever = 2; };\nstatic int read(const int& v) { return v; }\n"
    project.commit("Read", {path(3): undefined + unit(3, expression="read(S::kNever)")})
    assert read(bench())[0][3] == 2
