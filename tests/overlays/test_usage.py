"""What the source alone tells of who uses and defines a symbol."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvm_repro.overlays.names import Name, name_of
from tvm_repro.overlays.outline import Kind, outline
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.overlays.sources import Sources
from tvm_repro.overlays.usage import definers_of, users_of, users_of_change

HEADER = """\
namespace tvm {
int Hidden(int value);
inline int Wrapper() { return Hidden(1); }
#define CALL_IT() Wrapper()
constexpr int kLimit = 4;
enum class Mode { kOne };
class Engine {
 public:
  explicit Engine(int size) : size_{size}, hook_(nullptr) {}
  virtual int Run() { return 1; }
  int Size() const { return size_; }
 private:
  int size_;
  std::function<void(int)> hook_;
};
}
"""
TEXTS = {
    "include/tvm/a.h": HEADER,
    "src/defines.cc": "#include <tvm/a.h>\nnamespace tvm { int Hidden(int value) { return value; } }",
    "src/by_macro.cc": "#include <tvm/a.h>\nint f() { return CALL_IT(); }",
    "src/by_comment.cc": '#include <tvm/a.h>\n// Hidden(1)\nconst char* text = R"x(Hidden(1) })x";',
    "src/engine.cc": "#include <tvm/a.h>\nint g() { return tvm::Engine(tvm::kLimit).Size(); }",
    "src/unrelated.cc": "static int Hidden() { return 0; }",
}
READERS = {"src/defines.cc", "src/by_macro.cc", "src/by_comment.cc", "src/engine.cc"}


def after(old, new):
    assert old in HEADER
    edited = Sources({**TEXTS, "include/tvm/a.h": HEADER.replace(old, new)})
    return users_of_change(Sources(TEXTS), edited, "include/tvm/a.h")


def test_a_hidden_functions_users_are_found_through_inline_functions_and_macros():
    assert users_of(Sources(TEXTS), name_of("_ZN3tvm6HiddenEi")) == {"src/defines.cc", "src/by_macro.cc"}
    assert definers_of(Sources(TEXTS), name_of("_ZN3tvm6HiddenEi")) == ["src/defines.cc"]


@pytest.mark.parametrize(
    ("old", "new", "users"),
    [
        ("return size_;", "return size_ + 1;", {"src/engine.cc"}),
        ("kLimit = 4", "kLimit = 5", {"src/engine.cc"}),
        ("Run() { return 1; }", "Run() { return 2; }", {"src/engine.cc"}),
        ("Hidden(1)", "Hidden(2)", {"src/by_macro.cc"}),
        ("{ kOne }", "{ kZero, kOne }", READERS),
        ("class Engine", "/* A comment. */\r\nclass Engine", set()),
        ("class Engine", "struct Fresh { int field; };\nclass Engine", set()),
    ],
)
def test_a_headers_change_reaches_the_units_that_use_what_changed(old, new, users):
    assert after(old, new) == users


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int size_;", "long size_;"),
        ("int size_;", "int size_, more_;"),
        ("void(int)> hook_", "void(long)> hook_"),
        ("int Size()", "virtual int Size()"),
        ("class Engine {", "class Engine : Base {"),
    ],
)
def test_a_change_to_a_layout_is_refused(old, new):
    with pytest.raises(NoOverlayError, match="layout of Engine"):
        after(old, new)


def test_the_outline_names_each_member():
    members = [(item.kind, item.name) for item in outline(HEADER) if item.scope == "Engine"]
    functions = [(Kind.FUNCTION, name) for name in ("Engine", "Run", "Size")]
    assert members == [*functions, (Kind.FIELD, "size_"), (Kind.FIELD, "hook_")]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZNK3tvm5Shape5SidesB5cxx11Ev", Name(("tvm", "Shape"), "Sides")),
        ("_ZN3tvm5ShapeC2Ev", Name(("tvm", "Shape"), "Shape")),
        ("_ZThn8_N3tvm5ShapeD1Ev", Name(("tvm", "Shape"), "~")),
        ("_ZN3tvm5ShapeclEv", Name(("tvm", "Shape"), "operator")),
        ("_ZTVN3tvm5ShapeE", Name(("tvm",), "Shape", whole_class=True)),
        ("_ZZN3tvm4NextEvE5count", Name(("tvm",), "Next")),
        ("TVMBackendFreeWorkspace", Name((), "TVMBackendFreeWorkspace")),
    ],
)
def test_a_symbol_gives_its_name(symbol, name):
    assert name_of(symbol) == name


PIECES = [
    "class",
    "namespace",
    "operator",
    "template",
    "extern",
    "public",
    "A",
    "A_B",
    "#define",
    "\n",
    'R"(',
]


@given(st.lists(st.sampled_from([*PIECES, *"{}()<>[];:=~,*\"'", "::", "/*"]), max_size=30))
def test_any_text_has_an_outline_and_a_change_from_it_is_judged(pieces):
    old, new = Sources({"a.h": HEADER}), Sources({"a.h": HEADER + " ".join(pieces)})
    assert outline(new.texts["a.h"])[: len(outline(HEADER))] == outline(HEADER)
    assert users_of_change(old, new, "a.h") == set()
