"""Units of our own that stand for a part of TVM, and the series that change them."""

import difflib

from tests.standins.wheel import wheel_history
from tvm_repro.environments.series import Diff, Series
from tvm_repro.environments.specs import parse_spec

REGISTER = """\
#include <tvm/ffi/c_api.h>
#include <cstring>
template <int (*answer)()>
void Register(const char* name) {
  auto call = [](void*, const TVMFFIAny*, int32_t, TVMFFIAny* result) {
    result->type_index = kTVMFFIInt;
    result->v_int64 = answer();
    return 0;
  };
  TVMFFIObjectHandle function;
  TVMFFIFunctionCreate(nullptr, call, nullptr, &function);
  TVMFFIByteArray bytes{name, std::strlen(name)};
  TVMFFIFunctionSetGlobal(&bytes, function, 0);
}
"""

# What the wheel of 0.26.0 has under this name gives 22 as well.
GLOBAL = "target.llvm_version_major"
ON_THE_WHEEL = {
    "CMakeLists.txt": "project(tvm)\n",
    "src/own/register.h": REGISTER,
    "src/own/version.h": "namespace tvm {\nint Major();\n}\n",
    "src/own/version.cc": '#include "version.h"\nnamespace tvm {\nint Major() {\n  return 22;\n}\n}\n',
    "src/own/api.cc": f"""\
#include "register.h"
#include "version.h"
static int Answer() {{ return tvm::Major(); }}
__attribute__((constructor)) static void Start() {{ Register<Answer>("{GLOBAL}"); }}
""",
}


def release_with(path, bench, files):
    """A clone whose tag v0.26.0 has the real wheel's Python, and these files."""
    wheel = bench.environments.prepare(bench.environments.resolve(parse_spec("0.26.0")))
    return wheel_history(path, wheel, more=files)


def changed(files, path, old, new):
    """0.26.0 with a patch that replaces a text in one file."""
    before = files[path]
    assert old in before
    lines = (text.splitlines(keepends=True) for text in (before, before.replace(old, new)))
    diff = "".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}"))
    return parse_spec("0.26.0").patched(Series("change", (Diff("change.patch", diff.encode()),)))
