"""Merges and compares the texts of files with git, away from any commit."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tvm_repro import renames
from tvm_repro.errors import MachineError
from tvm_repro.history.git import Git, complaint

Files = Mapping[str, bytes | None]
"""Texts by path. None is a file that does not exist."""

_MARK = 61
_CONFLICT = re.compile(
    rb"^<{%d} .*?\n(.*?)^\|{%d} .*?\n(.*?)^={%d}\r?\n(.*?)^>{%d} .*?\n" % ((_MARK,) * 4),
    re.DOTALL | re.MULTILINE,
)
_MOST_BOUNDARIES = 4


class Passage(NamedTuple):
    """A part of a file as the host has it, and as it is before and after a change."""

    host: bytes | None
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Merge:
    """A change merged into a host's file: text that merged, and passages that conflict."""

    parts: Sequence[bytes | Passage | None]

    @property
    def conflicts(self) -> list[Passage]:
        return [part for part in self.parts if isinstance(part, Passage)]

    def text(self, side: str) -> bytes | None:
        """With each conflict as that field of `Passage` has it."""
        parts = [getattr(part, side) if isinstance(part, Passage) else part for part in self.parts]
        return None if parts == [None] else b"".join(filter(None, parts))


def merged(git: Git, file: Passage) -> Merge:
    host, before, after = file
    if host in (before, after):
        return Merge([after])
    if host is None or before is None or after is None:
        return Merge([file])
    with tempfile.TemporaryDirectory(prefix="tvm-repro-") as folder:
        _write(Path(folder), {"host": host, "before": before, "after": after})
        paths = (Path(folder, name) for name in Passage._fields)
        done = git.attempt("merge-file", "--stdout", "--diff3", f"--marker-size={_MARK}", *paths)
    # Its status counts the conflicts, up to 127. It refuses binary files.
    if not 0 <= done.returncode < 128:
        return Merge([file])
    first, *rest = _CONFLICT.split(done.stdout)
    parts: list[bytes | Passage] = [first]
    for start in range(0, len(rest), 4):
        parts += [Passage(*rest[start : start + 3]), rest[start + 3]]
    return Merge(parts)


def renamed(file: Passage) -> Passage:
    """The change in the host's words, as far as the rename table brings it nearer to the host."""
    if not (file.host and file.before and file.after) or file.host == file.before:
        return file
    lines = set(file.host.decode(errors="surrogateescape").split("\n"))

    def likeness(both: str) -> int:
        return len(lines.intersection(both.partition("\0")[0].split("\n")))

    # As one text, so that both get the same words.
    both = (file.before + b"\0" + file.after).decode(errors="surrogateescape")
    for _ in range(_MOST_BOUNDARIES):
        if (best := max([both, *renames.rewritings(both)], key=likeness)) is both:
            break
        both = best
    before, _, after = both.encode(errors="surrogateescape").partition(b"\0")
    return Passage(file.host, before, after)


def diff(git: Git, old: Files, new: Files, context: int = 3) -> bytes:
    """The patch that turns the files in `old` into those in `new`."""
    if not (paths := [path for path in new if old[path] != new[path]]):
        return b""
    with tempfile.TemporaryDirectory(prefix="tvm-repro-") as name:
        folder = Path(name)
        for side, files in (("a", old), ("b", new)):
            (folder / side).mkdir()
            _write(folder / side, {path: files[path] for path in paths})
        options = ("--no-index", "--no-prefix", "--no-renames", "--no-ext-diff", "--binary", f"-U{context}")
        done = Git(folder, git.settings).attempt("diff", *options, "a", "b")
    if done.returncode != 1:
        raise MachineError(f"`git diff` failed: {complaint(done)}")
    # For a file on one side only, git names that side's folder twice.
    return re.sub(rb"(?m)^diff --git [ab]/(.*) [ab]/\1$", rb"diff --git a/\1 b/\1", done.stdout)


def _write(folder: Path, files: Files) -> None:
    for path, text in files.items():
        if text is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text)
