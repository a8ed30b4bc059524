"""Tells which pins of a submodule differ only in Python, so that they can share their native libraries."""

from contextlib import suppress

from tvm_repro.errors import UnreachableError
from tvm_repro.history.nesting import committed, with_pin
from tvm_repro.history.paths import PathKind, is_native_input, is_unused_submodule, module_path
from tvm_repro.history.repository import History, pin_moves


def python_difference(history: History, old: str, new: str) -> bytes | None:
    """The diff of the Python in the submodules of two trees. None if anything native differs.

    Its paths start at TVM's root.
    """
    changes = history.git.difference(old, new)
    moves = pin_moves(changes)
    moved = {move.path for move in moves}
    paths = [change.path for change in changes if change.path not in moved]
    if any(_is_native(history, path) for path in paths) or any(map(is_unused_submodule, moved)):
        return None
    modules = [path for path in paths if history.path and module_path(history.whole_path(path))]
    diff = history.git.patch(old, new, modules, history.path)
    for move in moves:
        inner = history.submodule(move.path)
        inner.obtain(move.old)
        inner.obtain(move.new)
        if (more := python_difference(inner, move.old, move.new)) is None:
            return None
        diff += more
    return diff


class Twins:
    """Finds the tree to build in place of another: its twin, which has the same native code."""

    def __init__(self) -> None:
        self._oldest: dict[str, str] = {}
        self._trees: dict[tuple[str, str], str] = {}

    def of(self, history: History, reference: str, tree: str) -> str:
        """`tree`, with each pin moved back to the reference's, or else to its last native change."""
        if (reference, tree) not in self._trees:
            self._trees[reference, tree] = self._twin(history, reference, tree)
        return self._trees[reference, tree]

    def _twin(self, history: History, reference: str, tree: str) -> str:
        for move in history.moved_pins(reference, tree):
            if is_unused_submodule(move.path):
                continue
            # A build of the tree itself may be stored, and otherwise says what is out of reach.
            with suppress(UnreachableError):
                inner = history.submodule(move.path)
                inner.obtain(move.old)
                inner.obtain(move.new)
                same = python_difference(inner, move.old, move.new) is not None
                tree = with_pin(history, tree, move.path, move.old if same else self._first(inner, move.new))
        return tree

    def _first(self, history: History, commit: str) -> str:
        """The commit that brought the native code which this one has."""
        passed = [commit]
        while commit not in self._oldest:
            parent = history.git.objects.commit(f"{commit}^")
            if not parent:
                self._oldest[commit] = commit
            elif python_difference(history, parent, commit) is None:
                twin = self.of(history, parent, commit)
                same = history.git.objects.tree(twin) == history.git.objects.tree(commit)
                self._oldest[commit] = commit if same else committed(history, twin, parent)
            else:
                passed.append(commit := parent)
        self._oldest.update(dict.fromkeys(passed, self._oldest[commit]))
        return self._oldest[commit]


def _is_native(history: History, path: str) -> bool:
    return history.kind_of(path) is PathKind.NATIVE if history.path else is_native_input(path)
