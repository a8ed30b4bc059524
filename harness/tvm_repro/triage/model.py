"""What triage knows of a report while it works, and the answer that it gives."""

from dataclasses import dataclass
from enum import StrEnum

import msgspec
from packaging.version import InvalidVersion, Version

from tvm_repro.github.server import Reference
from tvm_repro.reports.model import Bisection, Cell
from tvm_repro.repros.case import Case
from tvm_repro.repros.extraction.needs import Need
from tvm_repro.runs.jobs import Outcome


class Status(StrEnum):
    """What a maintainer should make of a report. docs/triage.md defines each."""

    LIVE = "live"
    FIXED = "fixed"
    DUPLICATE = "duplicate"
    NOT_REPRODUCED = "not-reproduced"
    NEEDS_INFO = "needs-info"
    UNANSWERED = "unanswered"


class Answer(msgspec.Struct, frozen=True):
    """One row of `triage.json`: add keys, never change one."""

    issue: str
    """Its number, or the stem of its file."""
    status: Status
    sentence: str
    """Markdown, in which all text of others is in code spans."""
    commit: str | None = None
    """The commit that is proven to have broken or fixed it."""
    duplicate_of: str | None = None
    release: str | None = None
    """The first release that has the fix, or the regression."""
    stage: str | None = None
    question: str | None = None
    """A draft of what to ask the reporter."""
    title: str = ""
    url: str | None = None
    cases: tuple[str, ...] = ()
    """Its rows in `matrix.json`."""


@dataclass(frozen=True)
class Run:
    """A case on one TVM."""

    cell: Cell
    outcome: Outcome | None
    """None if the machine failed."""
    is_wheel: bool = True


@dataclass(frozen=True)
class Removal:
    """A name that is in no wheel, and the last release that had it."""

    name: str
    release: str


@dataclass(frozen=True)
class Trial:
    """All that was tried with one case."""

    case: Case
    needs: tuple[Need, ...] = ()
    runs: tuple[Run, ...] = ()
    """Oldest TVM first. Empty until the budget has reached it."""
    turn: Bisection | None = None
    """The search between the last two TVMs that differ."""
    on_main: Bisection | None = None
    """The search from the newest release to main."""
    removal: Removal | None = None
    """What the clone tells of a name that it misses."""


def reported_version(case: Case) -> Version | None:
    """The version that its report names, unless that is a commit."""
    try:
        version = Version(Version(case.metadata.reported or "").public)
    except InvalidVersion:
        return None
    # A sha such as 1234a56 reads as a version too.
    return version if len(version.release) > 1 else None


@dataclass(frozen=True)
class Entry:
    """One report of the backlog, imported."""

    name: str
    title: str = ""
    reference: Reference | None = None
    """Where it is on GitHub, if that is known."""
    trials: tuple[Trial, ...] = ()
    need: Need | None = None
    """Why it has no case."""
    error: str | None = None
    """Why it could not be read."""
