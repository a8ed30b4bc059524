"""Merges and compares the texts of files with git, away from any commit."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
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


class _Edit(NamedTuple):
    start: int
    stop: int
    by_host: bool
    text: bytes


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
        parts += [*_narrowed(*rest[start : start + 3]), rest[start + 3]]
    return Merge(parts)


def _narrowed(host: bytes, before: bytes, after: bytes) -> Iterator[bytes | Passage]:
    """git takes edits that merely touch for a conflict. Here only those of the same lines stay one."""
    base = before.splitlines(keepends=True)
    edits = sorted([*_edits(base, host, by_host=True), *_edits(base, after, by_host=False)])
    done = 0
    while edits:
        start, stop, group = edits[0].start, edits[0].stop, [edits.pop(0)]
        while edits and (edits[0].start < stop or edits[0]._replace(by_host=False) == group[0]):
            stop = max(stop, edits[0].stop)
            group.append(edits.pop(0))
        yield b"".join(base[done:start])
        own, changed = (_edited(base, start, stop, group, by_host) for by_host in (True, False))
        original, done = b"".join(base[start:stop]), stop
        if original in (own, changed) or own == changed:
            yield own if changed == original else changed
        else:
            yield Passage(own, original, changed)
    yield b"".join(base[done:])


def _edits(base: Sequence[bytes], text: bytes, by_host: bool) -> Iterator[_Edit]:
    lines = text.splitlines(keepends=True)
    for kind, start, stop, first, last in SequenceMatcher(None, base, lines).get_opcodes():
        if kind != "equal":
            yield _Edit(start, stop, by_host, b"".join(lines[first:last]))


def _edited(base: Sequence[bytes], start: int, stop: int, edits: Sequence[_Edit], by_host: bool) -> bytes:
    parts = []
    for edit in (edit for edit in edits if edit.by_host == by_host):
        parts += [*base[start : edit.start], edit.text]
        start = edit.stop
    return b"".join([*parts, *base[start:stop]])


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
