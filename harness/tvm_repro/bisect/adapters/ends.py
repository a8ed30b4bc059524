"""The row of TVMs that a search starts from: the user's ends, the releases between them, and main."""

from functools import cached_property

from packaging.version import Version

from tvm_repro.bisect.core.changes import Ends
from tvm_repro.bisect.core.probes import Target
from tvm_repro.environments.specs import Release, Spec
from tvm_repro.errors import UsageError
from tvm_repro.runs.workbench import Workbench


class EndFinder:
    """Places specs and releases in the clone's history."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._checkouts = bench, bench.environments.checkouts
        self._history = self._checkouts.history

    def of(self, old: Spec | None, new: Spec | None) -> Ends:
        history = self._history
        first, last = (self._target(spec) if spec else None for spec in (old, new))
        if first and last and self._before(last, first):
            raise UsageError(
                f"the new end, {new}, is older than the old end, {old}. The older one comes first."
            )
        between = [
            target
            for target in self._releases(first, last)
            if (not first or self._before(first, target)) and (not last or self._before(target, last))
        ]
        targets = [*filter(None, [first]), *between, *filter(None, [last])]
        if not first and not between:
            targets.insert(0, self._older_tag(last.commit if last else history.main_tip()))
        main = Target(history.main_tip())
        covered = last or history.is_ancestor(main.commit, targets[-1].commit)
        newer = () if last else tuple(map(self._release, _last_of_each_series(self._newer)))
        return Ends(tuple(targets), None if covered else main, newer, not (first or last), self._is_stale())

    def _is_stale(self) -> bool:
        """Main gets a `.dev0` tag as each series begins, so the last one tells which series it is in."""
        series = [version.release[:2] for version in self._checkouts.release_tags() if version.is_devrelease]
        return bool(series and self._newer) and max(series) <= Version(self._newer[-1]).release[:2]

    def _target(self, spec: Spec) -> Target:
        if spec.series:
            raise UsageError(f"{spec} is patched, and a bisect's ends are releases or commits")
        spec = self._bench.single(spec)
        if isinstance(spec.base, Release):
            return self._release(spec.base.version)
        return Target(self._checkouts.commit_of(spec), profile=spec.profile)

    def newest_wheel(self) -> Target | None:
        return next((self._release(version) for version in reversed(self._wheels)), None)

    def _releases(self, first: Target | None, last: Target | None) -> list[Target]:
        """Tags decide which are worth installing, since a wheel's own commit is known only after that."""
        tagged = (Target(self._tags[Version(version)], version) for version in self._wheels)
        near = [
            s
            for s in tagged
            if not (first and self._before(s, first)) and not (last and self._before(last, s))
        ]
        return [self._release(str(target.release)) for target in near]

    def _release(self, version: str) -> Target:
        if version in self._newer:
            return Target(self._history.main_tip(), version, newer=True)
        return Target(self._checkouts.release_commit(version), version)

    def _before(self, one: Target, other: Target) -> bool:
        """A release lies off main, and counts as being where its branch began."""
        if one.release and other.release:
            return Version(one.release) < Version(other.release)
        if one.newer or other.newer:
            return other.newer
        history = self._history
        if history.is_ancestor(other.commit, one.commit):
            return False
        start = history.merge_base(one.commit, history.main_tip()) if one.release else one.commit
        return history.is_ancestor(start, other.commit)

    def _older_tag(self, commit: str) -> Target:
        history = self._history
        for _, tag in sorted(self._tags.items(), reverse=True):
            if self._before(Target(history.merge_base(tag, history.main_tip())), Target(commit)):
                return Target(tag)
        raise UsageError(f"{history.clone.label} has no release to start from. Name one with --old git:REV.")

    @cached_property
    def _tags(self) -> dict[Version, str]:
        self._history.update()
        found = self._checkouts.release_tags()
        return {version: commit for version, commit in found.items() if not version.is_devrelease}

    @cached_property
    def _published(self) -> list[str]:
        return self._bench.environments.wheels.versions() if self._tags else []

    @cached_property
    def _wheels(self) -> list[str]:
        return _outline([version for version in self._published if Version(version) in self._tags])

    @cached_property
    def _newer(self) -> list[str]:
        """The releases of later series than any that the clone has a tag for."""
        series = max((version.release[:2] for version in self._tags), default=())
        return [version for version in self._published if Version(version).release[:2] > series]


def _outline(versions: list[str]) -> list[str]:
    """The first wheel and the last of each series. Those between would only cost an install each."""
    return list(dict.fromkeys([*versions[:1], *_last_of_each_series(versions)]))


def _last_of_each_series(versions: list[str]) -> list[str]:
    return list({Version(version).release[:2]: version for version in versions}.values())
