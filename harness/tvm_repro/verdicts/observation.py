"""What one run of a case showed. These are stored: add fields with defaults, and never change one."""

from signal import Signals
from typing import Any, Literal

import msgspec


class Frame(msgspec.Struct, frozen=True):
    file: str
    line: int
    function: str
    owner: Literal["script", "tvmscript", "tvm", "native", "library"]
    code: str = ""


class Raised(msgspec.Struct, frozen=True):
    types: tuple[str, ...]
    """Its class, then the base classes."""
    message: str
    frames: tuple[Frame, ...]
    """Outermost first."""
    explicit: bool = False
    """Whether a `raise` or `assert` statement made it."""
    subject: str | None = None
    """The module that lacked a name, or whose function was called wrongly."""

    @property
    def type(self) -> str:
        return self.types[0] if self.types else "Exception"


Chain = tuple[Raised, ...]
"""An exception, then its cause, and so on."""


class Caught(msgspec.Struct, frozen=True):
    line: int
    intent: Literal["required", "narrow", "broad", "test"]
    chain: Chain


class Observation(msgspec.Struct, frozen=True, omit_defaults=True):
    status: int
    """The exit status, or minus the signal's number."""
    seconds: float
    output: str = ""
    truncated: bool = False
    stopped: Literal["time", "memory", "processes", "disk"] | None = None
    raised: Chain = ()
    caught: tuple[Caught, ...] = ()
    stack: tuple[Frame, ...] = ()
    """The Python stack at a crash or a timeout, outermost first."""
    shims: tuple[str, ...] = ()
    notes: dict[str, Any] = {}
    """What a tool recorded. A case can write these, so check them before use."""
    cold: bool = False
    """Whether it ran in a new interpreter and not in a fork."""
    tests: int | None = None
    """How many tests ran, if the script called pytest or unittest."""
    shimmed: "Observation | None" = None
    """The second run, with shims, if one was made."""
    waited: float = 0
    """Seconds for which the machine kept it from running. They are not in `seconds`."""

    @property
    def signal(self) -> str | None:
        if self.status >= 0 or self.stopped:
            return None
        return next((each.name for each in Signals if each == -self.status), f"signal {-self.status}")
