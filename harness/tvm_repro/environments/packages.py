"""Layers of third-party packages."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from tvm_repro.data import table
from tvm_repro.environments.installer import CpuIndexError, Installer, UnsatisfiableError
from tvm_repro.environments.layers import byte_compile
from tvm_repro.errors import MachineError, ReproError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

Pins = tuple[str, ...]

_HOUR = 3600


def name_of(pin: str) -> str:
    return pin.partition("==")[0]


def layers_of(pins: Pins) -> tuple[Pins, Pins]:
    """A case's packages as two layers: those that every environment shares, and the rest."""
    shared = tuple(pin for pin in pins if name_of(pin) in table("packages")["shared"])
    return shared, tuple(pin for pin in pins if pin not in shared)


@dataclass(frozen=True)
class _Makeshift:
    """Pins with torch's default build, which serve while its CPU index is out of reach."""

    pins: Pins
    failures: int


class Packages:
    """Chooses the versions of packages, and installs each set of them once."""

    def __init__(self, cache: Cache, sandbox: Sandbox, installer: Installer, progress: Progress) -> None:
        self._cache, self._sandbox, self._installer, self._progress = cache, sandbox, installer, progress
        self._platform = (installer.platform.version, installer.platform.wheels)
        self._pins: dict[tuple[Pins, Pins], Pins | ReproError] = {}
        self._guard = threading.Lock()

    def pin(self, requirements: Iterable[str], prefer: Pins = ()) -> Pins:
        """Exact versions. They are remembered, so that results stay comparable and need no network."""
        wanted = tuple(sorted(set(requirements)))
        with self._guard:
            if wanted and (wanted, prefer) not in self._pins:
                fact = f"pins-{key_of(self._platform, wanted, prefer)}"
                try:
                    pins = self._cache.recall(fact, Pins) or self._resolve(fact, wanted, prefer)
                    self._pins[wanted, prefer] = pins
                except ReproError as error:
                    # Asking again for each of a thousand cases would only be slow.
                    self._pins[wanted, prefer] = error
            found = self._pins.get((wanted, prefer), ())
        if isinstance(found, ReproError):
            raise found
        return found

    def forget_outages(self) -> None:
        """Let `pin` ask the index again for what it could not get."""
        with self._guard:
            self._pins = {key: pins for key, pins in self._pins.items() if not isinstance(pins, MachineError)}

    def for_case(self, requirements: Iterable[str]) -> Pins:
        """A case's packages, with the same numpy as every other case wherever they allow it."""
        always = table("packages")["always"]
        common = self.pin(always)
        return self.pin([*always, *requirements], common) if requirements else common

    def for_tvm(self, requirements: Iterable[str], case: Pins) -> Pins:
        """What a TVM needs beyond a case's packages, which stay the same for every TVM."""
        present = {*map(name_of, case), *table("packages")["parts"]}
        try:
            return tuple(pin for pin in self.pin(requirements, case) if name_of(pin) not in present)
        except UnsatisfiableError as error:
            raise MachineError(f"this TVM's requirements cannot be met: {error}") from None

    def folder(self, pins: Pins) -> Path:
        label = " ".join(pins) or "no packages"

        def make(folder: Path) -> None:
            with self._progress.step(f"Installing {', '.join(map(name_of, pins))}"):
                self._installer.install(pins, folder)
                byte_compile(self._sandbox, folder)

        return self._cache.entry("packages", key_of(self._platform, pins), label, make)

    def _resolve(self, fact: str, requirements: Pins, prefer: Pins) -> Pins:
        outage = f"makeshift-{fact}"
        last = self._cache.recall(outage, _Makeshift)
        # The next command tries again. Where that index never answers, as behind a mirror, one a day does.
        if last and self._cache.recall(outage, _Makeshift, min(last.failures - 1, 24) * _HOUR):
            return last.pins
        with self._progress.step(f"Resolving {', '.join(requirements)}"):
            try:
                pins = self._with_add_ons(self._installer.resolve_for_cpu(requirements, prefer))
            except MachineError as error:
                if last:
                    return self._cache.remember(outage, _Makeshift(last.pins, last.failures + 1)).pins
                if not isinstance(error, CpuIndexError):
                    raise
                pins = self._with_add_ons(self._installer.resolve_for_cuda(requirements, prefer))
                return self._cache.remember(outage, _Makeshift(pins, 1)).pins
        return self._cache.remember(fact, pins)

    def _with_add_ons(self, pins: list[str]) -> Pins:
        versions = dict(pin.split("==") for pin in pins)
        for add_on in table("packages")["add-ons"]:
            version = versions.get(add_on["package"])
            if version and version in SpecifierSet(add_on["versions"]):
                pins += self._installer.resolve([add_on["needs"]], "--no-deps")
        return tuple(pins)
