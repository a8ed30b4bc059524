"""TVM from a release wheel with a series that touches C++: the wheel's libraries under an overlay."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tvm_repro.data import table
from tvm_repro.environments import patching, trees
from tvm_repro.environments.changes import patched
from tvm_repro.environments.checkouts import Checkouts
from tvm_repro.environments.layers import link_tree
from tvm_repro.environments.recipe import CONTROL, OVERLAY, Recipe
from tvm_repro.environments.specs import Release, Spec
from tvm_repro.environments.wheels import Wheels
from tvm_repro.errors import ReproError, UsageError
from tvm_repro.history.paths import PACKAGE
from tvm_repro.overlays import ORIGINALS
from tvm_repro.overlays.compiler import LIBRARIES
from tvm_repro.overlays.maker import Maker, Order, changed_inputs
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of


@dataclass(frozen=True)
class Estimate:
    """What an overlay and its control would cost now."""

    seconds: float
    """Of CPU time. Infinite if there is an obstacle."""
    obstacle: str | None = None


@dataclass(frozen=True)
class _Plan:
    recipe: Recipe
    wheel: Recipe
    tree: str
    order: Order


class Overlays:
    """Makes the specs whose profile is OVERLAY or CONTROL. The runner decides if their runs count."""

    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        sandbox: Sandbox,
        wheels: Wheels,
        checkouts: Checkouts,
        progress: Progress,
    ) -> None:
        self._settings, self._cache, self._sandbox, self._progress = settings, cache, sandbox, progress
        self._wheels, self._checkouts = wheels, checkouts
        self._plans: dict[Spec, _Plan] = {}

    @property
    def units_compiled(self) -> int:
        return self._maker.units_compiled if self._plans else 0

    def changes_libraries(self, spec: Spec) -> bool:
        """Whether a series makes other libraries of a release. If that is unknown, resolving says why."""
        try:
            return bool(self._plan(replace(spec, profile=OVERLAY)).order.changed)
        except ReproError:
            return True

    def estimate(self, spec: Spec) -> Estimate:
        """Compiles nothing. The compiler may still find an obstacle that the source does not show."""
        if isinstance(spec.base, Release) and (not spec.series or patching.fits_a_wheel(spec.series)):
            return Estimate(0)
        try:
            order = self._plan(replace(spec, profile=OVERLAY)).order
            seconds = self._maker.seconds(order) if order.changed else 0
        except ReproError as error:
            return Estimate(math.inf, str(error).partition("\n")[0])
        if seconds and (missing := self._maker.missing_tools()):
            return Estimate(math.inf, f"it needs {', '.join(missing)}")
        return Estimate(seconds)

    def resolve(self, spec: Spec) -> Recipe:
        return self._plan(spec).recipe

    def prepare(self, recipe: Recipe) -> Path:
        plan = self._plan(recipe.spec)
        control = recipe.spec.profile == CONTROL

        def make(folder: Path) -> None:
            wheel, git = self._wheels.prepare(plan.wheel), self._checkouts.history.git
            libraries = self._maker.make(plan.order, wheel, control)
            if control:
                link_tree(wheel, folder)
            else:
                files = trees.onto_wheel(git, plan.tree, plan.order.commit, wheel, folder)
                with self._cache.scratch() as scratch:
                    trees.write(git, files, folder, self._sandbox, scratch)
            _cover(folder / LIBRARIES, libraries)

        return self._cache.entry("trees", plan.recipe.key, f"{recipe.spec} ({recipe.spec.profile})", make)

    @cached_property
    def _maker(self) -> Maker:
        return Maker(self._settings, self._cache, self._sandbox, self._checkouts.history.git, self._progress)

    def _plan(self, spec: Spec) -> _Plan:
        if spec not in self._plans:
            plan = self._planned(spec)
            self._plans[spec] = self._plans[plan.recipe.spec] = plan
        return self._plans[spec]

    def _planned(self, spec: Spec) -> _Plan:
        if not isinstance(spec.base, Release):
            raise NoOverlayError(f"{spec.name} is not a release")
        try:
            wheel = self._wheels.resolve(Spec(spec.base.version, spec.base))
        except UsageError:
            raise NoOverlayError(f"{spec.name} has no wheel") from None
        history = self._checkouts.history
        commit = self._checkouts.release_commit(spec.base.version)
        source = patched(history, commit, spec.series)
        changed = changed_inputs(history.git, commit, source.tree)
        order = Order(spec.base.version, wheel.key, commit, changed, source.strangers)
        control = spec.profile == CONTROL
        python = (
            None
            if control
            else history.git.ask("rev-parse", "--verify", "--quiet", f"{source.tree}:{PACKAGE}")
        )
        recipe = Recipe(
            replace(spec, series=source.series),
            key_of(order.key(control), python, self._sandbox.identity()),
            OVERLAY,
            commit,
            wheel.requirements,
            trusted=not source.strangers,
            borrows=wheel,
            time_scale=table("overlay")["time-scale"],
        )
        return _Plan(recipe, wheel, source.tree, order)


def _cover(folder: Path, libraries: Path) -> None:
    """Put each overlay where TVM looks for the wheel's library, which the overlay then loads."""
    (folder / ORIGINALS).mkdir()
    for library in libraries.iterdir():
        (folder / library.name).rename(folder / ORIGINALS / library.name)
        os.link(library, folder / library.name)
