"""Why an overlay does not answer."""

from enum import Enum

from tvm_repro.errors import UnbuildableError


class Refusal(Enum):
    """The kinds of reason for which an overlay gives way to a build."""

    IMPOSSIBLE = "impossible"
    """The change cannot be shown safe, or needs too many units."""
    FAILED = "failed"
    """The overlay does not compile, link or load."""
    CONTROL = "control"
    """The overlay of the unchanged units does not give the wheel's outcome."""
    CRASHED = "crashed"
    """The case died, or met a limit, on the overlay."""
    UNREACHED = "unreached"
    """The outcome is the wheel's, and the case never entered a changed function."""


class NoOverlayError(UnbuildableError):
    """This change cannot be made into an overlay. It says nothing of whether TVM builds with it."""

    refusal = Refusal.IMPOSSIBLE


class OverlayFailedError(NoOverlayError):
    """The compiler or the linker rejected the overlay."""

    refusal = Refusal.FAILED
