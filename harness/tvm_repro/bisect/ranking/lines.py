"""Follows the lines that ran at one end of a range through its commits, to see which commits change them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from tvm_repro.bisect.ranking.hunks import Hunk, Lines

_NEAR = 2
"""How many lines may lie between an insertion and a line that ran."""


class Function(NamedTuple):
    """A Python function of TVM, with the functions inside it."""

    path: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} in {self.path.rpartition('/')[2]}"


Coverage = Mapping[Function, frozenset[int]]
"""The lines that ran. A function's first line is among them."""


class Bearing(float, Enum):
    """How much a line of a function that ran says about the case."""

    ORDINARY = 0.05
    """Any script runs it, or the function around it."""
    PASSED_BY = 0.3
    """It lies in a branch that the case left out."""
    RAN = 1


class Touch(NamedTuple):
    """A hunk, or a line, inside a function that ran."""

    bearing: Bearing
    function: Function


def touches(
    coverage: Coverage, ordinary: Coverage, diffs: Iterable[Sequence[Hunk]], backwards: bool
) -> Iterator[dict[int, Touch]]:
    """For each diff in turn, its hunks that touch the covered code, by their index.

    The first diff starts from the files that ran or, `backwards`, ends in them.
    """
    files: dict[str, dict[int, Touch]] = defaultdict(dict)
    for function, lines in coverage.items():
        own = lines - ordinary.get(function, frozenset())
        rest = Bearing.ORDINARY if function in ordinary else Bearing.PASSED_BY
        for number in range(min(lines), max(lines) + 1):
            files[function.path][number] = Touch(Bearing.RAN if number in own else rest, function)
    for diff in diffs:
        by_file: dict[str, dict[int, tuple[Lines, Lines]]] = defaultdict(dict)
        for index, hunk in enumerate(diff):
            if hunk.path in files:
                by_file[hunk.path][index] = (hunk.new, hunk.old) if backwards else (hunk.old, hunk.new)
        found: dict[int, Touch] = {}
        for path, hunks in by_file.items():
            marks = files[path]
            found |= {index: touch for index, (old, _) in hunks.items() if (touch := _touch(marks, old))}
            files[path] = _carried(marks, list(hunks.values()))
        yield found


def _touch(marks: Mapping[int, Touch], old: Lines) -> Touch | None:
    if old.length:
        return max(filter(None, map(marks.get, old.numbers)), default=None)
    # Text that is put after a function's last line is seldom part of it.
    after = marks.get(old.first)
    before = marks.get(old.first - 1)
    if not (after and before and after.function == before.function):
        return None
    around = filter(None, map(marks.get, range(old.first - _NEAR, old.first + _NEAR)))
    return max(mark for mark in around if mark.function == after.function)


def _carried(marks: Mapping[int, Touch], hunks: Sequence[tuple[Lines, Lines]]) -> dict[int, Touch]:
    """The marks by their lines after the hunks. New lines take over from those that they replace."""
    carried = {}
    pending = iter(hunks)
    hunk, shift = next(pending, None), 0
    for number in sorted(marks):
        while hunk and number >= hunk[0].numbers.stop:
            shift += hunk[1].length - hunk[0].length
            hunk = next(pending, None)
        if not (hunk and number in hunk[0].numbers):
            carried[number + shift] = marks[number]
    for old, new in hunks:
        if old.length == new.length:
            pairs = zip(old.numbers, new.numbers, strict=True)
            carried |= {after: marks[before] for before, after in pairs if before in marks}
        elif (touch := _touch(marks, old)) and all(number in marks for number in old.numbers):
            carried |= dict.fromkeys(new.numbers, touch)
    return carried
