"""From a spec to a tree of the clone: its commit with its series applied, and whose code that is."""

from dataclasses import dataclass, replace

from tvm_repro.environments.diffs import touched_by
from tvm_repro.environments.series import Diff, Pick, Pin, Series, Step
from tvm_repro.errors import ConflictError, UsageError
from tvm_repro.history.merging import Edit, Move, Patch, apply
from tvm_repro.history.nesting import Inside, Repin, Spread, find_submodule
from tvm_repro.history.paths import affects_runs
from tvm_repro.history.repository import History


@dataclass(frozen=True)
class Patched:
    """A commit with a series applied."""

    commit: str
    series: Series | None
    """With every pick named by shas."""
    tree: str
    already: bool
    """The commit had the whole series in it."""
    strangers: tuple[str, ...]
    """The commits in it that no branch or tag reaches."""
    vouched: str
    """A commit or tree near it that holds no stranger's code: the tree itself if it has none."""
    inert: bool
    """The series changes nothing that TVM runs."""


@dataclass(frozen=True)
class Picked:
    """The two commits between which a pick's change lies."""

    history: History
    """TVM's, or a submodule's."""
    old: str
    new: str

    def paths(self) -> list[str]:
        """From TVM's root."""
        changes = self.history.git.difference(self.old, self.new)
        return [self.history.whole_path(change.path) for change in changes]

    def pinned(self, revert: bool = False) -> Pick:
        return Pick(f"git:{self.old}..{self.new}", revert, self.history.path or None)


@dataclass(frozen=True)
class _Resolved:
    edit: Edit
    pinned: Step
    paths: list[str]
    stranger: str | None = None


def patched(history: History, commit: str, series: Series | None) -> Patched:
    history.obtain(commit)
    steps = [_resolved(history, commit, step) for step in series.steps] if series else []
    applied = apply(history.git, commit, [step.edit for step in steps])
    theirs = _if_strangers(history, commit)
    strangers = tuple(dict.fromkeys(filter(None, [theirs, *(step.stranger for step in steps)])))
    vouched = applied.tree
    if strangers:
        vouched = history.trusted_base(commit) if theirs else commit
    if series:
        series = replace(series, steps=tuple(step.pinned for step in steps))
    inert = bool(steps) and not any(affects_runs(path) for step in steps for path in step.paths)
    already = bool(steps) and applied.already and not inert
    return Patched(commit, series, applied.tree, already, strangers, vouched, inert)


def picked(history: History, commit: str, pick: Pick) -> Picked:
    """A submodule that the pick names is looked for in `commit`."""
    if pick.submodule:
        history = _submodule(history, commit, pick.submodule)
        history.deepen()
    kind, _, name = pick.spec.partition(":")
    if kind == "pr":
        return Picked(history, history.pull_request_base(int(name)), history.pull_request(int(name)))
    if ".." in name:
        first, _, last = name.partition("..")
        if not first or not last:
            raise UsageError(f"{pick} needs both ends of its range, as in git:OLD..NEW")
        new = history.resolve(last.removeprefix("."))
        if (old := history.merge_base(history.resolve(first), new)) == new:
            raise UsageError(f"{pick} holds no commit. The older end comes first, as in git:OLD..NEW")
        return Picked(history, old, new)
    new = history.resolve(name)
    if not (parent := history.parent(new)):
        raise ConflictError(f"{pick} does not apply: it is a root commit")
    return Picked(history, parent, new)


def _resolved(history: History, commit: str, step: Step) -> _Resolved:
    match step:
        case Diff():
            return _diff(history, commit, step)
        case Pick():
            return _pick(history, commit, step)
        case Pin():
            inner = _submodule(history, commit, step.path)
            inner.obtain(step.commit)
            edit = Repin(history, inner.path, step.commit)
            return _Resolved(edit, step, [inner.path], _if_strangers(inner, step.commit))


def _diff(history: History, commit: str, diff: Diff) -> _Resolved:
    touched = touched_by(diff)
    optional = frozenset(
        new
        for new, old in touched.files.items()
        if not (affects_runs(touched.whole_path(new)) or affects_runs(touched.whole_path(old)))
    )
    patch = Patch(diff.name, diff.text, diff.strip, only=tuple(touched.files), optional=optional)
    edit: Edit = Spread(history, patch)
    if touched.submodule:
        inner = _submodule(history, commit, touched.submodule)
        edit = Inside(history, inner.path, Spread(inner, patch))
    return _Resolved(edit, diff, touched.whole_paths())


def _pick(history: History, commit: str, pick: Pick) -> _Resolved:
    change = picked(history, commit, pick)
    label, folder = str(pick).replace(change.new, change.new[:10]), change.history.path
    edit: Edit = Move(label, change.old, change.new, folder)
    if pick.revert:
        edit = Move(f"the revert of {label}", change.new, change.old, folder)
    if folder:
        edit = Inside(history, folder, edit)
    stranger = _if_strangers(change.history, change.new)
    return _Resolved(edit, change.pinned(pick.revert), change.paths(), stranger)


def _submodule(history: History, commit: str, name: str) -> History:
    if not (inner := find_submodule(history, commit, name)):
        raise ConflictError(f"{commit[:10]} has no submodule {name}")
    return inner


def _if_strangers(history: History, commit: str) -> str | None:
    return commit if history.is_strangers(commit) else None
