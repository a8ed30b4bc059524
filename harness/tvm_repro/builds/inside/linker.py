"""Stands before the linker, and puts the groups' objects in the place of their units'.

Static initialisers run in the order of the units in the command, as they would without groups.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .launcher import GROUPED_SUFFIX
from .objects import ObjectFile

COPY_SUFFIX = re.compile(r"\.link-[0-9]+\.o$")
"""Each link has copies of its own, since two libraries may hold the same units."""

_FIRST_LABEL = 10_000
"""As in plugin/labels.h. A unit has two priorities: of the headers that it first reads, and its own."""
_FIRST_PRIORITY = 40_000
_INSTANCES, _HEADERS, _OWN, _PRIORITIES_PER_UNIT = range(4)


@dataclass
class _Input:
    """A group's object, or that of a unit that is in none."""

    object: str
    copy: Path
    size: int = 0
    masked: list[int] = field(default_factory=list)
    turn: int = 0
    positions: dict[int, int] = field(default_factory=dict)
    """Where each unit is in the command, by its place in the group."""

    def priority(self, label: int | None) -> int | None:
        if label is None:
            return _priority(min(self.positions.values()), _INSTANCES)
        place, own = divmod(label - _FIRST_LABEL, 2)
        if not 0 <= place < self.size:
            return label
        if own:
            return _priority(self.positions[place], _OWN) if place in self.positions else None
        readers = [position for later, position in self.positions.items() if later >= place]
        return _priority(min(readers), _HEADERS) if readers else None


def link(command: list[str]) -> int:
    words = [word for each in command for word in _expanded(each)]
    inputs = _inputs([word for word in words if word.endswith(".o")])
    if not any(each.size for each in inputs):
        return subprocess.call(command)
    # Of two copies of an inline function the first counts, so masked code comes last.
    inputs.sort(key=lambda each: (bool(each.masked), -each.turn if each.masked else 0))
    first = next(index for index, word in enumerate(words) if word.endswith(".o"))
    rest = [word for word in words[first:] if not word.endswith(".o")]
    try:
        for each in inputs:
            _copy(each.object, each.copy, each.masked, each.priority)
        return subprocess.call([*words[:first], *(str(each.copy) for each in inputs), *rest])
    finally:
        for each in inputs:
            each.copy.unlink(missing_ok=True)


def _inputs(objects: list[str]) -> list[_Input]:
    inputs: dict[str, _Input] = {}
    for position, name in enumerate(objects):
        note = Path(name + GROUPED_SUFFIX)
        fields: dict[str, Any] = {"object": name, "place": 0}
        if note.exists():
            fields = json.loads(note.read_text())
        place = fields.pop("place")
        copy = Path(f"{name}.link-{os.getpid()}.o")
        found = inputs.setdefault(fields["object"], _Input(copy=copy, **fields))
        found.positions[place] = position
    return list(inputs.values())


def _copy(source: str, copy: Path, masked: list[int], moved: Callable[[int | None], int | None]) -> None:
    file = ObjectFile(Path(source))
    if masked:
        file.mask(masked)
    file.reorder_initialisers(moved)
    file.save(copy)


def _priority(position: int, kind: int) -> int:
    return _FIRST_PRIORITY + _PRIORITIES_PER_UNIT * position + kind


def _expanded(word: str) -> list[str]:
    return shlex.split(Path(word[1:]).read_text()) if word.startswith("@") else [word]


if __name__ == "__main__":
    status = link(sys.argv[1:])
    if status < 0:
        print(f"{sys.argv[1]} was killed by signal {-status}", file=sys.stderr)
    sys.exit(status != 0)
