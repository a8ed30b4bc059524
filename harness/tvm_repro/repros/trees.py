"""The files of a repository, on disk or at a commit, behind one small interface."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tvm_repro.errors import UsageError

if TYPE_CHECKING:
    from tvm_repro.history.git import Git


class Tree(Protocol):
    """Paths start at the repository's root, and are written with slashes."""

    def has(self, path: str) -> bool:
        """Whether it is a file."""

    def below(self, folder: str) -> list[str]:
        """The files at any depth of a folder, without hidden ones."""

    def read(self, path: str, most: int) -> bytes:
        """Up to `most` bytes of a file."""


class DiskTree:
    """A folder as it is now. A link that leaves it counts as absent."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def has(self, path: str) -> bool:
        return os.path.isfile(self._root / path) and self._inside(path)  # noqa: PTH113 (takes any string)

    def below(self, folder: str) -> list[str]:
        if not os.path.isdir(self._root / folder) or not self._inside(folder):  # noqa: PTH112
            return []
        found = []
        for parent, folders, names in os.walk(self._root / folder):
            folders[:] = filter(_is_shown, folders)
            found += [os.path.relpath(Path(parent, name), self._root) for name in filter(_is_shown, names)]
        return sorted(filter(self.has, found))

    def read(self, path: str, most: int) -> bytes:
        try:
            with (self._root / path).open("rb") as file:
                return file.read(most)
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None

    def _inside(self, path: str) -> bool:
        return Path(os.path.realpath(self._root / path)).is_relative_to(self._root)


class GitTree:
    """A commit or a tree of the clone, without its links and submodules."""

    def __init__(self, git: "Git", tree: str) -> None:
        self._git = git
        self._blobs = {path: file.id for path, file in git.files(tree).items() if file.mode.startswith("100")}
        self._folders = {path[:end] for path in self._blobs for end in _slashes(path)}

    def has(self, path: str) -> bool:
        return path in self._blobs

    def below(self, folder: str) -> list[str]:
        if folder not in self._folders:
            return []
        inside = (path for path in self._blobs if path.startswith(f"{folder}/"))
        return [path for path in inside if all(map(_is_shown, path[len(folder) + 1 :].split("/")))]

    def read(self, path: str, most: int) -> bytes:
        return next(self._git.blobs([self._blobs[path]]))[:most]


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "__pycache__"))


def _slashes(path: str) -> list[int]:
    return [index for index, letter in enumerate(path) if letter == "/"]
