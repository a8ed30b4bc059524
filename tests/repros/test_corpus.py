import tracemalloc
from pathlib import Path

import pytest

from tests.support import write
from tvm_repro.errors import UsageError
from tvm_repro.repros import corpus
from tvm_repro.repros.case import LARGEST_SCRIPT, MOST_FILES
from tvm_repro.repros.corpus import find_cases


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listing(name):
    return f'# /// script\n# [tool.tvm-repro]\n# files = ["{name}"]\n# ///\nimport tvm\n'


def seen(case):
    return [file.name for file in case.files]


@pytest.mark.parametrize("target", ["20260/fold_constant", "#20260/fold_constant.py"])
def test_the_bundled_corpus_is_found_from_any_folder(target):
    assert list(map(str, find_cases([target]))) == ["20260/fold_constant"]


def test_a_case_sees_its_folder_but_for_hidden_files(tmp_path):
    for name in ("bug.py", "_helper.py", "data/model.onnx", ".env"):
        write(tmp_path / "repros/7" / name, "import tvm")
    (case,) = find_cases(["7"])
    assert seen(case) == ["_helper.py", "data/model.onnx"]


def test_a_loose_script_sees_only_the_files_that_it_lists(tmp_path):
    write(tmp_path / "bug.py", listing("model.onnx"))
    write(tmp_path / "model.onnx", "1")
    write(tmp_path / "diary.txt", "2")
    assert seen(find_cases(["bug.py"])[0]) == ["model.onnx"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("../diary.txt", "not inside"), (".", "not inside"), ("gone", "not exist"), ("link", "leaves")],
)
def test_a_listed_file_must_lie_beside_the_script(tmp_path, name, words):
    write(tmp_path / "work/bug.py", listing(name))
    (tmp_path / "work/link").symlink_to(write(tmp_path / "diary.txt", "2"))
    with pytest.raises(UsageError, match=words):
        find_cases(["work/bug.py"])


def test_a_link_may_reach_another_repro_but_not_leave_the_corpus(tmp_path):
    write(tmp_path / "repros/7/bug.py", "import _helper")
    (tmp_path / "repros/7/_helper.py").symlink_to(write(tmp_path / "repros/8/_helper.py", "import onnx"))
    assert find_cases(["7"])[0].requirements == ("onnx",)
    (tmp_path / "repros/7/diary").symlink_to(write(tmp_path / "diary.txt", "2"))
    with pytest.raises(UsageError, match="leaves"):
        find_cases(["7"])


def test_one_imported_script_makes_its_whole_repro_a_strangers(tmp_path):
    write(tmp_path / "repros/7/mine.py", "import tvm")
    write(
        tmp_path / "repros/7/theirs.py", '# /// script\n# [tool.tvm-repro]\n# imported = "#7"\n# ///\nx = 1'
    )
    assert not find_cases(["7/mine"])[0].trusted


def test_two_scripts_of_one_name_are_refused(tmp_path):
    write(tmp_path / "a/bug.py", "a = 1")
    write(tmp_path / "b/bug.py", "b = 1")
    with pytest.raises(UsageError, match="2 different scripts are called bug"):
        find_cases(["a/bug.py", "b/bug.py"])


def test_a_script_past_the_size_limit_is_refused(tmp_path):
    write(tmp_path / "bug.py", "#" * (LARGEST_SCRIPT + 1))
    with pytest.raises(UsageError, match="larger than 2 MiB"):
        find_cases(["bug.py"])


def test_a_script_at_the_size_limit_takes_little_memory_and_still_gets_its_packages(tmp_path):
    ending = "\nif x:\n    from onnx import (\n        helper)\n    import os, scipy.special as s\n"
    write(tmp_path / "bug.py", ("x=1\n" * LARGEST_SCRIPT)[: (LARGEST_SCRIPT - len(ending)) // 4 * 4] + ending)
    with (tmp_path / "bug.py").open("a") as file:
        file.write("#" * (LARGEST_SCRIPT - file.tell()))
    tracemalloc.start()
    (case,) = find_cases(["bug.py"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(case.script.data), case.defect, case.requirements) == (
        LARGEST_SCRIPT,
        None,
        ("onnx", "scipy"),
    )
    assert peak < 50 * LARGEST_SCRIPT


def test_a_repro_may_have_exactly_as_many_files_and_bytes_as_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "LARGEST_REPRO", MOST_FILES)
    for name in ("bug.py", *(f"data/{number}" for number in range(MOST_FILES - 1))):
        write(tmp_path / "work" / name, "1")
    assert len(find_cases(["work"])[0].files) == MOST_FILES - 1
    for name, text in (("data/0", "11"), ("data/more", "")):
        write(tmp_path / "work" / name, text)
        with pytest.raises(UsageError, match="more than a repro may"):
            find_cases(["work"])
        write(tmp_path / "work/data/0", "1")


@pytest.mark.parametrize("out", ["out", "reports/today", "."])
def test_the_output_folder_is_no_part_of_a_repro(tmp_path, out):
    for name in ("bug.py", f"{out}/matrix.json", f"{out}/logs/bug.log", "old/matrix.json", "old/matrix.html"):
        write(tmp_path / name, "1")
    assert seen(find_cases(["."], out=Path(out))[0]) == []


def test_every_bundled_case_states_its_failure_or_is_a_control():
    assert [
        str(c) for c in find_cases([]) if c.defect or bool(c.metadata.expected) == c.metadata.control
    ] == []
