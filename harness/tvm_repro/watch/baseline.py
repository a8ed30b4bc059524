"""The baseline file: what each case last did on each watched TVM. It is meant to be committed."""

import os
from pathlib import Path

import msgspec

from tvm_repro.errors import UsageError
from tvm_repro.verdicts.verdict import Verdict

VERSION = 1


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """A verdict that said how one TVM behaves."""

    tvm: str
    """A spec that keeps its meaning: a version or a commit."""
    verdict: Verdict
    signature: str | None = None
    failure: str | None = None
    """Equal for the same failure on every TVM, and None for a pass."""


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of one case on one watched TVM."""

    script: str
    """A digest of the case's code."""
    answer: Answer | None = None
    """The last verdict that said how TVM behaves."""
    lapse: Verdict | None = None
    """What it gives now, if that says nothing."""
    inputs: str | None = None
    """A digest of its other files and its packages. None where the file did not record them."""


Entries = dict[str, dict[str, Entry]]
"""By case, then by the spec as typed."""


class _Version(msgspec.Struct):
    version: int


class _File(_Version):
    cases: Entries


def load(path: Path) -> Entries:
    if not path.exists():
        return {}
    try:
        text = path.read_text("utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Version).version) != VERSION:
            raise UsageError(
                f"{path} has format version {version}, and this tvm-repro reads version {VERSION}"
            )
        return msgspec.json.decode(text, type=_File).cases
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a baseline: {error}. Repair it, or remove it to start afresh."
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def save(path: Path, entries: Entries) -> None:
    """All or nothing, and in a fixed order so that its diffs are small."""
    data = msgspec.json.encode(_File(VERSION, entries), order="deterministic")
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(msgspec.json.format(data) + b"\n")
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Choose another --baseline.") from None
