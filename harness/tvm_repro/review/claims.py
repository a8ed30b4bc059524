"""What a change says that it fixes: the tests that it adds or edits, and the issues that it names."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.environments.series import Diff
from tvm_repro.errors import UsageError
from tvm_repro.history.repository import History
from tvm_repro.repros.case import Case
from tvm_repro.repros.corpus import find_cases
from tvm_repro.repros.suites import Suite, is_test_file

_ISSUE = r"(?:#|apache/tvm#|https://github\.com/apache/tvm/issues/)(\d{1,9})\b"
_NAMED = re.compile(
    rf"\b(?:fix(?:e[sd]|ing)?|close[sd]?|resolve[sd]?|address(?:es)?|issues?)\b[^\n#]{{0,30}}?(?<![(\w]){_ISSUE}"
    rf"((?:(?:,| and|, and) #\d{{1,9}})*)",
    re.IGNORECASE,
)
_MOST_COMMITS = 250


@dataclass(frozen=True)
class Claims:
    """The cases that should fail before a change and pass after it."""

    tests: tuple[Case, ...]
    """The added ones first."""
    repros: tuple[Case, ...]
    notes: tuple[str, ...]


def read_claims(history: History, change: ChangeSet, suite: Suite, issues: Iterable[int]) -> Claims:
    """`suite` has the tests after the change."""
    notes, added, edited = [], [], []
    paths = [path for path in change.paths if is_test_file(path) and path.startswith("tests/")]
    earlier = Suite.at(history, change.base) if paths else suite
    for path in paths:
        try:
            cases = suite.cases(path) if suite.tree.has(path) else []
        except UsageError as error:
            notes.append(str(error))
            continue
        old = {}
        with suppress(UsageError):
            old = {case.name: _code(case) for case in earlier.cases(path)}
        added += [case for case in cases if case.name not in old]
        edited += [case for case in cases if case.name in old and old[case.name] != _code(case)]
    repros = []
    for issue in dict.fromkeys(issues):
        try:
            repros += [case for case in find_cases([f"#{issue}"]) if not case.metadata.control]
        except UsageError:
            notes.append(f"Issue {issue} has no repro here. `tvm-repro import {issue}` makes one.")
    return Claims((*added, *edited), tuple(admitted(case, change) for case in repros), tuple(notes))


def admitted(case: Case, change: ChangeSet) -> Case:
    """Whatever runs on a stranger's change runs a stranger's code."""
    return case if change.trusted else replace(case, trusted=False)


def messages_of(history: History, change: ChangeSet) -> list[str]:
    """What its commits or its patch say. The first line of the first is its subject."""
    if headers := [
        step.text.partition(b"\n---")[0] for step in change.series.steps if isinstance(step, Diff)
    ]:
        found = (
            re.search(r"^Subject: (?:\[PATCH.*?\] )?((?s:.*))", h.decode(errors="replace"), re.M)
            for h in headers
        )
        return [each[1] for each in found if each]
    return _messages(
        change.submodule or history, f"-{_MOST_COMMITS}", "--reverse", f"{change.base}..{change.head}"
    )


def merged_message(history: History, change: ChangeSet, number: int) -> str | None:
    """That of the commit which a pull request became on main. It holds the description."""
    found = _messages(history, "-F", f"--grep=(#{number})", f"{change.base}..{history.main_tip()}")
    return next((each for each in found if each.partition("\n")[0].endswith(f"(#{number})")), None)


def named_issues(messages: Sequence[str]) -> list[int]:
    found = (match for message in messages for match in _NAMED.finditer(message))
    return [int(number) for match in found for number in (match[1], *re.findall(r"\d+", match[2]))]


def _messages(history: History, *arguments: str) -> list[str]:
    output = history.git.run("log", "-z", "--no-show-signature", "--format=%B", *arguments)
    return list(filter(None, output.decode(errors="replace").split("\0")))


def _code(case: Case) -> list[str]:
    return case.test.text.split() if case.test else []
