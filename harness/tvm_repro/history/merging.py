"""Applies patches and the changes of commits to a tree, three-way and without a work tree."""

import glob
import itertools
import posixpath
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tvm_repro.errors import ConflictError, MachineError, UsageError
from tvm_repro.history.git import Git, complaint, fields
from tvm_repro.history.paths import PathKind, affects_runs, kind_of
from tvm_repro.process import text

_MALFORMED = re.compile("corrupt (binary )?patch|No valid patches|patch fragment without header|invalid path")


class Edit(Protocol):
    """Something that turns one tree into another."""

    def onto(self, git: Git, tree: str) -> str:
        """The new tree, or a ConflictError that names a file and hunk."""

    def undone(self) -> "Edit": ...


@dataclass(frozen=True)
class Patch:
    """The text of a diff."""

    name: str
    text: bytes
    strip: int = 1
    reverse: bool = False
    only: tuple[str, ...] | None = None
    """The paths to take from it, if not all."""
    optional: frozenset[str] = frozenset()
    """Those of them that are left out if they conflict."""
    folder: str = ""
    """Where the repository lies in its paths."""

    def undone(self) -> "Patch":
        return replace(self, reverse=not self.reverse)

    def onto(self, git: Git, tree: str) -> str:
        try:
            return _patched(git, tree, self)
        except ConflictError:
            if self.optional.isdisjoint(self.only or ()):
                raise
        needed = tuple(path for path in self.only or () if path not in self.optional)
        return _patched(git, tree, replace(self, only=needed)) if needed else tree


@dataclass(frozen=True)
class Move:
    """The change from one commit to another. A test or doc that conflicts stays as it was."""

    name: str
    old: str
    new: str
    folder: str = ""
    """Where the repository lies in TVM's."""

    def undone(self) -> "Move":
        return replace(self, old=self.new, new=self.old)

    def onto(self, git: Git, tree: str) -> str:
        return _moved(git, tree, self)


@dataclass(frozen=True)
class Applied:
    """What some edits made of a commit."""

    tree: str
    already: bool
    """The commit had every edit in it before."""


def apply(git: Git, commit: str, edits: Sequence[Edit]) -> Applied:
    """The tree that all the edits make of a commit, or a ConflictError that names a file and hunk."""
    start = git.objects.tree(commit)
    try:
        trees = _trees(git, start, edits)
    except ConflictError as conflict:
        # Where a later edit rewrites an earlier one's lines, only undoing them all finds the series.
        try:
            undone = _trees(git, start, [edit.undone() for edit in reversed(edits)])
        except ConflictError:
            raise conflict from None
        if not all(_differ(git, *pair) for pair in itertools.pairwise(undone)):
            raise
        return Applied(start, already=True)
    return Applied(trees[-1], already=not _differ(git, start, trees[-1]))


def _differ(git: Git, old: str, new: str) -> bool:
    return any(kind_of(change.path) is not PathKind.INERT for change in git.difference(old, new))


def _trees(git: Git, start: str, edits: Sequence[Edit]) -> list[str]:
    trees = [start]
    for edit in edits:
        trees.append(edit.onto(git, trees[-1]))
    return trees


def _patched(git: Git, tree: str, patch: Patch) -> str:
    prefix = [f"--prefix={patch.folder}/"] if patch.folder else []
    chosen = [f"--include={glob.escape(path)}" for path in patch.only or ()]
    git.fetch_files(tree, [posixpath.relpath(path, patch.folder or ".") for path in patch.only or ()])
    with tempfile.TemporaryDirectory(prefix="tvm-repro-") as scratch:
        env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}

        def refusal(step: Patch, *options: str) -> str | None:
            options += ("--cached", "--whitespace=nowarn", f"-p{step.strip}", *chosen)
            if step.reverse:
                options += ("--reverse",)
            done = git.attempt("apply", *options, stdin=step.text, env=env)
            return complaint(done) if done.returncode else None

        git.run("read-tree", git.objects.under(tree, patch.folder) if patch.folder else tree, env=env)
        if (reason := refusal(patch)) is not None:
            if _MALFORMED.search(reason):
                raise UsageError(f"{patch.name} is not a valid patch: {reason}")
            if re.search("No space left|unable to (write|create)", reason):
                raise MachineError(f"cannot apply {patch.name}: {reason}")
            if refusal(patch.undone(), "--check") is None:
                return git.objects.tree(tree)
            if refusal(patch, "--3way") is not None:
                unmerged = fields(git.run("ls-files", "-z", "--unmerged", env=env))
                paths = [row.partition("\t")[2] for row in unmerged]
                raise ConflictError(f"{patch.name} does not apply: {_failed_hunk(reason, paths)}")
        return git.line("write-tree", "--missing-ok", *prefix, env=env)


def _failed_hunk(reason: str, unmerged: Sequence[str]) -> str:
    hunks = re.findall(r"patch failed: (.+?):([0-9]+) error:", reason)
    for path, line in hunks:
        if path in unmerged or not unmerged:
            return f"{path}, the hunk at line {line}"
    return reason.replace("error: ", "").replace("does not exist in index", "no such file")


def _moved(git: Git, tree: str, move: Move) -> str:
    objects = git.objects
    # Before git 2.40, the only way to choose a merge's base is to make it the parent of both sides.
    base = objects.make_commit(move.old)
    sides = (objects.make_commit(tree, base), objects.make_commit(move.new, base))
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    if done.returncode not in (0, 1) or not done.stdout:
        raise MachineError(f"cannot merge {move.name}, which needs git 2.38 or newer: {complaint(done)}")
    merged, *conflicts = fields(done.stdout)
    if done.returncode and not conflicts:
        raise ConflictError(f"{move.name} does not apply: a folder that it changes has moved")
    for path in conflicts:
        if affects_runs(whole_path := posixpath.join(move.folder, path)):
            where = _where(text(objects.data(merged, path) or b""))
            raise ConflictError(f"{move.name} does not apply: {whole_path}{where}")
    for path in conflicts:
        merged = objects.with_entry(merged, path, objects.entry(tree, path))
    return merged


def _where(merged: str) -> str:
    marked = (number for number, line in enumerate(merged.split("\n"), 1) if line.startswith("<<<<<<< "))
    number = next(marked, None)
    return f", the hunk at line {number}" if number else " was removed, moved or replaced"
