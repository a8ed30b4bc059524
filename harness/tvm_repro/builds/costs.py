"""How many units a tree would compile, judged by the builds that filled the compiler cache. Pure."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tvm_repro.builds.layout import SOURCE_FOLDERS, is_build_file
from tvm_repro.history.git import SUBMODULE, Change, File
from tvm_repro.history.paths import is_native_input


@dataclass(frozen=True)
class Cost:
    """What a build would take now."""

    units: int
    seconds: float


@dataclass(frozen=True)
class Record:
    """A finished build."""

    files: dict[str, File]
    """Its native inputs."""
    units: list[str]
    """Each is `project:source`."""
    readers: dict[str, list[int]]
    """The units that read each input. A submodule counts as one input."""


@dataclass(frozen=True)
class Rates:
    """Seconds on this machine."""

    unit: float
    overhead: float

    def cost(self, units: int) -> Cost:
        return Cost(units, self.overhead + units * self.unit)

    def after(self, units: int, seconds: float) -> "Rates":
        """A large build measures the time for a unit, and a small one the rest."""
        if units * self.unit > 2 * self.overhead or units >= 20:
            return Rates(max(seconds - self.overhead, seconds / 2) / units, min(self.overhead, seconds / 2))
        return Rates(self.unit, max(seconds - units * self.unit, seconds / 2))


def record_of(files: Mapping[str, File], read: Mapping[str, Sequence[str]]) -> Record:
    pins = [path for path, file in files.items() if file.mode == SUBMODULE]
    cython = [path for path in files if path.endswith((".pyx", ".pxi", ".pxd"))]
    readers: dict[str, list[int]] = {}
    for index, paths in enumerate(read.values()):
        inputs = {next((pin for pin in pins if path.startswith(f"{pin}/")), path) for path in paths}
        # A unit that reads nothing of the checkout is Cython's output.
        for path in inputs or (*pins, *cython):
            readers.setdefault(path, []).append(index)
    return Record(dict(files), list(read), readers)


def is_source(path: str) -> bool:
    return path.startswith(SOURCE_FOLDERS) and path.endswith(".cc")


class Bits:
    """Gives each unit a bit, so that sets of units are integers."""

    def __init__(self) -> None:
        self._bits: dict[str, int] = {}

    def of(self, unit: str) -> int:
        return self._bits.setdefault(unit, 1 << len(self._bits))


class Gap(NamedTuple):
    """How a tree stands to one record."""

    missing: int
    covered: int


def units_left(gaps: Sequence[Gap]) -> int:
    """What the nearest record leaves to compile, less what any other covers."""
    left = min((gap.missing for gap in gaps), key=int.bit_count)
    for gap in gaps:
        left &= ~gap.covered
    return left.bit_count()


class Walker:
    """Follows a tree from change to change, and knows the units that one record does not cover."""

    def __init__(self, record: Record, bits: Bits) -> None:
        self._record, self._bits = record, bits
        self._units = [bits.of(unit) for unit in record.units]
        self._all = sum(self._units)
        self._known_folders = {posixpath.dirname(path) for path in record.files if is_source(path)}
        self._built_folders = {posixpath.dirname(unit.partition(":")[2]) for unit in record.units}
        self._differing: dict[str, int] = {}
        self._gone = 0
        self._dirty = 0

    def start(self, files: Mapping[str, File]) -> Gap:
        recorded = self._record.files
        paths = (path for path in {*files, *recorded} if files.get(path) != recorded.get(path))
        return self.move(Change(path, recorded.get(path), files.get(path)) for path in paths)

    def move(self, changes: Iterable[Change]) -> Gap:
        shrunk = False
        for change in changes:
            path = change.path
            if not is_native_input(path):
                continue
            if path.endswith(".cc"):
                own = self._bits.of(f"tvm:{path}")
                self._gone = self._gone & ~own if change.new else self._gone | own
            if change.new == self._record.files.get(path):
                shrunk |= bool(self._differing.pop(path, 0))
            elif path not in self._differing:
                self._differing[path] = self._affected(path)
                self._dirty |= self._differing[path]
        if shrunk:
            self._dirty = 0
            for units in self._differing.values():
                self._dirty |= units
        return Gap(self._dirty & ~self._gone, self._all & ~self._dirty)

    def _affected(self, path: str) -> int:
        if is_build_file(path):
            return self._all
        if is_source(path) and path not in self._record.files:
            folder = posixpath.dirname(path)
            built = folder in self._built_folders or folder not in self._known_folders
            return self._bits.of(f"tvm:{path}") if built else 0
        return sum(self._units[index] for index in self._record.readers.get(path, ()))
