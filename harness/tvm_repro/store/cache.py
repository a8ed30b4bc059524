"""Folders kept under keys: made whole or not at all, shared between runs, and pruned by last use.

An entry is `<kind>/<key>/`. Beside it, `<key>.lock` holds its label, is locked by every run that uses
it, and has the time of its last use.
"""

import fcntl
import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from tvm_repro.errors import UsageError
from tvm_repro.settings import typed_path

T = TypeVar("T")
_SCRATCH = "scratch"
_SIZES = "sizes"
_Sizes = dict[str, tuple[float, int]]
"""The last use and the size of each entry, when it was last measured."""
_MARK = "facts/tvm-repro.tag"
# In a cache that has no mark yet, every name holds a key. A file manager may have added hidden ones.
_OUR_NAME = re.compile(r"[0-9a-f]{32}|^\.")


@dataclass(frozen=True)
class Entry:
    """A folder in the cache, as `tvm-repro cache` lists it."""

    kind: str
    label: str
    path: Path
    size: int
    used: float


class Cache:
    """The cache folder. All that it ever deletes lies in its `entries/` and `facts/`."""

    def __init__(self, root: Path) -> None:
        self.root = typed_path(root).resolve()
        self.grew = False
        self._entries = self.root / "entries"
        self._facts = self.root / "facts"
        self._held: dict[Path, IO[str]] = {}
        self._guard = threading.Lock()
        try:
            if foreign := _foreign_path(self.root):
                raise UsageError(f"{root} is not a cache of tvm-repro: it holds {foreign}. Choose --cache.")
            for folder in (self._entries / _SCRATCH, self._facts):
                folder.mkdir(parents=True, exist_ok=True)
            (self.root / _MARK).open("a").close()
        except OSError as error:
            raise UsageError(f"cannot use {root} as the cache: {error.strerror}. Choose --cache.") from None

    def find(self, kind: str, key: str) -> Path | None:
        """An entry, if it exists. From here until `close`, no run prunes it."""
        path = self._entries / kind / key
        with self._guard:
            if path not in self._held and path.is_dir():
                self._held[path] = _lock(_lock_of(path), fcntl.LOCK_SH)
                _lock_of(path).touch()
        return path if path.is_dir() else None

    def entry(self, kind: str, key: str, label: str, make: Callable[[Path], object]) -> Path:
        """An entry that never changes. If it is missing, one run calls `make` on an empty folder."""
        path = self._entries / kind / key
        while not self.find(kind, key):
            with _lock(path.with_name(f"{key}.making"), fcntl.LOCK_EX), self.scratch() as scratch:
                if not path.is_dir():
                    made = scratch / key
                    made.mkdir()
                    make(made)
                    _lock_of(path).write_text(label, "utf-8")
                    made.rename(path)
                    self.grew = True
        return path

    @contextmanager
    def workspace(self, kind: str, key: str, label: str) -> Iterator[Path]:
        """A folder that is kept but changes, such as a build folder, for one user at a time."""
        path = self._entries / kind / key
        with _lock(_lock_of(path), fcntl.LOCK_EX):
            _lock_of(path).write_text(label, "utf-8")
            path.mkdir(exist_ok=True)
            self.grew = True
            try:
                yield path
            finally:
                _lock_of(path).touch()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the cache's file system. `sweep` removes those of runs that were killed."""
        path = self._entries / _SCRATCH / uuid.uuid4().hex
        with _lock(_lock_of(path), fcntl.LOCK_EX):
            path.mkdir()
            try:
                yield path
            finally:
                shutil.rmtree(path, ignore_errors=True)
                _lock_of(path).unlink(missing_ok=True)

    def recall(self, name: str, shape: type[T], max_age: float | None = None) -> T | None:
        """A small fact that `remember` stored. Facts outlive pruning."""
        path = self._facts / f"{name}.json"
        try:
            if max_age is not None and time.time() - path.stat().st_mtime > max_age:
                return None
            return msgspec.json.decode(path.read_bytes(), type=shape)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def remember(self, name: str, fact: T) -> T:
        with self.scratch() as scratch:
            (scratch / "fact").write_bytes(msgspec.json.encode(fact))
            (scratch / "fact").replace(self._facts / f"{name}.json")
        return fact

    def forget(self) -> None:
        for fact in self._facts.glob("*.json"):
            fact.unlink(missing_ok=True)

    def entries(self) -> list[Entry]:
        """Every entry, the longest unused first."""
        return self._measured({})

    def prune(self, size: int) -> list[Entry]:
        """Remove the longest unused entries until the rest fit in `size` bytes. Entries in use stay."""
        # Measuring everything takes seconds, so earlier sizes may show that there is nothing to do.
        entries = self._measured(self.recall(_SIZES, _Sizes) or {})
        removed = []
        if size == 0 or sum(entry.size for entry in entries) > size:
            entries = self.entries()
            excess = sum(entry.size for entry in entries) - size
            for entry in entries:
                if (excess > 0 or size == 0) and self._remove(entry.path):
                    removed.append(entry)
                    excess -= entry.size
        # A removal enlarges the shares of the entries that link to the same files.
        self.remember(_SIZES, {} if removed else {str(each.path): (each.used, each.size) for each in entries})
        return removed

    def sweep(self) -> None:
        for path in (self._entries / _SCRATCH).iterdir():
            if path.is_dir():
                with suppress(BlockingIOError), _lock(_lock_of(path), fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(path, ignore_errors=True)
                    _lock_of(path).unlink(missing_ok=True)

    def close(self) -> None:
        with self._guard:
            while self._held:
                self._held.popitem()[1].close()

    def _measured(self, known: _Sizes) -> list[Entry]:
        """An entry's known size holds if no run has used it since."""
        found = []
        for lock in self._entries.glob("*/*.lock"):
            path = lock.with_suffix("")
            if path.is_dir() and path.parent.name != _SCRATCH:
                used = lock.stat().st_mtime
                then, size = known.get(str(path), (None, 0))
                if then != used or path in self._held:
                    size = _size(path)
                found.append(Entry(path.parent.name, lock.read_text("utf-8"), path, size, used))
        return sorted(found, key=lambda entry: entry.used)

    def _remove(self, path: Path) -> bool:
        try:
            with _lock(_lock_of(path), fcntl.LOCK_EX | fcntl.LOCK_NB), self.scratch() as scratch:
                # Moved first, so that an interrupted removal leaves no half entry.
                path.rename(scratch / "removed")
        except (BlockingIOError, FileNotFoundError):
            return False
        return True


def need_cache(root: Path) -> None:
    """Refuse a folder that holds something, but no cache."""
    folder = typed_path(root)
    if any(folder.glob("*")) and not all((folder / name).is_dir() for name in ("entries", "facts")):
        raise UsageError(f"{root} is not a cache of tvm-repro, so nothing was removed. Choose --cache.")


def _foreign_path(root: Path) -> Path | None:
    """Something that we never made, where we would delete it."""
    if (root / _MARK).exists():
        return None
    paths = (*root.glob("facts/*"), *root.glob("entries/*/*"))
    foreign = [path.relative_to(root) for path in paths if not _OUR_NAME.search(path.name)]
    # Another run may have made the cache meanwhile.
    return min(foreign) if foreign and not (root / _MARK).exists() else None


def _lock_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _lock(path: Path, mode: int) -> IO[str]:
    path.parent.mkdir(exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, mode)
    except OSError:
        file.close()
        raise
    return file


def _size(folder: Path) -> int:
    """Bytes in a folder. A file that several entries link to counts once, in equal shares."""
    total = 0
    with suppress(OSError), os.scandir(folder) as children:
        for child in children:
            if child.is_dir(follow_symlinks=False):
                total += _size(Path(child))
            else:
                status = child.stat(follow_symlinks=False)
                total += status.st_size // max(status.st_nlink, 1)
    return total
