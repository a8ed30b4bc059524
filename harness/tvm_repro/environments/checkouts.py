"""TVM from a commit of the clone: its Python tree, on a wheel's libraries or on a build of its own."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tvm_repro.builds.builder import Builder, Native
from tvm_repro.builds.costs import Cost
from tvm_repro.builds.profiles import profile_named
from tvm_repro.builds.toolchain import Toolchains
from tvm_repro.data import table
from tvm_repro.environments import manifests, notes, patching, trees
from tvm_repro.environments.bases import Bases
from tvm_repro.environments.change_sets import ChangeSet, change_set
from tvm_repro.environments.changes import Patched, patched
from tvm_repro.environments.installer import Installer
from tvm_repro.environments.layers import link_tree
from tvm_repro.environments.packages import Packages
from tvm_repro.environments.recipe import Recipe
from tvm_repro.environments.releases import Libraries, Releases, submodule_series
from tvm_repro.environments.series import Series
from tvm_repro.environments.specs import Release, Revision, Spec
from tvm_repro.environments.wheels import Wheels
from tvm_repro.errors import UsageError
from tvm_repro.history.inputs import Digests
from tvm_repro.history.nesting import Repin
from tvm_repro.history.paths import PACKAGE
from tvm_repro.history.repository import History, open_history
from tvm_repro.history.submodules import Submodules
from tvm_repro.history.twins import Twins, python_difference
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of


@dataclass(frozen=True)
class _Opened:
    history: History
    digests: Digests
    releases: Releases
    bases: Bases
    builder: Builder


@dataclass(frozen=True)
class _Plan:
    recipe: Recipe
    tree: str
    native: Native | None
    """None when it borrows a wheel's libraries."""
    extensions: tuple[str, ...] = ()
    submodule_python: Series | None = None
    """What to change in the `tvm_ffi` and `tvm_tirx` that come with the libraries."""


class Checkouts:
    """Makes TVMs from the clone, and says what each would cost."""

    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        sandbox: Sandbox,
        installer: Installer,
        wheels: Wheels,
        progress: Progress,
    ) -> None:
        self._settings, self._cache, self._sandbox = settings, cache, sandbox
        self._wheels, self._progress = wheels, progress
        self._packages = Packages(cache, sandbox, installer, progress)
        self._toolchains = Toolchains(sandbox, cache)
        self._opened: _Opened | None = None
        self._plans: dict[Spec, _Plan] = {}
        self._twins = Twins()
        self._guard = threading.Lock()

    @property
    def history(self) -> History:
        return self._open().history

    @property
    def native_builds(self) -> int:
        """How many builds this object has run, failed ones included."""
        return self._opened.builder.builds if self._opened else 0

    @property
    def units_compiled(self) -> int:
        return self._opened.builder.units_compiled if self._opened else 0

    def release_tags(self) -> dict[Version, str]:
        return self._open().releases.tags()

    def release_commit(self, version: str) -> str:
        return self._open().releases.commit(version)

    def commit_of(self, spec: Spec) -> str:
        """Before its series."""
        return self._open().bases.commit(spec)

    def change_set(self, name: str, onto: str | None = None) -> ChangeSet:
        return change_set(self.history, name, onto)

    def missing_tools(self) -> list[str]:
        """The system packages to install before TVM can be built."""
        return self._toolchains.missing(profile_named(self._settings.profile))

    def resolve(self, spec: Spec) -> Recipe:
        return self._plan(spec).recipe

    def prepare(self, recipe: Recipe) -> Path:
        plan = self._plan(recipe.spec)
        folder = self._cache.find("trees", plan.recipe.key) or self._make_tree(plan)
        if plan.native:
            self._open().builder.share(plan.native)
        return folder

    def cost(self, spec: Spec) -> Cost:
        """What `prepare` would compile now."""
        plan = self._plan(spec)
        if not plan.native or self._cache.find("trees", plan.recipe.key):
            return Cost(0, 0)
        return self._open().builder.cost(plan.native)

    def costs(self, commits: Sequence[str], profile: str | None) -> list[float]:
        """Roughly the seconds to build each commit next, or infinity. Give neighbours in order."""
        opened = self._open()
        digests = opened.builder.digests(commits)
        examples = {} if profile else dict(zip(digests, commits, strict=True))
        free = {digest for digest, commit in examples.items() if opened.releases.matching(commit, digest)}
        chosen = profile_named(profile or self._settings.profile)
        seconds = [math.inf] * len(commits)
        if not free.issuperset(digests) and not self._toolchains.missing(chosen):
            seconds = opened.builder.costs(commits, chosen)
        return [0 if digest in free else cost for digest, cost in zip(digests, seconds, strict=True)]

    def pin_costs(self, spec: Spec, path: str, pins: Sequence[str], profile: str | None) -> list[float]:
        """As `costs`, for a spec with the submodule at `path` set to each of its commits."""
        history, commit = self.history, self.commit_of(spec)
        tree = patched(history, commit, spec.series).tree
        pinned = (Repin(history, path, pin).onto(history.git, tree) for pin in pins)
        twins = (self._twins.of(history, commit, each) for each in pinned)
        return self.costs([history.git.objects.make_commit(twin) for twin in twins], profile)

    def _make_tree(self, plan: _Plan) -> Path:
        git, recipe, builder = self.history.git, plan.recipe, self._open().builder
        key, wheel = recipe.key, recipe.borrows
        libraries = builder.build(plan.native) if plan.native else self._wheels.prepare(wheel or recipe)
        latest = f"latest-tree-{key_of(self._sandbox.platform())}"

        def make(folder: Path) -> None:
            if wheel:
                files = trees.onto_wheel(
                    git, plan.tree, self.release_commit(wheel.spec.name), libraries, folder
                )
            else:
                name = self._cache.recall(latest, str)
                files = trees.from_earlier(
                    git, plan.tree, self._cache.find("trees", name) if name else None, folder
                )
                link_tree(libraries, folder)
                if plan.extensions:
                    link_tree(self._packages.folder(plan.extensions), folder / "python")
            with self._cache.scratch() as scratch:
                trees.write(git, files, folder, self._sandbox, scratch)
            if plan.submodule_python:
                patching.apply(plan.submodule_python, folder)

        folder = self._cache.entry("trees", key, str(recipe.spec), make)
        if plan.native and plan.recipe.trusted:
            self._cache.remember(latest, key)
        return folder

    def _open(self) -> _Opened:
        with self._guard:
            if not self._opened:
                cache, progress = self._cache, self._progress
                history = open_history(self._settings.repo, cache, progress, self._settings.repo_login)
                digests = Digests(history.git, cache)
                builder = Builder(
                    self._settings, cache, self._sandbox, history, self._toolchains, self._tools, progress
                )
                releases = Releases(history, digests, self._wheels)
                self._opened = _Opened(history, digests, releases, Bases(history, releases), builder)
            return self._opened

    def _tools(self) -> Path:
        return self._packages.folder(self._packages.pin(table("build")["tools"]))

    def _plan(self, spec: Spec) -> _Plan:
        if spec not in self._plans:
            plan = self._planned(spec)
            self._plans[spec] = self._plans[plan.recipe.spec] = plan
        return self._plans[spec]

    def _planned(self, spec: Spec) -> _Plan:
        opened = self._open()
        history, start = opened.history, opened.bases.start(spec)
        pinned = replace(spec, base=spec.base if isinstance(spec.base, Release) else Revision(start.commit))
        if start.series:
            pinned = replace(pinned, series=start.series)
            pinned = pinned.patched(spec.series) if spec.series else pinned
        source = patched(history, start.commit, pinned.series)
        if not (python := history.git.objects.entry(source.tree, PACKAGE)):
            raise UsageError(f"{spec} has no {PACKAGE}. Is {history.clone.label} a clone of TVM?")
        said = list(start.notes)
        if spec.series and source.inert:
            said.append(notes.changes_nothing(spec))
        elif spec.series and source.already:
            said.append(notes.already_applied(spec))
        recipe = Recipe(
            replace(pinned, series=source.series),
            key=python.id,
            native="wheel",
            commit=source.commit,
            trusted=not source.strangers,
            note="; ".join(said) or None,
        )
        own = spec.base.version if isinstance(spec.base, Release) else None
        digest = opened.digests.of(source.tree)
        if not spec.profile and (libraries := opened.releases.matching(source.tree, digest, own)):
            return self._on_wheel(recipe, source, libraries)
        return self._on_build(recipe, source, str(spec))

    def _on_wheel(self, recipe: Recipe, source: Patched, libraries: Libraries) -> _Plan:
        """`recipe` has the key of its Python tree alone, and this adds the rest."""
        wheel, inner = libraries.wheel, libraries.python
        # The wheel knows what its own core needs, so that submodule need not be in reach.
        declared = manifests.declared(self.history, self._submodules() if inner else None, source.vouched)
        needs = tuple(dict.fromkeys([*wheel.requirements, *(declared.packages if declared else ())]))
        key = key_of(wheel.key, recipe.key, needs, inner)
        return _Plan(
            replace(recipe, key=key, requirements=needs, borrows=wheel), source.tree, None, (), inner
        )

    def _on_build(self, recipe: Recipe, source: Patched, label: str) -> _Plan:
        """`recipe` has the key of its Python tree alone, and this adds the rest."""
        opened = self._open()
        history, digests = opened.history, opened.digests
        profile = profile_named(recipe.spec.profile or self._settings.profile)
        twin = self._twins.of(history, source.vouched if source.strangers else source.commit, source.tree)
        inner = submodule_series(python_difference(history, twin, source.tree))
        vouched = source.vouched if source.strangers else twin
        native = trusted = Native(label, vouched, digests.of(vouched), profile)
        # A stranger's change to Python alone runs on the trusted build.
        if trusted.digest != (digest := digests.of(twin)):
            native = Native(label, twin, digest, profile, source.strangers, trusted)
        native = opened.builder.with_fixes(native, source.commit)
        declared = manifests.declared(history, self._submodules(), source.vouched)
        declared = declared or manifests.Needs(tuple(table("build")["undeclared-packages"]), ())
        recipe = replace(
            recipe,
            key=key_of(opened.builder.key(native), recipe.key, declared, inner),
            native=profile.name,
            requirements=declared.packages,
            time_scale=profile.time_scale,
            note="; ".join(filter(None, (recipe.note, native.note))) or None,
        )
        return _Plan(recipe, source.tree, native, declared.extensions, inner)

    def _submodules(self) -> Submodules:
        return Submodules(self.history.clone, self._cache, self._progress)
