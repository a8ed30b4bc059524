"""Reads and makes single commits, trees and files with GitPython, which starts no process for each."""

import io
import stat
import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import git
from git.objects.fun import tree_entries_from_data, tree_to_stream
from gitdb import IStream, LooseObjectDB

from tvm_repro.errors import MachineError, UnbuildableError
from tvm_repro.history.git import SUBMODULE, File

_FOLDER = "40000"
# With no date, so that the same content always gives the same commit.
_MAKER = "tvm-repro <tvm-repro@localhost> 0 +0000"


class Objects:
    """The objects of a private repository, by their full ids. Where it takes a tree, a commit serves too."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._git = git.Git(folder)
        # GitPython cannot unset a variable, and inside a git hook these name another repository.
        places = {"GIT_DIR": folder, "GIT_COMMON_DIR": folder, "GIT_OBJECT_DIRECTORY": folder / "objects"}
        self._git.update_environment(**environment, **{name: str(path) for name, path in places.items()})
        self._store = LooseObjectDB(str(folder / "objects"))
        self._guard = threading.Lock()
        self._entries = lru_cache(maxsize=256)(self._listed)

    def commit(self, name: str) -> str | None:
        """None if the repository lacks it."""
        found = self._read(f"{name}^{{commit}}")
        return found[0] if found else None

    def tree(self, name: str) -> str:
        return self._required(f"{name}^{{tree}}")[0]

    def blob(self, file: File) -> bytes:
        return self._required(file.id)[1]

    def entry(self, tree: str, path: str) -> File | None:
        """The file, folder or submodule at a path."""
        name, _, rest = path.partition("/")
        found = self._entries(tree).get(name)
        if found and rest:
            return self.entry(found.id, rest) if found.mode == _FOLDER else None
        return found

    def data(self, tree: str, path: str) -> bytes | None:
        """A file's content, or None if there is no such file."""
        found = self.entry(tree, path)
        return self.blob(found) if found and found.mode not in (_FOLDER, SUBMODULE) else None

    def with_entry(self, tree: str, path: str, file: File | None) -> str:
        """A tree that differs at one path."""
        return self._with_entry(self._entries(tree), path, file)

    def under(self, tree: str, folder: str) -> str:
        """A tree that has nothing but another, in a folder."""
        return self._with_entry({}, folder, File(_FOLDER, self.tree(tree)))

    def make_commit(self, tree: str, *parents: str) -> str:
        """A commit that no ref points to."""
        lines = [f"tree {self.tree(tree)}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {_MAKER}", f"committer {_MAKER}", "", "Made by tvm-repro", ""]
        return self._write(b"commit", "\n".join(lines).encode())

    def restart(self) -> None:
        """Forget where a shallow history ended."""
        with self._guard:
            self._git.clear_cache()

    def _with_entry(self, before: Mapping[str, File], path: str, file: File | None) -> str:
        name, _, rest = path.partition("/")
        entries = dict(before)
        old = entries.pop(name, None)
        if rest:
            inside = self._entries(old.id) if old and old.mode == _FOLDER else {}
            file = File(_FOLDER, self._with_entry(inside, rest, file))
        if file:
            entries[name] = file
        rows = [(bytes.fromhex(each.id), int(each.mode, 8), name) for name, each in entries.items()]
        # Git sorts a folder as if its name ended with a slash.
        rows.sort(key=lambda row: f"{row[2]}/" if stat.S_ISDIR(row[1]) else row[2])
        tree_to_stream(rows, (data := io.BytesIO()).write)
        return self._write(b"tree", data.getvalue())

    def _listed(self, tree: str) -> dict[str, File]:
        try:
            rows = tree_entries_from_data(self._required(f"{tree}^{{tree}}")[1])
        except ValueError as error:
            raise UnbuildableError(f"{tree[:10]} is a tree that git would refuse: {error}") from None
        return {name: File(f"{mode:o}", binary.hex()) for binary, mode, name in rows}

    def _required(self, name: str) -> tuple[str, bytes]:
        if not (found := self._read(name)):
            raise MachineError(f"the clone lacks the object {name[:40]}. Run `git fsck` in it.")
        return found

    def _read(self, name: str) -> tuple[str, bytes] | None:
        with self._guard:
            try:
                sha, _, _, data = self._git.get_object_data(name)
            except ValueError:
                # Nobody reads the process's complaints, and enough of them would block it.
                self._git.clear_cache()
                return None
        return git.compat.safe_decode(sha), data

    def _write(self, kind: bytes, data: bytes) -> str:
        return bytes(self._store.store(IStream(kind, len(data), io.BytesIO(data))).binsha).hex()
