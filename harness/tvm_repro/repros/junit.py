"""Reads which tests failed from the JUnit XML that pytest writes."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from tvm_repro.errors import UsageError
from tvm_repro.repros.case import Case
from tvm_repro.repros.suites import Suite
from tvm_repro.settings import MIB

LARGEST_REPORT = 64 * MIB


def failed_tests(path: Path) -> list[tuple[str, str]]:
    """The `classname` and `name` of each test that failed or had an error."""
    failed, total = [], 0
    try:
        if path.stat().st_size > LARGEST_REPORT:
            raise UsageError(f"{path} is larger than {LARGEST_REPORT // MIB} MiB, the limit for a JUnit file")
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                total += 1
                if any(child.tag in ("failure", "error") for child in element):
                    failed.append((element.get("classname", ""), element.get("name", "")))
                element.clear()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UsageError(f"{path} is not a JUnit XML file: {error}") from None
    if not total:
        raise UsageError(f"{path} holds no test cases. Write it with `pytest --junit-xml`.")
    if not failed:
        raise UsageError(f"no test failed in {path}, so there is nothing to run")
    return list(dict.fromkeys(failed))


def locate(suite: Suite, classname: str, name: str) -> tuple[str, str | None] | None:
    """A test's file and node id. A file that did not collect has no node id."""
    parts = (classname or name).split(".")
    # `--junit-prefix` puts a word before the path, and for a file that did not collect that is all there is.
    for start in range(len(parts)):
        for end in range(len(parts), start, -1):
            if suite.tree.has(path := "/".join(parts[start:end]) + ".py"):
                return path, "::".join([*parts[end:], name]) if classname else None
    return locate(suite, "", name) if classname else None


def cases_of(suite: Suite, tests: Sequence[tuple[str, str]]) -> tuple[list[Case], list[str]]:
    """The cases of the tests that a suite has, and why each of the others is left out."""
    cases, missing = [], []
    for classname, name in tests:
        if found := locate(suite, classname, name):
            path, node = found
            try:
                cases += suite.cases(path, [node] if node else None)
            except UsageError as error:
                missing.append(str(error))
        else:
            missing.append(f"no file of tests fits {classname or name}")
    return cases, missing
