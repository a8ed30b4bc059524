"""What a spec resolves to: enough to name its results, before anything is installed or built."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tvm_repro.environments.specs import Spec

OVERLAY = "overlay"
"""As a spec's profile: answer by an overlay on the wheel or not at all, and never by a build."""
CONTROL = "overlay-control"
"""As a spec's profile: the overlay of the same units without the series, which must behave as the wheel."""


@dataclass(frozen=True)
class Recipe:
    """One TVM, named exactly."""

    spec: Spec
    """Pinned, so that it resolves to the same recipe later and on another machine."""
    key: str
    """Covers the Python tree and the native layer. Equal keys behave alike."""
    native: str
    """`wheel`, `overlay`, `fast`, `release` or `env`."""
    commit: str | None = None
    requirements: tuple[str, ...] = ()
    """Packages that this TVM needs beyond those that every environment has."""
    trusted: bool = True
    """False when it holds a stranger's code."""
    borrows: "Recipe | None" = None
    """The release whose libraries it runs on. That one takes the full health check in its place."""
    time_scale: float = 1
    """How much longer than a wheel it may take."""
    note: str | None = None
    """Something to say in each of its cells, such as that its series was already applied."""

    @property
    def toolchain(self) -> bool:
        """Whether its libraries need the toolchain's LLVM to load."""
        return self.native not in ("wheel", OVERLAY, "env")


class Source(Protocol):
    """Somewhere that TVMs come from. Both methods may raise any ReproError."""

    def resolve(self, spec: Spec) -> Recipe:
        """Quick, and compiles nothing."""

    def prepare(self, recipe: Recipe) -> Path:
        """A folder that never changes, whose `python/` holds `tvm` and, where it has one, `tvm_ffi`."""
