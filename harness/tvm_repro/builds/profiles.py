"""Profiles: the ways to compile."""

import msgspec

from tvm_repro.data import table
from tvm_repro.errors import UsageError


class Profile(msgspec.Struct, frozen=True, rename="kebab"):
    """A row of data/build.toml."""

    name: str
    cc: str
    cxx: str
    flags: tuple[str, ...]
    shortcuts: bool
    """Compile units in groups, and give a unit that fails to TVM's default compiler."""
    time_scale: float
    unit_seconds: float
    job_mib: int
    linker: str | None = None


def profile_named(name: str) -> Profile:
    rows = table("build")["profiles"]
    if name not in rows:
        raise UsageError(f"there is no build profile {name!r}. Use {' or '.join(rows)}.")
    return msgspec.convert({"name": name, **rows[name]}, Profile)
