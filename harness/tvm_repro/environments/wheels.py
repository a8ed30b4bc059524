"""TVM from release wheels, with or without a series that touches only Python."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from tvm_repro.data import table
from tvm_repro.environments import notes, patching
from tvm_repro.environments.installer import Installer, UnsatisfiableError
from tvm_repro.environments.layers import byte_compile, link_tree
from tvm_repro.environments.recipe import Recipe
from tvm_repro.environments.specs import Release, Spec
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_TVM = "apache-tvm"
_LIST_SECONDS = 6 * 3600


@dataclass(frozen=True)
class _Wheel:
    """What an installed release says of itself."""

    parts: tuple[str, ...]
    """The name and version of each wheel in it."""
    commit: str | None
    requirements: tuple[str, ...]


class Wheels:
    """Lists TVM's releases, installs them, and patches copies of them."""

    def __init__(self, cache: Cache, sandbox: Sandbox, installer: Installer, progress: Progress) -> None:
        self._cache, self._sandbox, self._installer, self._progress = cache, sandbox, installer, progress
        self._platform = key_of(installer.platform.version, installer.platform.wheels)
        self._versions: list[str] = []

    def versions(self) -> list[str]:
        """Every release with a wheel for this platform, oldest first, pre-releases too."""
        fact = f"releases-{self._platform}"
        if not self._versions:
            try:
                recent = self._cache.recall(fact, list[str], _LIST_SECONDS)
                self._versions = recent or self._cache.remember(fact, self._list())
            except MachineError:
                if not (older := self._cache.recall(fact, list[str])):
                    raise
                self._progress.say("The package index is out of reach; using the last list of releases.")
                self._versions = older
        return self._versions

    def releases(self) -> list[str]:
        """The last final or post release of each minor version."""
        final = (version for version in map(Version, self.versions()) if not version.is_prerelease)
        return list({version.release[:2]: str(version) for version in final}.values())

    def resolve(self, spec: Spec) -> Recipe:
        version = _version(spec)
        wheel = self._describe(version)
        key = key_of(self._platform, version, wheel.parts)
        plain = Recipe(Spec(version, spec.base), key, "wheel", wheel.commit, wheel.requirements)
        if not spec.series:
            return plain
        if not patching.changes_modules(spec.series):
            return replace(plain, note=notes.changes_nothing(spec))
        patched = replace(plain, spec=spec, key=key_of(key, spec.series.steps), borrows=plain)
        applied = f"applied-{patched.key}"
        if (already := self._cache.recall(applied, bool)) is None:
            already = self._cache.remember(applied, patching.is_applied(spec.series, self.prepare(plain)))
        if already:
            return replace(plain, note=notes.already_applied(spec))
        return patched

    def prepare(self, recipe: Recipe) -> Path:
        series, plain = recipe.spec.series, recipe.borrows
        if not (series and plain):
            return self._installed(_version(recipe.spec))

        def make(folder: Path) -> None:
            link_tree(self.prepare(plain), folder)
            patching.apply(series, folder)

        return self._cache.entry("trees", recipe.key, str(recipe.spec), make)

    def _describe(self, version: str) -> _Wheel:
        fact = f"wheel-{self._platform}-{version}"
        return self._cache.recall(fact, _Wheel) or self._cache.remember(fact, _read(self._installed(version)))

    def _installed(self, version: str) -> Path:
        def make(folder: Path) -> None:
            with self._progress.step(f"Installing TVM {version}"):
                try:
                    self._install(version, folder)
                except UnsatisfiableError as error:
                    # A usage error would end the whole command, and this one is the release's own fault.
                    if version in self.versions() or (folder / "python/tvm").exists():
                        raise MachineError(f"TVM {version} cannot be installed: {error}") from None
                    raise UsageError(
                        f"there is no wheel of TVM {version}. Releases: {', '.join(self.versions())}. "
                        f"To build an older one, use git:v{version}."
                    ) from None
                byte_compile(self._sandbox, folder)

        return self._cache.entry("wheels", key_of(self._platform, version), f"TVM {version}", make)

    def _install(self, version: str, folder: Path) -> None:
        installer, target = self._installer, folder / "python"
        installer.install([f"{_TVM}=={version}"], target)
        for part in table("packages")["parts"]:
            if bounds := [str(need) for need in _required(folder) if need.name == part]:
                installer.install(installer.resolve(bounds, "--no-deps", "--resolution", "lowest"), target)

    def _list(self) -> list[str]:
        """uv cannot list versions, so ask it for the newest until none is left."""
        found: list[str] = []
        first = table("build")["first-wheel"]
        with self._progress.step("Listing TVM's releases"):
            while True:
                wanted = ",".join([f"{_TVM}>={first}", *(f"!={version}" for version in found)])
                try:
                    (pin,) = self._installer.resolve([wanted], "--no-deps", "--prerelease", "allow")
                except UnsatisfiableError:
                    if found:
                        return sorted(found, key=Version)
                    raise MachineError(
                        f"the package index has no {_TVM} wheel for {self._installer.platform.wheels}. "
                        "Check your pip or uv index settings, or try --sandbox docker."
                    ) from None
                found.append(pin.partition("==")[2])


def _version(spec: Spec) -> str:
    assert isinstance(spec.base, Release)
    return spec.base.version


def _required(folder: Path) -> list["Requirement"]:
    """What the wheels in a folder require, with the extras that they ask of each other."""
    from importlib.metadata import distributions

    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    wheels = distributions(path=[str(folder / "python")])
    installed = {str(canonicalize_name(each.name)): each for each in wheels}
    found: list[Requirement] = []
    for name in filter(installed.__contains__, [_TVM, *table("packages")["parts"]]):
        extras = {extra for need in found if need.name == name for extra in need.extras}
        for line in installed[name].requires or ():
            try:
                need = Requirement(line)
            except InvalidRequirement:
                raise MachineError(f"the wheel of {name} has a malformed requirement: {line!r}") from None
            need.name = canonicalize_name(need.name)
            if need.marker and "extra" in str(need.marker):
                if not any(need.marker.evaluate({"extra": extra}) for extra in extras):
                    continue
                need.marker = None
            found.append(need)
    return found


def _read(folder: Path) -> _Wheel:
    rows = table("packages")
    parts = sorted(info.stem for info in folder.glob("python/*.dist-info"))
    others = (
        str(need)
        for need in _required(folder)
        if need.name not in rows["parts"] and need.name not in rows["always"]
    )
    stamp = folder / "python/tvm/_version.py"
    commit = re.search(r"['\"]g([0-9a-f]{7,40})['\"]", stamp.read_text("utf-8")) if stamp.exists() else None
    return _Wheel(tuple(parts), commit[1] if commit else None, tuple(dict.fromkeys(others)))
