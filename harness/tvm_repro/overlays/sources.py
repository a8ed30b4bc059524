"""The C++ files of one tree: what includes what, and which library each unit belongs to."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

from tvm_repro.data import table
from tvm_repro.overlays.outline import Item, outline

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*[<"]([^>"\n]+)')
_outline = cache(outline)


def is_unit(path: str) -> bool:
    return path.endswith(".cc")


def library_of(unit: str) -> str:
    """The file name of the library that holds a unit, or nothing if that one cannot be overlaid."""
    rows = table("overlay")["libraries"]
    return next((row["name"] for row in rows if re.fullmatch(row["pattern"], unit)), "")


def reachable(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """The starts, and all that follows from them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(following(waiting.pop())) - found
        found |= new
        waiting += new
    return found


class Sources:
    """The text of each file, by its path from the repository's root."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts

    def items(self, path: str) -> list[Item]:
        return _outline(self.texts.get(path, ""))

    def spelling(self, word: str, among: Iterable[str] | None = None) -> Iterator[str]:
        """The files whose text holds a word, perhaps only in a comment."""
        whole = re.compile(rf"{re.escape(word)}\b" if word.isidentifier() else re.escape(word))
        return (
            path for path in sorted(self.texts if among is None else among) if whole.search(self.texts[path])
        )

    def read_by(self, path: str) -> set[str]:
        """A file, and those that it includes, directly or not and under any condition."""
        return reachable([path], lambda each: self._includes.get(each, ()))

    def readers(self, paths: Iterable[str]) -> set[str]:
        """Some files, and those that include any of them."""
        return reachable(paths, lambda each: self._included_by.get(each, ()))

    def foreign_library(self, unit: str) -> str | None:
        """The library inside the wheel's that a unit needs, such as LLVM."""
        for macro, library in table("overlay")["foreign-macros"].items():
            if any(macro in self.texts[path] for path in self.read_by(unit)):
                return str(library)
        return None

    @cached_property
    def _includes(self) -> dict[str, set[str]]:
        found = {}
        for path, text in self.texts.items():
            folders = (posixpath.dirname(path), "include", "3rdparty/compiler-rt")
            named = (f"{folder}/{name}" for name in _INCLUDE.findall(text) for folder in folders)
            found[path] = {each for each in map(posixpath.normpath, named) if each in self.texts}
        return found

    @cached_property
    def _included_by(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path, headers in self._includes.items():
            for header in headers:
                found.setdefault(header, set()).add(path)
        return found
