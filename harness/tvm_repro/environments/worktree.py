"""The user's clone as it is on disk. It is only read: what git makes of it goes to the private repository."""

import os
import posixpath
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tvm_repro.data import table
from tvm_repro.environments.series import Diff, Pin, Series, Step
from tvm_repro.errors import UsageError
from tvm_repro.history.git import Git, fields
from tvm_repro.history.nesting import committed, with_pin
from tvm_repro.history.paths import PathKind, affects_runs, is_unused_submodule, kind_of, module_path
from tvm_repro.history.repository import History

_NAME = "uncommitted work"


@dataclass(frozen=True)
class Work:
    """What a checkout holds beyond its HEAD."""

    head: str
    commit: str
    """One that was made of all of it."""
    steps: tuple[Step, ...]
    """They turn `head` into that."""

    @property
    def series(self) -> Series:
        return Series(_NAME, self.steps)


def has_work(history: History) -> bool:
    """Whether the user's clone has uncommitted changes that TVM would run. It needs no network."""
    return _is_checked_out(history) and _has_work(Git(history.clone.names.folder), "")


def uncommitted_work(history: History) -> Work:
    if not _is_checked_out(history):
        raise UsageError(
            f"`worktree` needs a clone with its files checked out, and {history.clone.label} is not one. "
            "Name yours with --repo."
        )
    return _work(history, Git(history.clone.names.folder))


def _is_checked_out(history: History) -> bool:
    names = history.clone.names
    if not _is_checkout(names.folder):
        return False
    return (names.folder / names.line("rev-parse", "--git-path", "index")).exists()


def _has_work(checkout: Git, folder: str) -> bool:
    def runs(path: str) -> bool:
        whole_path = posixpath.join(folder, path)
        if not _is_checkout(checkout.folder / path):
            return affects_runs(whole_path)
        inner = Git(checkout.folder / path)
        moved = inner.commit("HEAD") != checkout.ask("rev-parse", f"HEAD:{path}")
        return not is_unused_submodule(path) and (moved or _has_work(inner, whole_path))

    return any(map(runs, _changed(checkout, folder)))


def _work(history: History, checkout: Git) -> Work:
    if not (head := checkout.commit("HEAD")):
        raise UsageError(f"{checkout.folder} has no commit yet")
    history.obtain(head)
    changed = _changed(checkout, history.path)
    submodules = [path for path in changed if history.pin(head, path)]
    files = [path for path in changed if path not in submodules and not _is_checkout(checkout.folder / path)]
    tree = _tree_with(history.git, checkout, head, files)
    diff = history.git.patch(head, tree, files, history.path)
    steps: list[Step] = [Diff(_NAME, diff, merged=True)] if diff else []
    for path in submodules:
        if _is_checkout(checkout.folder / path) and not is_unused_submodule(path):
            inner = history.submodule(path, head)
            work = _work(inner, Git(checkout.folder / path))
            if work.head != history.pin(head, path):
                steps.append(Pin(inner.path, work.head))
            steps += work.steps
            tree = with_pin(history, tree, path, work.commit)
    return Work(head, committed(history, tree, head), tuple(steps))


def _changed(checkout: Git, folder: str) -> list[str]:
    """The paths that differ from HEAD, in a checkout that lies at `folder` in TVM's."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
    rows = ((row[:2], row[3:]) for row in fields(checkout.run("status", *options)))
    paths = (path for state, path in rows if state != "??" or _is_new_source(checkout, folder, path))
    return list(dict.fromkeys(paths))


def _is_new_source(checkout: Git, folder: str, path: str) -> bool:
    """Whether an untracked file is part of the work, and not a script, log or model that lies about."""
    top, _, rest = path.partition("/")
    if not rest or top == "3rdparty" or "__pycache__" in rest:
        return False
    if module_path(whole_path := posixpath.join(folder, path)):
        return True
    if kind_of(whole_path) is PathKind.INERT:
        return path.endswith(".py")
    suffixes = tuple(table("paths")["worktree"]["new-sources"])
    return path.endswith(suffixes) and checkout.ask("rev-parse", f"HEAD:{top}") is not None


def _is_checkout(folder: Path) -> bool:
    return (folder / ".git").exists()


def _tree_with(private: Git, checkout: Git, head: str, paths: Sequence[str]) -> str:
    """HEAD's tree, with some paths as they are on disk."""
    if not paths:
        return head
    with tempfile.TemporaryDirectory(prefix="tvm-repro-") as scratch:
        env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        private.run("read-tree", head, env=env)
        # Run in the checkout, so that its own settings decide on line ends and file modes.
        checkout.run(
            *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
            stdin=os.fsencode("\0".join(paths)),
            env={**env, "GIT_OBJECT_DIRECTORY": str(private.folder / "objects")},
        )
        return private.line("write-tree", "--missing-ok", env=env)
