"""An overlay on a small library that gcc built as the wheels are built must give what a rebuild gives."""

import shutil
import subprocess
import sys

import pytest

from tests.standins.repository import Repository
from tvm_repro.environments.specs import parse_spec
from tvm_repro.overlays import ORIGINALS
from tvm_repro.overlays.compiler import LIBRARIES
from tvm_repro.overlays.maker import Maker, Order, changed_inputs
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.runs.workbench import open_workbench

LIBRARY = "libtvm_compiler.so"
FILES = {
    "include/tvm/api.h": """\
#define API __attribute__((visibility("default")))
namespace tvm {
int Hidden(int value);
int Next();
inline int Twice(int value) { return 2 * value; }
inline int Noise() { static volatile int none = 0; return none; }
inline const int kBias = Noise() + 40;
template <typename T>
int Through(T& object) { return object.Weight(); }
class Shape {
 public:
  API Shape();
  API int Sides();
 private:
  class Impl;
  Impl* impl_;
};
struct Pair { int first; };
}
""",
    "src/scale.h": "namespace tvm {\nstruct Scale { int Weight(); };\n}\n",
    "src/hidden.cc": """\
#include <tvm/api.h>
#include "scale.h"
namespace tvm {
int Hidden(int value) { return value + 1; }
int Scale::Weight() { return 30; }
}
""",
    "src/counter.cc": """\
#include <tvm/api.h>
namespace tvm {
int Next() { static int count = 0; return ++count; }
}
""",
    "src/shape.cc": """\
#include <tvm/api.h>
namespace tvm {
struct Base { virtual int Count() { return 3; } };
class Shape::Impl : public Base { public: int extra = 0; };
Shape::Shape() : impl_(new Impl) {}
int Shape::Sides() { return impl_->Count() + impl_->extra; }
}
""",
    "src/first.cc": """\
#include <tvm/api.h>
extern "C" API int first() { return tvm::Hidden(1) + tvm::Twice(5); }
extern "C" API int ticket() { return tvm::Next() + 100; }
""",
    "src/second.cc": """\
#include <tvm/api.h>
#include "scale.h"
static const int table[] = {7, 8};
extern "C" API int sides() { return tvm::Shape().Sides(); }
extern "C" API int weight() { tvm::Scale scale; return tvm::Through(scale); }
extern "C" API int look() { volatile int index = 1; return table[index] + tvm::kBias; }
""",
    "src/flag.cc": """\
#include <tvm/api.h>
API void Announce(int) {}
__attribute__((constructor)) static void Start() { Announce(1); }
""",
    "src/third.cc": """\
#include <tvm/api.h>
extern "C" API int other() { return tvm::Hidden(10) + 1000 * tvm::Next(); }
""",
}
ASK = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
library = ctypes.CDLL(sys.argv[2])
print([getattr(library, name)() for name in "first ticket other ticket sides weight look".split()])
"""


def build(files, folder):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    flags = ["-O2", "-fPIC", "-fvisibility=hidden", "-shared", "-s", "-Iinclude", f"-Wl,-soname,{LIBRARY}"]
    units = [path for path in files if path.endswith(".cc")]
    subprocess.run(["g++", *flags, *units, "-o", LIBRARY], cwd=folder, check=True)
    return folder / LIBRARY


class Trial:
    """The small library as a wheel, with the real wheel's tvm-ffi and runtime."""

    def __init__(self, bench, repository, folder):
        real = bench.environments.prepare(bench.environments.resolve(parse_spec("0.26.0")))
        self.bench, self.repository, self.wheel = bench, repository, folder / "wheel"
        self.release = repository.head
        (self.wheel / LIBRARIES).mkdir(parents=True)
        (self.wheel / "python/tvm_ffi").symlink_to(real / "python/tvm_ffi")
        shutil.copy(real / LIBRARIES / "libtvm_runtime.so", self.wheel / LIBRARIES)
        shutil.copy(build(FILES, folder / "built"), self.wheel / LIBRARIES)
        self.git = bench.environments.checkouts.history.git
        self.maker = Maker(bench.settings, bench.cache, bench.sandbox, self.git, bench.progress)

    def overlay(self, files, folder, control=False):
        self.repository.switch(folder.name, self.release)
        commit = self.repository.commit("Change", files)
        self.repository.save()
        order = Order("0.0", "small", self.release, changed_inputs(self.git, self.release, commit), ())
        shutil.copytree(self.wheel / LIBRARIES, folder / ORIGINALS)
        return shutil.copy(self.maker.make(order, self.wheel, control) / LIBRARY, folder)

    def answers(self, library):
        ffi = self.wheel / "python/tvm_ffi/lib/libtvm_ffi.so"
        return subprocess.check_output([sys.executable, "-ISc", ASK, ffi, library], text=True)


@pytest.fixture(scope="module")
def trial(new_settings, tmp_path_factory, compilers):
    folder = tmp_path_factory.mktemp("takeover")
    repository = Repository(folder / "clone")
    repository.commit("Release", FILES)
    with open_workbench(new_settings(repo=str(repository.save()))) as bench:
        yield Trial(bench, repository, folder)


CHANGES = {
    "hidden function with callers in two units": ("src/hidden.cc", "value + 1", "value + 2"),
    "caller of a counter that others share": ("src/first.cc", "+ 100", "+ 200"),
    "virtual function behind an exported constructor": ("src/shape.cc", "return 3", "return 4"),
    "new override": ("src/shape.cc", "int extra = 0;", "int extra = 0; int Count() { return 6; }"),
    "layout of a class that one unit knows": (
        "src/shape.cc",
        "int extra = 0;",
        "long pad = 9; int extra = 1;",
    ),
    "method that only a template calls": ("src/hidden.cc", "return 30", "return 31"),
    "constant table": ("src/second.cc", "{7, 8}", "{7, 9}"),
    "inline variable of a header": ("include/tvm/api.h", "+ 40", "+ 41"),
    "inline function of a header": ("include/tvm/api.h", "2 * value", "3 * value"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_overlay_gives_what_a_rebuild_gives(trial, tmp_path, change):
    path, old, new = CHANGES[change]
    files = {**FILES, path: FILES[path].replace(old, new)}
    before = trial.answers(trial.wheel / LIBRARIES / LIBRARY)
    rebuilt = trial.answers(build(files, tmp_path / "rebuilt"))
    name = change.replace(" ", "-")

    assert rebuilt != before
    assert trial.answers(trial.overlay(files, tmp_path / name)) == rebuilt
    assert trial.answers(trial.overlay(files, tmp_path / f"{name}-control", control=True)) == before


def test_a_layout_in_a_header_is_left_to_a_build(trial, tmp_path):
    header = FILES["include/tvm/api.h"].replace("int first;", "int first; int second;")
    with pytest.raises(NoOverlayError, match="layout of Pair"):
        trial.overlay({"include/tvm/api.h": header}, tmp_path / "layout")


def test_an_initialiser_whose_work_cannot_be_undone_is_left_to_a_build(trial, tmp_path):
    removed = {"src/flag.cc": FILES["src/flag.cc"].replace("Announce(1);", "")}
    with pytest.raises(NoOverlayError, match="may have to undo"):
        trial.overlay(removed, tmp_path / "removed", control=True)
