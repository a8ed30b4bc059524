"""The compilers and LLVM that a sandbox has."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from tvm_repro.builds.profiles import Profile
from tvm_repro.data import table
from tvm_repro.errors import MachineError
from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox, run
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import file_digest, key_of

_Found = dict[str, tuple[str, str]]
_PROBE = Path(__file__).parent / "inside/probe.py"
_EVERY_PROFILE = ("ccache", "g++", "gcc", "llvm-config", "make", "strip", "Python.h")


@dataclass(frozen=True)
class Toolchain:
    """The tools for one profile."""

    paths: Mapping[str, str]
    llvm: int
    """Its major version."""
    key: str
    """Changes with anything that could change what it compiles."""


class Toolchains:
    """Looks for the tools in a sandbox, once."""

    def __init__(self, sandbox: Sandbox, cache: Cache) -> None:
        self._sandbox, self._cache = sandbox, cache

    def missing(self, profile: Profile) -> list[str]:
        """The packages to install. Docker's image brings its own, and is not built for the asking."""
        return [] if self._sandbox.name == "docker" else self._missing(profile)

    def of(self, profile: Profile) -> Toolchain:
        if missing := self._missing(profile):
            raise MachineError(
                f"building TVM needs tools that the {self._sandbox.name} sandbox lacks. On Debian or Ubuntu, "
                f"run `apt install {' '.join(missing)}`; or use --sandbox docker."
            )
        tools = {name: self._found[name] for name in _needed(profile)}
        # Not the image's id, which differs on each machine that builds it, and would defeat a shared cache.
        system = (self._found["libc"], self._sandbox.name == "docker", self._sandbox.platform())
        llvm = int(self._found["llvm"][1].partition(".")[0])
        return Toolchain({name: path for name, (path, _) in tools.items()}, llvm, key_of(system, tools))

    def _missing(self, profile: Profile) -> list[str]:
        packages = table("build")["toolchain"]["packages"]
        return sorted({packages[name] for name in _needed(profile) if name not in self._found})

    @cached_property
    def _found(self) -> _Found:
        # An image never changes, while the host's tools may at any time.
        if self._sandbox.name != "docker":
            return self._probe()
        asked = (self._sandbox.identity(toolchain=True), table("build")["toolchain"], file_digest(_PROBE))
        fact = f"toolchain-{key_of(asked)}"
        return self._cache.recall(fact, _Found) or self._cache.remember(fact, self._probe())

    def _probe(self) -> _Found:
        rows = table("build")["toolchain"]
        mount = Mount(_PROBE.parent, "/opt/builder")
        script = f"{self._sandbox.where(mount)}/{_PROBE.name}"
        arguments = (",".join(rows["packages"]), ",".join(map(str, rows["llvm"])))
        launch = Launch(
            (self._sandbox.platform().python, "-IS", script, *arguments), (mount,), toolchain=True
        )
        done = run(self._sandbox, launch, timeout=120)
        if done.status:
            raise MachineError(
                f"cannot look for compilers in the {self._sandbox.name} sandbox: {done.output}"
            )
        return msgspec.json.decode(done.output.splitlines()[-1], type=_Found)


def _needed(profile: Profile) -> list[str]:
    return sorted({*_EVERY_PROFILE, *filter(None, (profile.cc, profile.cxx, profile.linker))})
