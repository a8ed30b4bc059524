"""The pairs of TVMs that can stand for before and after a change, the cheapest and nearest first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum

from packaging.version import Version

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.environments.changes import patched
from tvm_repro.environments.recipe import OVERLAY
from tvm_repro.environments.series import Diff, Pick, Series
from tvm_repro.environments.specs import Release, Revision, Spec
from tvm_repro.errors import ConflictError, UnusableError, UsageError
from tvm_repro.history.paths import PACKAGE, PathKind, kind_of
from tvm_repro.reports import files
from tvm_repro.review.edits import is_native
from tvm_repro.runs.workbench import Workbench
from tvm_repro.store.keys import key_of

_MOST_WHEELS = 3


class Method(Enum):
    """How a pair is made. Each value is its description, around a release's version."""

    ALONE = "{} as it is, since no code changes"
    APPLIED = "the {} wheel, without and with the diff"
    REVERTED = "the {} wheel, which has the change, without and with it"
    OVERLAY = "the {} wheel, with the changed C++ compiled over it"
    FILES = "the {} wheel, with the changed files as before and as after"
    TREE = "the libraries of {}, under all of the change's own Python"
    EXACT = "the change's own base, without and with it"


@dataclass(frozen=True)
class Wheel:
    """A release, and how far it is from a change."""

    spec: Spec
    commit: str | None
    """None if the clone lacks it."""
    distance: int | None


@dataclass(frozen=True)
class Pair:
    """Two TVMs that differ by one change."""

    before: Spec
    after: Spec
    method: Method
    wheel: Wheel | None = None
    in_python: bool = True
    """False for an overlay of a change to C++ alone."""

    def __str__(self) -> str:
        return self.method.value.format(self.wheel.spec if self.wheel else "")


class Pairs:
    """Makes the pairs for one change, and keeps the reason for each that cannot be made."""

    def __init__(self, bench: Workbench, change: ChangeSet, build: bool) -> None:
        self.obstacles: list[str] = []
        self._bench, self._change, self._build = bench, change, build
        self._checkouts = bench.environments.checkouts
        self._history = self._checkouts.history
        self._python = [path for path in change.paths if kind_of(path) is PathKind.PYTHON]

    def cheap(self) -> Iterator[Pair]:
        """Those that need no whole build."""
        wheels = self._wheels()
        if not self._python and not is_native(self._change):
            yield from (Pair(wheel.spec, wheel.spec, Method.ALONE, wheel) for wheel in wheels)
            return
        with suppress(UnusableError, UsageError):
            pair = self._exact()
            if all(self._bench.runner.recipe(side).native == "wheel" for side in (pair.before, pair.after)):
                yield pair
        for place, wheel in enumerate(wheels):
            yield from filter(None, [self.transplant(wheel)])
            if wheel.commit and not is_native(self._change) and not self._change.submodule:
                yield self._whole_files(wheel, wheel.commit, Method.FILES)
                if place == 0:
                    yield self._whole_files(wheel, wheel.commit, Method.TREE)

    def built(self) -> Pair | None:
        if self._change.submodule:
            self.obstacles.append("a change inside a submodule has no base in TVM to build")
        elif not self._build:
            self.obstacles.append("--no-build rules out building its base")
        elif missing := self._checkouts.missing_tools():
            self.obstacles.append(f"building its base needs {', '.join(missing)}")
        else:
            return self._exact()
        return None

    def wheel(self, spec: Spec) -> Wheel:
        try:
            commit = self._checkouts.commit_of(spec)
        except UsageError:
            return Wheel(spec, None, None)
        if self._change.submodule:
            return Wheel(spec, commit, None)
        count = self._history.git.line("rev-list", "--count", f"{commit}...{self._change.base}")
        return Wheel(spec, commit, int(count))

    def transplant(self, wheel: Wheel) -> Pair | None:
        """The wheel with the change applied, or with it taken out if it has it."""
        change, plain = self._change, wheel.spec
        forward = change.series if wheel.commit else self._diff(change.base, change.head, self._python)
        if not wheel.commit and (is_native(change) or change.submodule):
            self.obstacles.append(f"the clone lacks the commit of {plain}")
            return None
        try:
            if not self._has(wheel, forward):
                return self._on_libraries(Pair(plain, self._patched(plain, forward), Method.APPLIED, wheel))
            backward = self._diff(change.head, change.base, self._python)
            if wheel.commit and isinstance(step := change.series.steps[0], Pick):
                backward = self._revert(step)
            return self._on_libraries(Pair(self._patched(plain, backward), plain, Method.REVERTED, wheel))
        except ConflictError as error:
            self.obstacles.append(f"on {plain}, {_first_line(error)}")
            return None

    def _wheels(self) -> Iterator[Wheel]:
        """The nearest first. One that the clone does not know is newer than all that it has."""
        versions = self._bench.environments.wheels.releases()
        tags = self._checkouts.release_tags()

        def tag_distance(version: str) -> float:
            if not (tag := tags.get(Version(version))) or self._change.submodule:
                return float("inf")
            return int(self._history.git.line("rev-list", "--count", f"{tag}...{self._change.base}"))

        # By their tags, since only an installed wheel tells its own commit.
        nearest = sorted(versions, key=lambda each: (tag_distance(each), -versions.index(each)))[
            :_MOST_WHEELS
        ]
        return (self.wheel(Spec(version, Release(version))) for version in nearest)

    def _has(self, wheel: Wheel, series: Series) -> bool:
        if wheel.commit:
            merged = not self._change.submodule and self._history.is_ancestor(self._change.head, wheel.commit)
            return merged or patched(self._history, wheel.commit, series).already
        recipe = self._bench.runner.recipe
        return recipe(wheel.spec.patched(series)).key == recipe(wheel.spec).key

    def _patched(self, plain: Spec, series: Series) -> Spec:
        """Raises ConflictError if the series does not apply."""
        spec = plain.patched(series)
        if is_native(self._change):
            patched(self._history, self._checkouts.commit_of(plain), series)
            return replace(spec, profile=OVERLAY)
        self._bench.environments.prepare(self._bench.runner.recipe(spec))
        return spec

    def _on_libraries(self, pair: Pair) -> Pair | None:
        """The pair, unless it needs C++ that an overlay cannot or may not bring."""
        if not is_native(self._change):
            return pair
        estimate = self._bench.environments.overlays.estimate(
            pair.after if pair.after.series else pair.before
        )
        if estimate.obstacle or (estimate.seconds and not self._build):
            self.obstacles.append(estimate.obstacle or "--no-build rules out compiling its C++")
            return None
        return replace(pair, method=Method.OVERLAY, in_python=bool(self._python))

    def _whole_files(self, wheel: Wheel, commit: str, method: Method) -> Pair:
        def side(goal: str) -> Spec:
            paths = self._python
            if method is Method.TREE:
                differing = (each.path for each in self._history.git.difference(commit, goal, PACKAGE))
                paths = [path for path in differing if kind_of(path) is PathKind.PYTHON]
            series = self._diff(commit, goal, paths)
            return wheel.spec.patched(series) if series.steps else wheel.spec

        return Pair(side(self._change.base), side(self._change.head), method, wheel)

    def _exact(self) -> Pair:
        base = Spec(f"git:{self._change.base[:10]}", Revision(self._change.base))
        return Pair(base, base.patched(self._change.series), Method.EXACT)

    def _diff(self, old: str, new: str, paths: Sequence[str]) -> Series:
        """It is saved, so that the commands in the report can name it."""
        if not (text := self._history.git.patch(old, new, paths)):
            return Series("", ())
        out = self._bench.settings.out
        files.write(path := out / "pairs" / f"{key_of(text)[:10]}.patch", text, out)
        return Series(str(path), (Diff(path.name, text),))

    def _revert(self, pick: Pick) -> Series:
        out = self._bench.settings.out
        files.write(
            path := out / "pairs" / f"revert-{self._change.head[:10]}" / "series", f"revert {pick}\n", out
        )
        return Series(str(path.parent), (replace(pick, revert=True),))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
