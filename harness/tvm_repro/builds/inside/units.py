"""The units of a configured project, and which of their objects are out of date."""

import json
import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .includes import Includes
from .launcher import COMPILED_SUFFIX, FINGERPRINT_SUFFIX, PLAIN_SUFFIX, shared_flags
from .outlines import Outline, outline_of

_TARGET = re.compile(r"CMakeFiles/([^/]+)\.dir/")


@dataclass(frozen=True, eq=False)
class Unit:
    """One source file, as one CMake target compiles it."""

    source: str
    """Its path in the checkout, or the whole path of a generated one."""
    path: Path
    output: Path
    target: str
    flags: tuple[str, ...]
    """Its command, from the compiler on."""
    reads: list[str]
    """The files of the checkout that it may read."""
    fingerprint: str
    uses_llvm: bool
    archived: bool
    """Its object goes into a static library."""

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.path.read_bytes())

    def note(self, suffix: str) -> Path:
        """A file beside its object, for the launchers."""
        return Path(f"{self.output}{suffix}")


def read_units(database: str, folder: Path, root: str) -> list[Unit]:
    """The units in ninja's list of commands."""
    rows = sorted(json.loads(database), key=lambda row: row["output"])
    archived = {word for row in rows if row["output"].endswith(".a") for word in row["command"].split()}
    graphs: dict[tuple[str, ...], Includes] = {}
    units = []
    for row in rows:
        if not (row["output"].endswith(".o") and (target := _TARGET.search(row["output"]))):
            continue
        flags = tuple(shared_flags(shlex.split(row["command"]))[1:])
        includes = graphs.setdefault(flags, Includes(root, flags))
        files = includes.possible(row["file"])
        reads = [path.removeprefix(f"{root}/") for path in files if includes.source(path).digest]
        unit = Unit(
            source=row["file"].removeprefix(f"{root}/"),
            path=Path(row["file"]),
            output=folder / row["output"],
            target=target[1],
            flags=flags,
            reads=reads,
            fingerprint=includes.fingerprint(files) if reads else "",
            uses_llvm=any(path.startswith("<llvm/") for path in files),
            archived=row["output"] in archived,
        )
        units.append(unit)
    return units


def remove_stale_objects(units: list[Unit]) -> None:
    for unit in units:
        noted = unit.note(FINGERPRINT_SUFFIX)
        if not noted.exists() or noted.read_text() != unit.fingerprint:
            for suffix in ("", PLAIN_SUFFIX, COMPILED_SUFFIX):
                unit.note(suffix).unlink(missing_ok=True)
            unit.output.parent.mkdir(parents=True, exist_ok=True)
            noted.write_text(unit.fingerprint)
