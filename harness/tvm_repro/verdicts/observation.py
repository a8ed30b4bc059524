"""What one run of a case showed. These are stored: add fields with defaults, and never change one."""

from enum import StrEnum
from signal import Signals
from typing import Any, Literal

import msgspec

from tvm_repro.verdicts.verdict import Check


class Frame(msgspec.Struct, frozen=True):
    """One line of a traceback."""

    file: str
    line: int
    function: str
    owner: Literal["script", "tvmscript", "tvm", "native", "library"]
    code: str = ""


class Raised(msgspec.Struct, frozen=True):
    """One exception."""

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


class Intent(StrEnum):
    """Where an exception ended, and so what the script means by it."""

    REQUIRED = "required"
    """The script fails unless an exception of this type is raised."""
    ANY = "any"
    """The script fails unless something is raised."""
    NARROW = "narrow"
    """It silently allows this type."""
    IMPORT = "import"
    """It goes on without a module."""
    FALLBACK = "fallback"
    """It asks TVM again in another way."""
    ASIDE = "aside"
    """It catches around code that does not name TVM."""
    BROAD = "broad"
    """Any other handler, or a library that kept it."""
    TEST = "test"
    """It failed a test under pytest or unittest."""
    XFAIL = "xfail"
    """It failed a test that is marked as failing."""
    CHILD = "child"
    """It ended a process that the script started."""


class Caught(msgspec.Struct, frozen=True):
    """An exception that did not end the script."""

    line: int
    intent: Intent
    chain: Chain


class Crash(msgspec.Struct, frozen=True):
    """How a process that the script started died."""

    signal: str
    stack: tuple[Frame, ...]


class Compared(msgspec.Struct, frozen=True, omit_defaults=True):
    """One run of a model, held against the model's own runtime. With neither text, they agree."""

    check: Check
    wrong: str | None = None
    detail: str = ""
    unknown: str | None = None
    """Why the runtime gave no answer."""


class Observation(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one run showed."""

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
    missed: tuple[tuple[int, int], ...] | None = None
    """The line and column of each marked statement that did not run. None if that is not known."""
    exit: tuple[Frame, ...] = ()
    """The script's frames where it chose to exit, outermost first."""
    skipped: tuple[str, ...] = ()
    """The tests that pytest or unittest skipped for every parameter."""
    crashes: tuple[Crash, ...] = ()
    unfinished: int = 0
    """How many of the processes that the script gave work to never came to its end."""
    compared: tuple[Compared, ...] = ()
    target: str | None = None
    """For a case that asks to be retargeted: the last target that was compiled for."""
    lent: bool = False
    """Whether it was given the CPU for a GPU."""

    @property
    def signal(self) -> str | None:
        if self.status >= 0 or self.stopped:
            return None
        return next((each.name for each in Signals if each == -self.status), f"signal {-self.status}")
