"""Edits that reach inside submodules. An edited submodule is pinned to a commit that is made for it."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from tvm_repro.errors import ConflictError
from tvm_repro.history.git import SUBMODULE, File, Git
from tvm_repro.history.merging import Edit, Patch
from tvm_repro.history.paths import is_unused_submodule
from tvm_repro.history.repository import History


@dataclass(frozen=True)
class Repin:
    """Sets a submodule, which may be nested, to a commit."""

    history: History
    path: str
    commit: str

    def undone(self) -> "Repin":
        return self

    def onto(self, git: Git, tree: str) -> str:
        return _repinned(self.history, tree, self.path, lambda inner, pin: self.commit)


@dataclass(frozen=True)
class Inside:
    """An edit of a submodule, which may be nested."""

    history: History
    path: str
    edit: Edit

    def undone(self) -> "Inside":
        return replace(self, edit=self.edit.undone())

    def onto(self, git: Git, tree: str) -> str:
        def edited(inner: History, pin: str) -> str:
            inner.obtain(pin)
            return committed(inner, self.edit.onto(inner.git, pin), pin)

        return _repinned(self.history, tree, self.path, edited)


@dataclass(frozen=True)
class Spread:
    """A patch of which each file goes to the repository that has it."""

    history: History
    patch: Patch

    def undone(self) -> "Spread":
        return replace(self, patch=self.patch.undone())

    def onto(self, git: Git, tree: str) -> str:
        history, patch = self.history, self.patch
        shares: dict[str | None, list[str]] = defaultdict(list)
        for path in patch.only or ():
            folder = posixpath.dirname(path.removeprefix(f"{patch.folder}/"))
            shares[_submodule_on(history, tree, folder)].append(path)
        for submodule, paths in shares.items():
            share = replace(patch, only=tuple(paths))
            if not submodule:
                tree = share.onto(git, tree)
            elif not patch.optional.issuperset(paths):
                share = replace(share, folder=posixpath.join(patch.folder, submodule))
                tree = Inside(history, submodule, Spread(history.submodule(submodule), share)).onto(git, tree)
        return tree


def find_submodule(history: History, commit: str, name: str) -> History | None:
    """A commit's submodule, by its path or else by the last part of that, as in `tvm-ffi`."""
    if first := _submodule_on(history, commit, name):
        inner, rest = history.submodule(first, commit), name.removeprefix(first).lstrip("/")
        if found := find_submodule(inner, history.pin(commit, first) or "", rest) if rest else inner:
            return found
    pins = {path: pin for path, pin in history.pins(commit).items() if not is_unused_submodule(path)}
    last = posixpath.basename(name)
    for path in pins:
        if posixpath.basename(path) == last:
            return history.submodule(path, commit)
    nested = (find_submodule(history.submodule(path, commit), pin, last) for path, pin in pins.items())
    return next(filter(None, nested), None)


def committed(history: History, tree: str, parent: str) -> str:
    """A commit of a tree: the parent itself, if that has the same files."""
    objects = history.git.objects
    return parent if objects.tree(tree) == objects.tree(parent) else objects.make_commit(tree, parent)


def with_pin(history: History, tree: str, path: str, commit: str) -> str:
    return history.git.objects.with_entry(tree, path, File(SUBMODULE, commit))


def _repinned(history: History, tree: str, path: str, choose: Callable[[History, str], str]) -> str:
    """A tree in which a submodule has the commit that `choose` gives for its history and present pin."""
    first = _submodule_on(history, tree, path)
    if not first or not (pin := history.pin(tree, first)):
        raise ConflictError(f"this TVM has no submodule {history.whole_path(path)}")
    inner = history.submodule(first)
    if first == path:
        return with_pin(history, tree, first, choose(inner, pin))
    inner.obtain(pin)
    changed = _repinned(inner, pin, path.removeprefix(f"{first}/"), choose)
    return with_pin(history, tree, first, committed(inner, changed, pin))


def _submodule_on(history: History, tree: str, path: str) -> str | None:
    """The first submodule on the way to a path."""
    parts = path.split("/")
    folders = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
    return next((folder for folder in folders if history.pin(tree, folder)), None)
