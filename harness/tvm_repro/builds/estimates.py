"""Keeps the records of finished builds, and prices trees and long runs of commits by them."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tvm_repro.builds.costs import Bits, Gap, Record, Walker, is_source, units_left
from tvm_repro.history.git import Change, File, Git
from tvm_repro.history.inputs import moved_digest, native_digest, native_files
from tvm_repro.history.paths import is_native_input

_MOST_RECORDS = 32


def keep_record(folder: Path, name: str, record: Record) -> None:
    folder.mkdir(exist_ok=True)
    draft = folder / "draft"
    draft.write_bytes(msgspec.msgpack.encode(record))
    draft.replace(folder / f"{name}.record")
    for path in sorted(folder.glob("*.record"), key=lambda path: -path.stat().st_mtime)[_MOST_RECORDS:]:
        path.unlink()


@dataclass(frozen=True)
class _Stop:
    """A commit on the route, which is every commit priced so far, in the order first asked."""

    changes: list[Change]
    digest: str
    sources: int


@dataclass
class _Trail:
    """How one record stands to each commit of the route."""

    walker: Walker
    gaps: list[Gap] = field(default_factory=list)
    """One for each stop."""


class Estimator:
    """Counts the units that a tree or commit would compile, given the builds so far."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._bits = Bits()
        self._records: dict[Path, Record] = {}
        self._first: dict[str, File] = {}
        self._route: list[_Stop] = []
        self._places: dict[str, int] = {}
        self._trails: dict[Path, _Trail] = {}
        self._guard = threading.Lock()

    def units(self, tree: str, folder: Path | None) -> int:
        files = native_files(self._git.files(tree))
        with self._guard:
            left = [Walker(record, self._bits).start(files) for record in self._load(folder).values()]
        return _count(left, _sources(files))

    def digests(self, commits: Sequence[str]) -> list[str]:
        with self._guard:
            return [self._route[place].digest for place in self._visit(commits)]

    def along(self, commits: Sequence[str], folder: Path | None) -> list[int]:
        """Each commit's units. A commit is walked once for each record, however often it is asked about."""
        with self._guard:
            places = self._visit(commits)
            trails = [self._trail(path, record) for path, record in self._load(folder).items()]
            distinct = {self._route[place].digest: place for place in places}
            units = {
                digest: _count([trail[place] for trail in trails], self._route[place].sources)
                for digest, place in distinct.items()
            }
            return [units[self._route[place].digest] for place in places]

    def _visit(self, commits: Sequence[str]) -> list[int]:
        self._extend([commit for commit in dict.fromkeys(commits) if commit not in self._places])
        return [self._places[commit] for commit in commits]

    def _load(self, folder: Path | None) -> dict[Path, Record]:
        paths = list(folder.glob("*.record")) if folder else []
        for path in paths:
            if path not in self._records:
                with suppress(FileNotFoundError):  # Another run has just dropped it.
                    self._records[path] = msgspec.msgpack.decode(path.read_bytes(), type=Record)
        return {path: self._records[path] for path in paths if path in self._records}

    def _extend(self, commits: list[str]) -> None:
        if commits and not self._route:
            self._first = native_files(self._git.files(commits[0]))
            self._route.append(_Stop([], native_digest(self._first), _sources(self._first)))
            self._places[commits.pop(0)] = 0
        if not commits:
            return
        pairs = list(zip([next(reversed(self._places)), *commits], commits, strict=False))
        for commit, changes in zip(commits, self._git.changes(pairs), strict=True):
            native = [change for change in changes if is_native_input(change.path)]
            last = self._route[-1]
            grown = sum(bool(change.new) - bool(change.old) for change in native if is_source(change.path))
            self._places[commit] = len(self._route)
            self._route.append(_Stop(native, moved_digest(last.digest, native), last.sources + grown))

    def _trail(self, path: Path, record: Record) -> list[Gap]:
        if path not in self._trails:
            self._trails[path] = _Trail(Walker(record, self._bits))
        trail = self._trails[path]
        for stop in self._route[len(trail.gaps) :]:
            trail.gaps.append(
                trail.walker.move(stop.changes) if trail.gaps else trail.walker.start(self._first)
            )
        return trail.gaps


def _sources(files: Mapping[str, File]) -> int:
    return sum(map(is_source, files))


def _count(gaps: Sequence[Gap], sources: int) -> int:
    return units_left(gaps) if gaps else sources
