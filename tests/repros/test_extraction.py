import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvm_repro.errors import UsageError
from tvm_repro.repros.case import File, make_case
from tvm_repro.repros.extraction.drafts import LONGEST_REPORT, MOST_BLOCKS, extract
from tvm_repro.repros.metadata import Expected, Prints

SCRIPT = """\
import tvm

def shrink(size):
    return tvm.te.placeholder((size - 1,))

shrink(0)"""
TRACE = """\
Traceback (most recent call last):
  File "/home/me/bug.py", line 6, in <module>
    shrink(0)
  File "/home/me/tvm/python/tvm/te/operation.py", line 60, in placeholder
    return make(shape)
ValueError: an extent of a placeholder is negative: -1"""
NEGATIVE = Expected(message="an extent of a placeholder is negative")


def fenced(text, tag=""):
    return f"```{tag}\n{text}\n```\n"


def drafts(*parts, title="A report"):
    return extract(title, "\n".join(parts), "the report").drafts


def code(draft):
    return draft.text.partition("# ///\n\n")[2].strip()


def case(draft):
    return make_case("7", File.of("case.py", draft.text.encode()))


USUAL = f"### Actual behavior\n{fenced(TRACE)}\n### Steps to reproduce\n{fenced(SCRIPT, 'python')}\nThanks"
LAYOUTS = {
    "usual": USUAL,
    "untagged": fenced(SCRIPT) + fenced(TRACE),
    "mistagged": fenced(TRACE, "python") + fenced(SCRIPT, "c"),
    "crlf": USUAL.replace("\n", "\r\n"),
    "no-break spaces": USUAL.replace("    ", "\xa0" * 4),
    "coloured": USUAL.replace("ValueError", "\x1b[1;35mValueError\x1b[0m"),
    "quoted": textwrap.indent(USUAL, "> ", lambda line: True),
    "mail": textwrap.indent(USUAL, "   "),
    "indented": f"Run:\n\n{textwrap.indent(SCRIPT, '    ')}\n\nand get:\n\n{textwrap.indent(TRACE, '    ')}",
    "bare": f"Run this:\n{SCRIPT}\n\nIt gives me this error:\n{TRACE}",
    "in a list": "".join(f"1. See\n{textwrap.indent(fenced(text), '    ')}" for text in (SCRIPT, TRACE)),
    "folded": f"<details>\n{fenced(SCRIPT)}</details>\n<pre>\n{TRACE}\n</pre>",
    "unclosed at the end": f"{fenced(TRACE)}```python\n{SCRIPT}\n\nPlease have a look at it.\nThanks",
    "unclosed before a heading": f"```python\n{SCRIPT}\n### Actual behavior\n{fenced(TRACE)}",
    "unclosed before a fence": f"```\n{TRACE}\n{fenced(SCRIPT, 'python')}",
    "closed on its last line": f"```\n{SCRIPT}```\n{fenced(TRACE)}",
    "one block": fenced(f"{SCRIPT}\n\n{TRACE}"),
    "shell": fenced(f"cat > bug.py <<'EOF'\n{SCRIPT}\nEOF\npython bug.py", "bash") + fenced(TRACE),
    "in single ticks": f"`{SCRIPT}`\n\n``{TRACE}``",
    "python -c": fenced(f'$ python3 -X dev -c "\n{SCRIPT}\n"\n{TRACE}', "console"),
    "with asides": USUAL
    + f"\n### Environment\n{fenced('import tvm; print(tvm.__version__)')}"
    + f"### Root cause\n{fenced('size = shrink(1) - 1', 'python')}{fenced('+ raise KeyError: 1', 'diff')}",
}


@pytest.mark.parametrize("body", LAYOUTS.values(), ids=LAYOUTS)
def test_the_script_and_its_failure_are_found_in_any_layout(body):
    (draft,) = drafts(body)
    assert (code(draft), draft.metadata.expected, draft.notes) == (SCRIPT, (NEGATIVE,), ())
    assert case(draft).metadata.expected == (NEGATIVE,) and not case(draft).trusted


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "tvm.error.InternalError: Traceback (most recent call last):\n  0: tvm::Lower()\n"
            '  File "/a/b.cc", line 9\n'
            "InternalError: Check failed: n > 0 (0 vs. 0) : a loop needs a positive extent",
            Expected(message="a loop needs a positive extent"),
        ),
        (
            "InternalError: Check failed: pb->value != 0 (0 vs. 0) : Divide by zero",
            Expected(message="Divide by zero"),
        ),
        (
            "Check failed: (up ? a < b : b < a) is false: : the range is empty in this direction",
            Expected(message="the range is empty in this direction"),
        ),
        (
            "InternalError: Op(relax.pad) needs one width for each axis",
            Expected(message="needs one width for each axis", output="relax.pad"),
        ),
        (
            'ValueError: ir.Op(span=None, name="relax.pad", support_level=10) needs one width for each axis',
            Expected(message="needs one width for each axis", output="relax.pad"),
        ),
        ("Trace/breakpoint trap", Expected(signal="SIGTRAP")),
        ("InternalError: Check failed: (it != slots.end()) is false: ", Expected(message="it != slots.end")),
        (
            "TVMError: \n-----\nSee the docs.\n-----\n  Check failed: (done) is false:",
            Expected(message="done"),
        ),
        (
            '  File "/x/tvm/relax/op.py", line 3, in lower_pad\n    assert ok\nAssertionError',
            Expected(type="AssertionError", at="lower_pad"),
        ),
        (
            "AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0",
            Expected(message="Not equal to tolerance"),
        ),
        ("Arrays are not equal\n\nMismatched elements: 1 / 2", Expected(message="Arrays are not equal")),
        ("AssertionError: no converter for ['pad']", Expected(message="no converter for ['pad")),
        ("KeyError: 'axes'", Expected(type="KeyError", message="axes")),
        (
            "TVMError: lv12 at 0x7ffe12 has no storage in this scope",
            Expected(message="has no storage in this scope"),
        ),
        (
            "TVMError: this operator cannot be lowered now:\nOp(relax.pad)",
            Expected(message="this operator cannot be lowered now", output="relax.pad"),
        ),
        (
            "error: the two branches differ in rank\n --> bug.py:4:5\nDiagnosticError: see above",
            Expected(message="the two branches differ in rank"),
        ),
        (
            f"KeyError: 1\n\nThe above exception was the direct cause of the following exception:\n\n{TRACE}",
            NEGATIVE,
        ),
        ("[opt 3] FAILED: ValueError: an extent of a placeholder is negative: -1", NEGATIVE),
        ("error: a shape must be a tuple of sizes\n --> a.py:1:1\nAbort trap: 6", Expected(signal="SIGABRT")),
        (TRACE.replace("shrink(0)", "shrink(0)  # or a segfault"), NEGATIVE),
        ('  File "a.py", line 1, in go\nKeyboardInterrupt', Expected(hang=True)),
        ("Segmentation fault (core dumped)", Expected(signal="SIGSEGV")),
    ],
)
def test_the_expected_failure_is_the_part_that_stays_the_same(output, expected):
    assert drafts(fenced(SCRIPT), fenced(output))[0].metadata.expected == (expected,)


def test_a_failure_may_be_quoted_in_prose_or_the_title_but_not_as_the_wanted_behaviour():
    line = TRACE.splitlines()[-1]
    assert drafts(fenced(SCRIPT), f"It ends in `{line}` for me.")[0].metadata.expected == (NEGATIVE,)
    assert drafts(fenced(SCRIPT), title=f"[Bug] {line}")[0].metadata.expected == (NEGATIVE,)
    assert drafts(fenced(SCRIPT), "### Expected behavior", fenced(line))[0].metadata.expected == ()


def test_each_of_several_bugs_gets_its_own_case_and_failure():
    other = "import tvm\ntvm.te.var(None)"
    trace = (
        "Traceback (most recent call last):\n    tvm.te.var(None)\nTypeError: a variable needs a name as text"
    )
    first, second = drafts(fenced(trace), fenced(TRACE), fenced(SCRIPT), fenced(other))
    assert (first.name, code(first), first.metadata.expected) == ("case_1", SCRIPT, (NEGATIVE,))
    assert (code(second), second.metadata.expected) == (
        other,
        (Expected(message="a variable needs a name as text"),),
    )


def test_blocks_that_build_on_another_are_joined_to_it():
    shared = SCRIPT.removesuffix("\n\nshrink(0)")
    found = drafts(fenced(shared), fenced("shrink(0)"), fenced("shrink(-1)"), fenced("unknown(2)"))
    assert [code(draft) for draft in found] == [SCRIPT, f"{shared}\n\nshrink(-1)"]


def test_missing_imports_and_a_call_of_the_test_are_added_and_noted():
    (draft,) = drafts(fenced("def test_pad():\n    assert relax.op.pad(np.ones(2))"))
    assert code(draft).startswith("import numpy as np\nfrom tvm import relax\n")
    assert code(draft).endswith("\ntest_pad()") and "never calls" in " ".join(draft.notes)


@pytest.mark.parametrize(
    ("body", "script"),
    [
        (fenced("n = tir.Var('n', 'int32')"), "from tvm import tir\n\nn = tir.Var('n', 'int32')"),
        (fenced("tvm.testing.f(1)"), "import tvm\nimport tvm.testing\n\ntvm.testing.f(1)"),
        (
            "Take n = 4 for a start.\nn = te.var(\n'n')\nte.var(n) is next, and then:\n"
            "for i in n:\n    te.var(i)\nIt gives this:\narray([1])",
            "from tvm import te\n\nn = te.var(\n'n')\nfor i in n:\n    te.var(i)",
        ),
        ("I ran `python -c 'import tvm; tvm.cpu(\"a\")'` twice.", 'import tvm; tvm.cpu("a")'),
        (fenced('python -c "import tvm; tvm.cpu(\\"a\\")"', "sh"), 'import tvm; tvm.cpu("a")'),
        (fenced("$ python\nPython 3.12.1\n>>> import tvm\n>>> tvm.cpu()"), "import tvm\ntvm.cpu()"),
        (
            ">>> import tvm\n>>> for i in (1,):\n...     tvm.cpu(i)",
            "import tvm\nfor i in (1,):\n    tvm.cpu(i)",
        ),
        (
            fenced("In [1]: import tvm\n\nIn [2]: if tvm:\n   ...:     tvm.cpu()\n"),
            "import tvm\nif tvm:\n    tvm.cpu()",
        ),
        ("```import tvm; tvm.cpu()```", "import tvm; tvm.cpu()"),
        (fenced("from tvm import topi"), "from tvm import topi"),
        (
            fenced("@T.prim_func\ndef f():\n    pass"),
            "from tvm.script import tirx as T\n\n@T.prim_func\ndef f():\n    pass",
        ),
    ],
    ids=[
        *("fragment", "lazy module", "among prose", "inline -c", "escaped -c", "banner", "bare session"),
        *("ipython", "one line", "lone import", "tvmscript"),
    ],
)
def test_code_in_any_form_becomes_a_whole_script(body, script):
    (draft,) = drafts(body, fenced(TRACE))
    assert (code(draft), draft.metadata.expected) == (script, (NEGATIVE,))


ZERO = "import tvm\nzero = tvm.tirx.const(0)"


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (f"{ZERO}\n1 // zero\n- zero\nThat fails.", "(0)\n1 // zero"),
        (fenced(ZERO) + fenced("1 // zero", "python"), "(0)\n\n1 // zero"),
        (fenced(ZERO) + fenced("zero.grow()") + fenced("print(zero)"), "zero.grow()\n\nprint(zero)"),
        ("1. `import tvm`\n2. Call `tvm.cpu()` as `tvm.cpu(1)`", "import tvm\ntvm.cpu(1)"),
        (f"{fenced(ZERO)}After `import tvm`, `tvm.cpu(1)` works.", ZERO),
        (fenced(ZERO) + fenced("python -c 'import tvm; print(tvm.__file__)'"), ZERO),
        (fenced("import tvm\ndef look():\n    tvm.cpu()"), "\n\nlook()"),
        (f"<pre><code>{ZERO}\nassert zero &lt; 1</code></pre>", "assert zero < 1"),
        (
            f"{fenced('import sys, tvm; tvm.cpu(sys.argv)')}Run `python a.py -n 2`.",
            "['-n', '2']\n\nimport sys",
        ),
        (fenced("from __future__ import annotations\ntvm.cpu()"), "annotations\nimport tvm\n\ntvm.cpu()"),
    ],
    ids=[
        *("bare operator", "operator block", "changing block", "inline steps", "inline aside"),
        *("installation", "uncalled", "html", "arguments", "future"),
    ],
)
def test_a_script_has_every_step_of_the_report_and_nothing_else(body, ending):
    (draft,) = drafts(body, fenced(TRACE))
    assert code(draft).removesuffix(", tvm; tvm.cpu(sys.argv)").endswith(ending) and not case(draft).defect


def test_a_block_that_another_imports_by_its_name_is_a_module():
    body = f"In `shapes.py`:\n{fenced(SCRIPT)}{fenced('import shapes, tvm; shapes.shrink(1)')}{fenced(TRACE)}"
    extraction = extract("", body, "the report")
    assert [draft.needs for draft in extraction.drafts] == [()]
    assert extraction.files == {"shapes/__init__.py": SCRIPT.encode()}


def test_an_inline_import_is_the_script_only_of_a_report_about_importing():
    body = f"I `import tvm.topi`, and so on.\n{fenced(TRACE)}"
    assert code(drafts(body, title="TOPI cannot be imported")[0]) == "import tvm.topi"
    with pytest.raises(UsageError, match="no code block"):
        drafts(body)


def test_tests_with_parameters_are_left_to_pytest():
    (draft,) = drafts(fenced("@pytest.mark.parametrize('n', [1])\ndef test_it(n):\n    tvm.cpu(n)"))
    assert code(draft).endswith("pytest.main([__file__]))")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("It hangs, with one core busy.", Expected(hang=True)),
        ("The last call never returns.", Expected(hang=True)),
        ("No error is raised, but the build does not finish in an hour.", Expected(hang=True)),
        (
            "After the module is built, which takes a while, the process dies of a segfault.",
            Expected(signal="SIGSEGV"),
        ),
        ("It does not hang, and there is no segfault.", None),
        ("It never returns NaN. Nothing changes.", None),
        ("Such an index could cause a segmentation fault.", None),
        ("### Expected behavior\nIt hangs until a key is pressed.", None),
    ],
)
def test_a_hang_or_a_crash_may_be_told_in_words(words, expected):
    assert drafts(fenced(SCRIPT), words)[0].metadata.fails_with == (expected or ())


PRINTING = fenced(f"{SCRIPT}\nprint('size:', shrink(3))")


@pytest.mark.parametrize(
    ("body", "prints"),
    [
        (PRINTING + fenced("$ python bug.py\nsize: 3"), Prints("size: 3")),
        (
            f"### Actual behavior\nI see\nsize: 3\n### Expected behavior\n{fenced('size: 2')}"
            f"### Steps\n{PRINTING}",
            Prints("size: 3", "size: 2"),
        ),
        (
            f"{PRINTING}I expected:\n{fenced('size: 2')}and got:\n{fenced('size: 3')}",
            Prints("size: 3", "size: 2"),
        ),
        (f"{PRINTING}### Environment\n{fenced('numpy 2.1')}", None),
        (fenced(">>> import tvm\n>>> tvm.cpu(2)\ncpu:3"), Prints("cpu:3")),
    ],
)
def test_the_output_of_a_script_that_only_prints_is_kept_as_actual_and_expected(body, prints):
    (draft,) = drafts(body)
    assert case(draft).metadata.prints == prints and "print(" in code(draft)


def test_an_imported_model_is_compared_with_its_runtime_unless_the_report_shows_an_error():
    script = fenced("from_onnx(helper.make_model(1))")
    quiet, failing = case(drafts(script)[0]), case(drafts(script, fenced(TRACE))[0])
    assert quiet.metadata.compare and "onnxruntime" in quiet.requirements and not failing.metadata.compare


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("TVM: 0.20.dev0 (6e8c367)", "6e8c367"),
        ("tvm v0.14.dev0-595-gfa0d35b", "fa0d35b"),
        ("TVM version: (release v0.21.0)", "v0.21.0"),
        ("On 0.15 this fails.", "0.15"),
        (fenced("tvm: 0.25\ntvm: 72057594037927936"), None),
    ],
)
def test_the_reported_version_is_the_most_exact_that_is_named(words, version):
    assert drafts(fenced(SCRIPT), words)[0].metadata.reported == version


TESTS = "tests/python/te/test_shapes.py"


@pytest.mark.parametrize(
    ("text", "tests"),
    [
        (f"python -m pytest {TESTS}::TestRank::test_zero -v", ["::TestRank::test_zero"]),
        (f"pytest {TESTS} -k test_zero", ["::test_zero"]),
        (
            f"pytest {TESTS}\n{TESTS}::test_a PASSED\nFAILED {TESTS}::test_b[a-1] - KeyError",
            ["::test_b[a-1]"],
        ),
        (f'python {TESTS}\n  File "/tvm/{TESTS}", line 9, in test_zero', ["::test_zero"]),
        (f"pytest ./{TESTS}", [""]),
        (f"`test_zero` of {TESTS} fails", ["::test_zero"]),
        ("tests.python.te.test_shapes.TestRank.test_zero", ["::TestRank::test_zero"]),
    ],
)
def test_a_named_test_of_tvm_becomes_a_case_that_stands_for_it(text, tests):
    assert [case(each).metadata.test for each in drafts(fenced(text))] == [f"main:{TESTS}{t}" for t in tests]


def test_a_session_of_the_interpreter_becomes_a_script():
    (draft,) = drafts(fenced(f">>> import tvm\n>>> tvm.te.placeholder((-1,))\n{TRACE}"))
    assert (code(draft), draft.metadata.expected) == ("import tvm\ntvm.te.placeholder((-1,))", (NEGATIVE,))


@pytest.mark.parametrize(
    ("ending", "output", "expected"),
    [
        ("print('MISMATCH' if shrink(1) else 'same')", "MISMATCH", "MISMATCH"),
        ("if shrink(1):\n    print(f'wrong size: {shrink(1)}')", "wrong size: 0", "wrong size:"),
        ("print('mismatch:', shrink(1))", "mismatch: 3", None),
        ("if __name__ == '__main__':\n    print('mismatch:', shrink(1))", "mismatch: 3", None),
        ("print('no mismatch' if shrink(1) else 'mismatch')", "no mismatch\nmismatch", None),
        ("try:\n    shrink(1)\nexcept Exception:\n    print('FAILED')", "FAILED", None),
    ],
)
def test_printed_text_is_the_failure_only_if_the_script_decides_to_print_it(ending, output, expected):
    (draft,) = drafts(fenced(f"{SCRIPT}\n{ending}"), fenced(output))
    assert draft.metadata.expected == ((Expected(output=expected),) if expected else ())
    assert draft.metadata.prints == (None if expected else Prints(actual=output))


def test_a_crash_is_expected_of_a_script_that_starts_a_process_too():
    (draft,) = drafts(fenced(f"import subprocess\n{SCRIPT}"), fenced("Segmentation fault"))
    assert draft.metadata.expected == (Expected(signal="SIGSEGV"),)


ATTACHMENT = "[model.zip](https://github.com/user-attachments/files/12/model.zip)"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tvm.compile(1, target='cuda -arch=sm_80')", "in the device's place it gets llvm"),
        ("tvm.rocm(0)", "names a GPU"),
        (
            "open('net.onnx')",
            "needs net.onnx beside it; get that from the attachment https://github.com/user-",
        ),
        ("import odd_package", "imports odd_package, which is installed only if"),
        ("size = ...", "has `...` in place"),
        ("shrink(size_from_nowhere)", "uses size_from_nowhere"),
        ("path = 'net.onnx'\ntvm.save(1, path)\nopen(path)", None),
        ("note = folder() / 'a.json'\nnote.write_text('')\ndef folder(): pass", None),
        ("with open('a.bin', 'wb') as file:\n    file.write(b'')\nopen('a.bin')", None),
        ("open(f'{shrink(1)}_model.onnx', 'w')", None),
        ("import onnx\nmodel = onnx.load('in.onnx')\nonnx.save(model, 'out.onnx')", "needs in.onnx beside"),
    ],
)
def test_what_a_script_lacks_is_named(line, words):
    (draft,) = drafts(fenced(f"{SCRIPT}\n{line}"), fenced(TRACE), ATTACHMENT)
    assert [words in note for note in draft.notes] == [True] * bool(words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("\n".join(line.lstrip() for line in USUAL.splitlines()), "lost its indentation at line 4"),
        (fenced(f"{SCRIPT}\nnow the check follows\nassert shrink(2)"), "syntax error at line 7"),
        (fenced(TRACE) + ATTACHMENT, "may be in the attachment"),
        (fenced("import tvm") + fenced("build(model)") + fenced(TRACE), "no code block"),
        (fenced("relax.build(module)"), "never defines module"),
        (f"See {TESTS} for a start.", "Ask for a script, or for the model"),
        ("", "no code block with a Python script"),
        (fenced("x") * 201, "too long"),
    ],
    ids=["mail", "half a script", "attached", "only its import", "fragment", "a mention", "empty", "long"],
)
def test_a_report_without_a_usable_script_is_refused_with_the_cause(body, words):
    with pytest.raises(UsageError, match=words):
        drafts(body)


@pytest.mark.parametrize(
    ("body", "more"),
    [
        (f"{fenced(SCRIPT)}\n".ljust(LONGEST_REPORT, "x"), "x"),
        (fenced(SCRIPT) + f"## More\nwords\n{fenced('1 2')}" * (MOST_BLOCKS - 1), fenced("1 2")),
    ],
    ids=["characters", "blocks"],
)
def test_a_report_at_a_limit_is_taken_and_one_past_it_is_not(body, more):
    assert drafts(body + "\n")
    with pytest.raises(UsageError, match="too long"):
        drafts(body + more)


def test_a_strangers_metadata_and_imports_install_nothing_and_decide_nothing():
    header = (
        "# /// script\n# dependencies = ['odd']\n# [tool.tvm-repro]\n# control = true\n# files = ['x']\n# ///"
    )
    title = 'a "title"\n# ///\nimport os\x1b\u2028'
    made = case(drafts(fenced(f"{header}\nimport odd\n{SCRIPT}"), "TVM version: 0.21.dev0.", title=title)[0])
    assert (made.requirements, made.metadata.control, made.metadata.files, made.defect) == (
        (),
        False,
        (),
        None,
    )
    assert (made.metadata.title, made.metadata.reported) == ('a "title" # /// import os', "0.21.dev0")


LINES = [
    *USUAL.splitlines(),
    "```",
    "~~~",
    "> ",
    "# /// script",
    "# ///",
    "\0",
    "(",
    "\\",
    "return",
    "\x0c",
    ">>> ",
    "In [1]: tvm.cpu()",
    "python -c 'import tvm; print(1)'",
    'python -c "',
    "`",
    "print(tvm)",
    f"pytest {TESTS}",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*LINES, SCRIPT, TRACE]) | st.text(max_size=5), max_size=25), st.text(max_size=9)
)
def test_any_text_is_refused_or_gives_cases_that_are_marked_as_imported(lines, title):
    try:
        found = drafts(*lines, title=title)
    except UsageError:
        return
    assert found and not any(case(draft).trusted for draft in found)
