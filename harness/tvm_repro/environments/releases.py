"""Which commit a release is, and which release's wheel has the libraries of a commit."""

from dataclasses import dataclass
from functools import cached_property

from packaging.version import InvalidVersion, Version

from tvm_repro.data import table
from tvm_repro.environments import patching
from tvm_repro.environments.recipe import Recipe
from tvm_repro.environments.series import Diff, Series
from tvm_repro.environments.specs import Release, Spec
from tvm_repro.environments.wheels import Wheels
from tvm_repro.errors import UnreachableError, UsageError
from tvm_repro.history.git import SUBMODULE, Change
from tvm_repro.history.inputs import Digests, moved_digest
from tvm_repro.history.repository import History
from tvm_repro.history.twins import python_difference


@dataclass(frozen=True)
class Libraries:
    """A wheel that has a tree's native code."""

    wheel: Recipe
    python: Series | None = None
    """What the tree's submodules change in the wheel's `tvm_ffi` and `tvm_tirx`."""


class Releases:
    """TVM's releases, as commits of the clone."""

    def __init__(self, history: History, digests: Digests, wheels: Wheels) -> None:
        self._history, self._digests, self._wheels = history, digests, wheels
        self._matches: dict[str, Libraries | None] = {}

    def commit(self, version: str) -> str:
        """The commit that a release's wheel names, or else its tag."""
        if not (commit := self._commit(version)):
            self._history.update()
            if not (commit := self._commit(version)):
                clone = self._history.clone
                advice = "" if clone.own else " Run `git fetch --tags` in it."
                raise UsageError(f"{clone.label} has no commit or tag of release {version}.{advice}")
        return commit

    def wheel(self, version: str) -> Recipe | None:
        if Version(version) < Version(table("build")["first-wheel"]) or Version(version).is_devrelease:
            return None
        try:
            return self._wheels.resolve(Spec(version, Release(version)))
        except UsageError:  # It was tagged, but has no wheel for this platform.
            return None

    def matching(self, tree: str, digest: str, own: str | None = None) -> Libraries | None:
        """The wheel with a tree's native code: release `own` if it has it. Only likely ones are installed."""
        if own and (found := self._compared(own, tree, digest)):
            return found
        if digest not in self._matches:
            likely = self._tagged.get(self._outer(tree, digest), []) if self._tagged else []
            exact_first = sorted(likely, key=lambda release: release[1] != digest)
            matches = (self._compared(version, tree, digest) for version, _ in exact_first)
            self._matches[digest] = next(filter(None, matches), None)
        return self._matches[digest]

    def _compared(self, version: str, tree: str, digest: str) -> Libraries | None:
        if not (wheel := self.wheel(version)):
            return None
        commit = self.commit(version)
        if (released := self._digests.of(commit)) == digest:
            return Libraries(wheel)
        if self._outer(commit, released) != self._outer(tree, digest):
            return None
        self._history.obtain(commit)
        try:
            diff = python_difference(self._history, commit, tree)
        except UnreachableError:
            return None
        if diff is None:
            return None
        series = submodule_series(diff)
        # A release's tvm-ffi is not always the commit that it pins.
        if series and not patching.applies(series, self._wheels.prepare(wheel)):
            return None
        return Libraries(wheel, series)

    def _outer(self, tree: str, digest: str) -> str:
        """A tree's digest without the pins of the submodules that have Python in them."""
        objects, paths = self._history.git.objects, table("paths")["packages"].values()
        entries = ((path, objects.entry(tree, path)) for path in paths)
        pins = (Change(path, pin, None) for path, pin in entries if pin and pin.mode == SUBMODULE)
        return moved_digest(digest, pins)

    @cached_property
    def _tagged(self) -> dict[str, list[tuple[str, str]]]:
        """The version and digest of each tag that may have a wheel, newest first, by its outer digest."""
        first = Version(table("build")["first-wheel"])
        found: dict[str, list[tuple[str, str]]] = {}
        for version, commit in sorted(self.tags().items(), reverse=True):
            if version >= first and not version.is_devrelease:
                digest = self._digests.of(commit)
                found.setdefault(self._outer(commit, digest), []).append((str(version), digest))
        return found

    def _commit(self, version: str) -> str | None:
        wheel = self.wheel(version)
        named = self._history.find(wheel.commit) if wheel and wheel.commit else None
        return named or self.tags().get(Version(version))

    def tags(self) -> dict[Version, str]:
        """The commit of each tag that is a version."""
        found = {}
        for name, commit in self._history.tags().items():
            try:
                found[Version(name)] = commit
            except InvalidVersion:
                continue
        return found


def submodule_series(diff: bytes | None) -> Series | None:
    """A diff from `python_difference`, ready to be applied."""
    name = "the Python of its submodules"
    return Series(name, (Diff(name, diff),)) if diff else None
