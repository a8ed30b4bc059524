"""Sends each spec to the source that can make it."""

import threading
import uuid
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tvm_repro.environments import interpreters, patching
from tvm_repro.environments.installer import Installer
from tvm_repro.environments.packages import Packages
from tvm_repro.environments.recipe import CONTROL, OVERLAY, Recipe, Source
from tvm_repro.environments.specs import Interpreter, Release, Spec
from tvm_repro.environments.wheels import Wheels
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache

if TYPE_CHECKING:
    from tvm_repro.environments.checkouts import Checkouts
    from tvm_repro.environments.overlays import Overlays


class Environments:
    """Every source of TVMs: wheels, overlays on them, checkouts of the clone, and interpreters."""

    def __init__(self, settings: Settings, cache: Cache, sandbox: Sandbox, progress: Progress) -> None:
        self._settings, self._cache, self._sandbox, self.progress = settings, cache, sandbox, progress
        self._installer = Installer(sandbox.platform(), progress)
        self._installations: dict[str, interpreters.Installation] = {}
        self._guard = threading.Lock()
        self.packages = Packages(cache, sandbox, self._installer, progress)
        self.wheels = Wheels(cache, sandbox, self._installer, progress)

    @cached_property
    def checkouts(self) -> "Checkouts":
        from tvm_repro.environments.checkouts import Checkouts

        return Checkouts(
            self._settings, self._cache, self._sandbox, self._installer, self.wheels, self.progress
        )

    @cached_property
    def overlays(self) -> "Overlays":
        from tvm_repro.environments.overlays import Overlays

        return Overlays(
            self._settings, self._cache, self._sandbox, self.wheels, self.checkouts, self.progress
        )

    def tries_overlay(self, spec: Spec) -> bool:
        """Whether an overlay is asked for, or may spare a build. `release` always means TVM's own build."""
        if spec.profile == OVERLAY:
            return not isinstance(spec.base, Release) or self._patches_libraries(spec)
        return not spec.profile and self._settings.profile != "release" and self._patches_libraries(spec)

    def expand(self, spec: Spec) -> list[Spec]:
        """Replace `latest` and `releases` by versions."""
        if spec.base not in (Release("latest"), Release("releases")):
            return [spec]
        versions = self.wheels.releases()
        chosen = versions[-1:] if spec.base == Release("latest") else versions
        return [replace(spec, name=version, base=Release(version)) for version in chosen]

    def resolve(self, spec: Spec) -> Recipe:
        if isinstance(spec.base, Interpreter):
            self.installation(spec.base)
            # It may be rebuilt at any time, so nothing that was seen before counts.
            return Recipe(spec, uuid.uuid4().hex, "env")
        if spec.profile == OVERLAY and not self.tries_overlay(spec):
            spec = replace(spec, profile=None)
        return self._source(spec).resolve(spec)

    def prepare(self, recipe: Recipe) -> Path:
        return self._source(recipe.spec).prepare(recipe)

    def installation(self, base: Interpreter) -> interpreters.Installation:
        if base.python not in self._installations:
            self._installations[base.python] = interpreters.inspect(base.python, self._cache)
        return self._installations[base.python]

    def _patches_libraries(self, spec: Spec) -> bool:
        if not isinstance(spec.base, Release) or not spec.series or patching.fits_a_wheel(spec.series):
            return False
        with self._guard:
            overlays = self.overlays
        return overlays.changes_libraries(spec)

    def _source(self, spec: Spec) -> Source:
        on_wheel = isinstance(spec.base, Release) and not spec.profile
        if on_wheel and (not spec.series or patching.fits_a_wheel(spec.series)):
            return self.wheels
        with self._guard:
            return self.overlays if spec.profile in (OVERLAY, CONTROL) else self.checkouts
