"""A change that someone proposes, as the two commits that it lies between and as a series."""

from contextlib import suppress
from dataclasses import dataclass, replace

from tvm_repro.environments.changes import patched, picked
from tvm_repro.environments.series import Pick, Series, find_series
from tvm_repro.environments.specs import WORKTREE
from tvm_repro.environments.worktree import uncommitted_work
from tvm_repro.errors import UnreachableError
from tvm_repro.history.nesting import committed
from tvm_repro.history.paths import is_unused_submodule
from tvm_repro.history.repository import History


@dataclass(frozen=True)
class ChangeSet:
    """A pull request, some commits, a patch or uncommitted work."""

    name: str
    base: str
    head: str
    """For reading only: a commit that was made here counts as a stranger's. To run it, apply `series`."""
    series: Series
    paths: tuple[str, ...]
    """What it changes, from TVM's root."""
    trusted: bool
    submodule: History | None = None
    """The repository that has `base` and `head`, if that is not TVM's."""


def change_set(history: History, name: str, onto: str | None = None) -> ChangeSet:
    """A patch has no base of its own, and goes `onto` a commit: by default the user's HEAD, or main."""
    if name == WORKTREE:
        work = uncommitted_work(history)
        paths, trusted = _paths(history, work.head, work.commit), not history.is_strangers(work.head)
        return ChangeSet(name, work.head, work.commit, replace(work.series, name=name), paths, trusted)
    series = find_series(name)
    base = onto or (history.main_tip() if history.clone.own else history.resolve("HEAD"))
    match series.steps:
        case [Pick(revert=False) as pick]:
            change = picked(history, base, pick)
            home, pinned = change.history, Series(name, (change.pinned(),))
            paths, trusted = _paths(home, change.old, change.new), not home.is_strangers(change.new)
            return ChangeSet(
                name, change.old, change.new, pinned, paths, trusted, home if home.path else None
            )
    source = patched(history, base, series)
    head = committed(history, source.tree, base)
    return ChangeSet(name, base, head, series, _paths(history, base, head), not source.strangers)


def _paths(history: History, old: str, new: str) -> tuple[str, ...]:
    """A submodule is listed by its files, or by its own path if it is out of reach."""
    paths: dict[str, tuple[str, ...]] = {
        change.path: (history.whole_path(change.path),) for change in history.git.difference(old, new)
    }
    for move in history.moved_pins(old, new):
        if not is_unused_submodule(move.path):
            with suppress(UnreachableError):
                paths[move.path] = _paths(history.submodule(move.path, old, new), move.old, move.new)
    return tuple(path for listed in paths.values() for path in listed)
