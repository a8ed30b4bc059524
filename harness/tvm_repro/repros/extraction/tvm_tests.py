"""Finds the tests of TVM that a report names."""

import re
from collections.abc import Iterator, Sequence

from tvm_repro.repros.extraction.blocks import Block

MOST_TESTS = 10
_LONGEST_LINE = 1000
_TEST = re.compile(r"\b(tests/python/[\w/-]+\.py)((?:::\w+){0,2}(?:\[[^]\n]{1,200}\])?)")
# As CI's pages and JUnit files spell a test.
_DOTTED = re.compile(r"\btests\.python\.((?:\w+\.)*?test_\w+)(?:\.|::| )((?:Test\w+\.)?test_\w+)")
_FUNCTION = re.compile(r"(?<![\w/.])test_\w+\b(?!\.py)")
_RUNS = re.compile(r"\b(pytest|python3?) ")


def named_tests(blocks: Sequence[Block], title: str) -> list[str]:
    """The ids of those that pytest reports as failed; else those that it names; else the files to run."""
    failed, named, files = [], [], []
    for line in _lines(blocks, title):
        for found in _TEST.finditer(line):
            functions = _FUNCTION.findall(line)
            if found[2] and re.search(r"\b(FAILED|ERROR)\b", line):
                failed.append(found[0])
            elif found[2]:
                named.append(found[0])
            elif len(functions) == 1 and re.search(r" -k |\bin test_|\b(fail|crash|break|broke|red\b)", line):
                named.append(f"{found[1]}::{functions[0]}")
            elif _RUNS.search(line, 0, found.start()):
                files.append(found[1])
    return list(dict.fromkeys(failed or named or files))[:MOST_TESTS]


def _lines(blocks: Sequence[Block], title: str) -> Iterator[str]:
    """Those that may name a failing test, with its id spelled as pytest does."""
    for line in (title, *(line for block in blocks if not block.is_aside for line in block.text.split("\n"))):
        if not re.search(r"\b(PASSED|SKIPPED|XFAIL)\b", line):
            yield _DOTTED.sub(_as_id, line[:_LONGEST_LINE])


def _as_id(found: re.Match[str]) -> str:
    return f"tests/python/{found[1].replace('.', '/')}.py::{found[2].replace('.', '::')}"
