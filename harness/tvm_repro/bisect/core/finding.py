"""What a step of a search returns: an answer, a surprise, or the probes that would help."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.probes import Pair, Sides, Submodule, Target


class Stop(Enum):
    """Why a search went no further."""

    HALTED = auto()
    NO_BUILD = auto()
    NO_TOOLS = auto()
    BUDGET = auto()
    BUILD_OVER_BUDGET = auto()
    TOO_RARE = auto()
    ALL_TRIED = auto()
    OUT_OF_PATIENCE = auto()
    NOTHING_BETWEEN = auto()
    CLONE_TOO_OLD = auto()


class Remark(Enum):
    """What else a reader must know. `bisect/wording.py` says which facts go with each."""

    ALL_ALIKE = auto()
    MAY_BE_RARE = auto()
    NO_ANSWER = auto()
    NOT_RUN = auto()
    MAIN_NOT_RUN = auto()
    AFTER_THE_CLONE = auto()
    MAYBE_AFTER_THE_CLONE = auto()
    FLAKY = auto()
    FLIPS = auto()
    DOES_NOT_FLIP = auto()
    NOT_REPEATED = auto()
    STOPS_PASSING = auto()
    STARTS_PASSING = auto()
    THIRD_WAY = auto()
    CANNOT_TELL = auto()
    TWINS = auto()
    NEEDS_OTHERS = auto()
    OTHER_LIBRARIES = auto()
    NOT_EXACT = auto()
    MAY_NOT_LAST = auto()
    LASTING_UNCHECKED = auto()
    END_DIFFERS = auto()
    OWN_COMMITS = auto()
    BRANCH_DID_IT = auto()
    BUILDS_DIFFER = auto()
    FAITHFUL_BUILDS = auto()
    OUTSIDE_THE_SOURCE = auto()
    MERGE_CANNOT_TELL = auto()
    MERGE_FROM_ITS_START = auto()
    MERGE_NEEDS_BOTH = auto()
    CAME_WITH_MERGE = auto()
    UNPROVEN_ON_MAIN = auto()
    SUBMODULE_UNREACHABLE = auto()
    SUBMODULE_NOT_SEARCHED = auto()
    SUBMODULE_IS_INNOCENT = auto()
    ONLY_TOGETHER = auto()


class Note(NamedTuple):
    """A remark with its facts. It becomes a sentence only in a report."""

    remark: Remark
    facts: tuple[object, ...] = ()


def note(remark: Remark, *facts: object) -> Note:
    return Note(remark, facts)


class Lead(NamedTuple):
    """A commit that probes point to."""

    commit: str
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Finding:
    """One change in a case's behaviour, traced as far as it could be."""

    evidence: Literal["exact", "transplant", "likely", "range"]
    commits: tuple[str, ...]
    sides: Sides | None
    """None when no two TVMs were seen to differ."""
    ends: tuple[Target, ...] = ()
    ranges: tuple[CommitRange, ...] = ()
    """Those that were searched, the main one first."""
    proof: tuple[Target, ...] = ()
    """The TVMs whose runs show it."""
    confidence: float = 1
    stop: Stop | None = None
    notes: tuple[Note, ...] = ()
    leads: tuple[Lead, ...] = ()
    pairs: tuple[Pair, ...] = ()
    """The experiments among the proof."""
    submodule: Submodule | None = None
    pin: str | None = None
    """The commit of TVM that took the submodule's commits."""

    @property
    def proven(self) -> bool:
        return self.evidence in ("exact", "transplant")

    def noting(self, *notes: Note | None) -> "Finding":
        return replace(self, notes=(*self.notes, *filter(None, notes)))


class Surprise(Enum):
    """An end of a range that was presumed to be of its side ran, and is not."""

    BASE_IS_NEW = auto()
    TIP_IS_OLD = auto()


class BuildsDiffer(NamedTuple):
    """A source build of a commit does not do what a wheel of it does."""

    commit: str


class Offer(NamedTuple):
    """A probe that would help, with what it would tell and cost."""

    target: Target
    price: float = 0
    """Seconds of compiling."""
    fresh: int = 0
    """How many fresh runs the target should have. With 0, one run of any kind."""
    gain: float = math.inf
    """Bits. Infinite for a probe that is needed in any case."""
    seconds: float = 1
    """The price and the run together."""
    share: float | None = None
    """For a commit, the belief that the change is at or before it."""
    pair: Pair | None = None
    """The experiment whose `end` the target is."""

    @property
    def needed(self) -> bool:
        return self.gain == math.inf


@dataclass(frozen=True)
class NeedProbes:
    """The search goes on once any of these has run."""

    offers: tuple[Offer, ...]
    commits: int = 0
    seconds: float = 0
    """What is left of the search, where that is known."""
    leads: tuple[str, ...] = ()
    """The commits that experiments point to so far."""


@dataclass(frozen=True)
class Done:
    """The search is over."""

    findings: tuple[Finding, ...]
