"""Which files a unit includes, found by reading `#include` lines, which is far quicker than preprocessing."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A file of the checkout. Any other has no digest."""

    digest: str
    includes: list[str]
    """Paths in the checkout, and `<name>` for any other header."""


class Includes:
    """The include graph under one set of compiler flags."""

    def __init__(self, root: str, flags: Sequence[str]) -> None:
        self._root = root + os.sep
        self._flags = flags
        self._sources: dict[str, Source] = {}
        self._found: dict[tuple[str, str], str] = {}

    def source(self, path: str) -> Source:
        if path not in self._sources:
            inside = path.startswith(self._root) and Path(path).is_file()
            self._sources[path] = self._read(path) if inside else Source("", [])
        return self._sources[path]

    def possible(self, unit: str) -> list[str]:
        """The unit and all that it may include, whatever the conditions."""
        seen: dict[str, None] = {}
        pending = [unit]
        while pending:
            if (path := pending.pop()) not in seen:
                seen[path] = None
                pending += reversed(self.source(path).includes)
        return list(seen)

    def fingerprint(self, paths: Sequence[str]) -> str:
        """Also changes when a new header hides an old one, which ninja and ccache do not notice."""
        rows = (f"{path.removeprefix(self._root)} {self.source(path).digest}" for path in paths)
        return hashlib.sha256(os.fsencode("\n".join(rows))).hexdigest()[:32]

    @cached_property
    def _folders(self) -> list[str]:
        local = [flag[2:] for flag in self._flags if flag.startswith("-I")]
        pairs = zip(self._flags, self._flags[1:], strict=False)
        return local + [folder for flag, folder in pairs if flag == "-isystem"]

    def _read(self, path: str) -> Source:
        data, folder = Path(path).read_bytes(), str(Path(path).parent)
        found = _INCLUDE.findall(data.decode("utf-8-sig", "replace"))
        includes = [self._find(folder if quote == '"' else "", name) for quote, name in found]
        return Source(hashlib.sha256(data).hexdigest(), includes)

    def _find(self, beside: str, name: str) -> str:
        if (beside, name) not in self._found:
            paths = (os.path.normpath(f"{folder}/{name}") for folder in (beside, *self._folders) if folder)
            path = next((path for path in paths if Path(path).is_file()), "")
            self._found[beside, name] = path if path.startswith(self._root) else f"<{name}>"
        return self._found[beside, name]
