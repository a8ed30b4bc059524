"""A script's PEP 723 metadata."""

import re
import signal
import tomllib
from typing import Annotated, Literal

import msgspec

from tvm_repro.errors import UsageError

_OPENING = "# /// script"
_CLOSING = "# ///"
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Expected(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A failure that counts as the bug. All that is given must match."""

    type: Text | None = None
    message: Text | None = None
    at: Text | None = None
    signal: Text | None = None
    hang: bool = False
    output: Text | None = None

    def __post_init__(self) -> None:
        kinds = sum(map(bool, (self.type, self.signal, self.hang)))
        if not any(msgspec.structs.astuple(self)):
            raise ValueError("give at least one of type, message, at, signal, hang and output")
        if kinds > 1:
            raise ValueError("type, signal and hang exclude each other")
        if self.signal and self.signal not in signal.Signals.__members__:
            raise ValueError(f"{self.signal!r} is not a signal's name, such as SIGSEGV")


class Prints(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a script that only prints its results shows with the bug, and without it."""

    actual: Text | None = None
    expected: Text | None = None

    def __post_init__(self) -> None:
        if not (self.actual or self.expected):
            raise ValueError("give actual, expected or both")


class Metadata(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, rename="kebab"):
    """The `[tool.tvm-repro]` table."""

    title: str | None = None
    fails_with: Expected | tuple[Expected, ...] = ()
    prints: Prints | None = None
    compare: bool = False
    """Compare each run of an imported ONNX or torch model with that model's own runtime."""
    retarget: bool = False
    """Where the script needs a GPU, give it the CPU and llvm."""
    control: bool = False
    status: Literal["open", "fixed"] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=86400)] | None = None
    files: tuple[str, ...] = ()
    test: Text | None = None
    """The test of TVM's that this case stands for, as `REV:PATH::NODE`."""
    imported: str | None = None
    """Where `import` took it from. Such a script is a stranger's code."""
    reported: str | None = None
    """The version that the report names. Nothing relies on it."""

    @property
    def expected(self) -> tuple[Expected, ...]:
        return self.fails_with if isinstance(self.fails_with, tuple) else (self.fails_with,)

    @property
    def states_failure(self) -> bool:
        """Whether it says what the bug looks like."""
        return bool(self.expected or self.prints)


class _Tools(msgspec.Struct, rename="kebab"):
    tvm_repro: Metadata = Metadata()


class Header(msgspec.Struct):
    """The whole metadata block."""

    dependencies: tuple[str, ...] = ()
    tool: _Tools = msgspec.field(default_factory=_Tools)


def read_header(source: str, origin: str) -> Header:
    lines = [line.rstrip() for line in source.split("\n")]
    starts = [number for number, line in enumerate(lines) if line == _OPENING]
    if not starts:
        return Header()
    if len(starts) > 1:
        raise UsageError(f"{origin} has {len(starts)} `{_OPENING}` blocks; keep one")
    block = []
    for line in lines[starts[0] + 1 :]:
        if not line.startswith("#"):
            break
        block.append(line)
    if _CLOSING not in block:
        raise UsageError(f"{origin}: the metadata at line {starts[0] + 1} has no closing `{_CLOSING}` line")
    del block[len(block) - 1 - block[::-1].index(_CLOSING) :]
    # Blank lines in front make TOML's line numbers those of the file.
    toml = "\n" * (starts[0] + 1) + "".join(re.sub(r"^# ?", "", line) + "\n" for line in block)
    try:
        data = tomllib.loads(toml)
        header = msgspec.convert(data, Header)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{origin} has bad metadata: {str(error).replace('$.', '')}") from None
    # Other tools' keys are theirs, but these would leave the case without its expected failure.
    ours = {"tvmrepro", *(name.replace("_", "") for name in Metadata.__struct_fields__)}
    for key in (*data, *(name for name in data.get("tool", {}) if name != "tvm-repro")):
        if re.sub("[-_]", "", key).lower() in ours:
            raise UsageError(f"{origin} has bad metadata: write [tool.tvm-repro] for, or above, {key!r}")
    return header
