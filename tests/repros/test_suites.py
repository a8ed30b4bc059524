"""Finding tests, and cutting them out of their files, without running anything."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import write
from tvm_repro.errors import UsageError
from tvm_repro.repros.corpus import find_cases
from tvm_repro.repros.keywords import Keywords
from tvm_repro.repros.outline import Outline, merged

TEST = "def test_a():\n    pass\n"
MAIN = "if __name__ == '__main__':\n    tvm.testing.main()\n"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("files", "is_test"),
    [
        ({"test_bug.py": TEST}, True),
        ({"test_bug.py": TEST + MAIN}, False),
        ({"bug.py": TEST}, False),
        ({"a/test_bug.py": TEST + MAIN, "conftest.py": ""}, True),
        ({"tests/test_bug.py": TEST + MAIN, "python/tvm/__init__.py": ""}, True),
        ({"test_bug.py": "# /// script\n# ///\n" + TEST + MAIN, "conftest.py": ""}, False),
        ({"repros/7/test_bug.py": TEST + MAIN, "conftest.py": ""}, False),
    ],
)
def test_a_file_that_runs_itself_stays_a_script_outside_a_suite(tmp_path, files, is_test):
    for name, text in files.items():
        write(tmp_path / name, text)
    (case,) = find_cases([next(iter(files))])
    assert bool(case.test) == is_test


def test_a_test_gets_only_the_files_and_packages_that_it_uses(tmp_path):
    files = {
        "t/test_x.py": """
            import pytest
            from .parts import helper
            def test_a():
                pytest.importorskip("onnx")
                open("model.bin")
            def test_b():
                import torch
            """,
        "t/parts/__init__.py": "",
        "t/parts/helper.py": "import scipy",
        "t/model.bin": "",
        "t/diary.txt": "",
        "conftest.py": "OTHERS = 't', 'u/test_y.py'",
        "u/test_y.py": "import torch",
    }
    for name, text in files.items():
        write(tmp_path / name, text)
    (case,) = find_cases(["t/test_x.py::test_a"])
    assert [file.name for file in case.files] == [
        "conftest.py",
        "t/model.bin",
        "t/parts/__init__.py",
        "t/parts/helper.py",
    ]
    assert case.requirements == ("onnx", "scipy")


def test_a_file_with_a_bom_and_crlf_gives_the_same_test(tmp_path):
    text = f"# é\n{TEST}def test_b():\n    'ü'\n"
    write(tmp_path / "test_plain.py", text)
    (tmp_path / "test_saved.py").write_text(text, "utf-8-sig", newline="\r\n")
    plain, saved = (
        [case.source for case in find_cases([name])] for name in ("test_plain.py", "test_saved.py")
    )
    assert plain == saved != []


def test_a_file_that_is_not_python_does_not_collect(tmp_path):
    write(tmp_path / "test_x.py", f"{TEST}def (")
    with pytest.raises(UsageError, match=r"test_x.py does not collect.*line 3"):
        find_cases(["test_x.py::test_a"])


@given(st.lists(st.sets(st.integers(0, 7)), min_size=8, max_size=8))
def test_a_cut_file_keeps_what_a_test_reaches_on_its_own_lines(calls):
    names = [f"test_{n}" if n < 3 else f"helper_{n}" for n in range(8)]
    source = "".join(
        f"def {name}():\n    return [{', '.join(names[n] for n in called)}]\n\n"
        for name, called in zip(names, calls, strict=True)
    )
    outline = Outline(source, ast.parse(source))

    def defined(text):
        return {names.index(node.name): node.lineno for node in ast.parse(text).body}

    cuts = [outline.source(outline.needed(test)) for test in outline.tests]
    for number, cut in enumerate(cuts):
        reached = {number}
        for _ in names:
            reached |= {called for each in reached for called in calls[each]}
        assert defined(cut) == {each: 3 * each + 1 for each in reached}
    assert defined(merged(cuts)) == {n: line for cut in cuts for n, line in defined(cut).items()}


@given(st.lists(st.sampled_from(["a", "b-1]", "and", "or", "not", "(", ")"]), min_size=1, max_size=7))
def test_k_reads_as_python_does(tokens):
    python = " ".join({"a": "yes", "b-1]": "no"}.get(token, token) for token in tokens)
    try:
        keywords = Keywords(" ".join(tokens))
    except UsageError:
        with pytest.raises((SyntaxError, TypeError, AssertionError)):
            assert "( )" not in python and not any(
                isinstance(n, ast.Call) for n in ast.walk(ast.parse(python))
            )
    else:
        assert keywords.matches(["A"]) == eval(python, {"yes": True, "no": False})
