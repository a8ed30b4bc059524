"""What a diff changes, and which commits make or undo the same change."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

_HEADER = re.compile(r"@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? @@(.*)")
_WORD = re.compile(r"\w")
_TWIN_SHARE = 0.3
"""How much of a change another commit must repeat or undo, so that a stray import does not count."""


class Lines(NamedTuple):
    """Consecutive lines of a file. When there are none, they would begin at `first`."""

    first: int
    length: int

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.length)


@dataclass
class Hunk:
    """Some lines of a file that a commit replaces by others, with no context around them."""

    path: str
    old: Lines
    new: Lines
    heading: str = ""
    """The nearest definition above it."""
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """Without their indentation, and only those that hold a word."""


def parse_hunks(lines: Iterable[str]) -> dict[str, list[Hunk]]:
    """The hunks of each commit, from diffs with no context that each follow a line `commit SHA`."""
    found: dict[str, list[Hunk]] = defaultdict(list)
    commit, path, hunk = "", "", None
    for line in lines:
        if hunk and line.startswith(("+", "-")):
            if _WORD.search(line):
                (hunk.added if line[0] == "+" else hunk.removed).append(line[1:].strip())
        elif line.startswith("commit "):
            commit, hunk = line.removeprefix("commit "), None
        elif line.startswith("diff --git "):
            twice = line.removeprefix("diff --git ")
            path, hunk = twice[: len(twice) // 2], None
        elif header := _HEADER.match(line):
            hunk = Hunk(path, _lines(header[1], header[2]), _lines(header[3], header[4]), header[5].strip())
            found[commit].append(hunk)
    return found


def repeats(own: Iterable[Hunk], others: Iterable[Hunk], undone: bool = False) -> bool:
    """Whether the others make a good part of the same change, even inside something larger. Or undo it."""
    whole: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for hunk in others:
        whole[hunk.path, undone].update(hunk.removed)
        whole[hunk.path, not undone].update(hunk.added)
    shared = total = 0
    for hunk in own:
        removed, added = set(hunk.removed) - set(hunk.added), set(hunk.added) - set(hunk.removed)
        total += len(removed) + len(added)
        same = len(removed & whole[hunk.path, False]), len(added & whole[hunk.path, True])
        # A commit that rewrites the added lines in yet another way does not undo them.
        if bool(same[0]) == bool(removed) and bool(same[1]) == bool(added):
            shared += sum(same)
    return shared > 0 and shared >= _TWIN_SHARE * total


def _lines(first: str, length: str | None) -> Lines:
    count = int(length or 1)
    # git names the line before an empty stretch.
    return Lines(int(first) + (count == 0), count)
