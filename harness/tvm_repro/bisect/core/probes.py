"""What can be probed, what a probe showed, and the log that holds all that is known of a case."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from tvm_repro.verdicts.verdict import Verdict

Side = Literal["old", "new", "other", "unknown"]


@dataclass(frozen=True)
class Behaviour:
    """A way to behave: passing, the stated failure, or one signature."""

    key: Hashable
    label: str = field(compare=False)
    gist: Hashable = field(default=None, compare=False)
    """What it has in common with the same failure as another TVM words it."""


PASSING = Behaviour(Verdict.PASS, "pass")
STATED = Verdict.BUG
"""The key of the stated failure, however it is worded."""


class Submodule(NamedTuple):
    """A submodule of one commit of TVM, whose pin is moved while all else stays."""

    outer: str
    path: str
    """From TVM's root, also for a nested one."""
    pins: tuple[tuple[str, str], ...] = ()
    """The path and commit of each submodule that it is nested in."""


class Target(NamedTuple):
    """A TVM to probe."""

    commit: str
    release: str | None = None
    """The version of the wheel that stands for the commit."""
    profile: str | None = None
    """Built with this profile, even where a wheel's libraries would serve."""
    submodule: Submodule | None = None
    """Where the commit belongs, if it is not TVM's own."""
    patch: str | None = None
    """Names the files that an experiment changed. Equal changes have equal names."""
    newer: bool = False
    """The release is newer than the clone, and `commit` is only the last of main's before it."""

    @property
    def host(self) -> "Target":
        """The same TVM without its patch."""
        return self._replace(patch=None)

    def __str__(self) -> str:
        if self.submodule:
            return f"git:{self.submodule.outer[:10]} with {self.submodule.path} at {self.commit[:10]}"
        return self.release or f"{self.profile or 'git'}:{self.commit[:10]}"


class Method(Enum):
    """How a change is carried onto a host."""

    DIFF = auto()
    RENAMED = auto()
    CUT = auto()
    HUNK_PAIR = auto()
    FILE_PAIR = auto()


class Experiment(NamedTuple):
    """A wish to see what the change of some commits does to a host."""

    host: Target
    commits: tuple[str, ...]
    """Oldest first."""
    revert: bool
    after: tuple[str, ...] = ()
    """Commits that both TVMs of the pair get first, in the same direction."""


@dataclass(frozen=True)
class Pair:
    """Two TVMs on the same libraries that differ only by the change of some commits."""

    start: Target
    """The host itself, unless it had to be prepared for the change."""
    end: Target
    commits: tuple[str, ...]
    """Those of the experiment that went in."""
    experiment: Experiment
    method: Method = Method.DIFF
    whole: bool = True
    """False if a part of the change that may matter was left out."""
    price: float = field(default=0, compare=False)
    """Seconds of compiling for each TVM."""

    @property
    def revert(self) -> bool:
        return self.experiment.revert

    def name(self, target: Target) -> str:
        """What a reader calls one of its two TVMs."""
        if not target.patch:
            return str(target)
        change = self.commits[0][:10] if len(self.commits) == 1 else f"{len(self.commits)} commits"
        has_change = (target == self.end) != self.revert
        return f"{target.host} {'with' if has_change else 'without'} {change}"


class Run(NamedTuple):
    """One run of a case."""

    behaviour: Behaviour | None
    """None when it says nothing of TVM."""
    fresh: bool
    """Whether it had a new interpreter. Forks share a hash seed, so they are not independent."""


@dataclass(frozen=True)
class Result:
    """What the runs of a case on one target showed."""

    runs: tuple[Run, ...]
    verdict: Verdict
    native: str | None = None
    reason: str | None = None
    build_seconds: float = 0
    run_seconds: float = 0

    @cached_property
    def behaviour(self) -> Behaviour | None:
        """One failure outweighs any number of passes. Several kinds of failure leave it unknown."""
        seen = dict.fromkeys(run.behaviour for run in self.runs)
        failures = [each for each in seen if each and each != PASSING]
        if stated := [each for each in failures if each.key == STATED]:
            return stated[0]
        if failures:
            return failures[0] if len(failures) == 1 else None
        return PASSING if list(seen) == [PASSING] else None

    @cached_property
    def flaky(self) -> bool:
        return self.behaviour is not None and any(run.behaviour != self.behaviour for run in self.runs)

    @cached_property
    def fresh(self) -> int:
        return sum(run.fresh for run in self.runs)

    @cached_property
    def hits(self) -> int:
        """How many of the fresh runs showed its behaviour."""
        return sum(run.fresh and run.behaviour == self.behaviour for run in self.runs)

    @property
    def on_wheel(self) -> bool:
        return self.native in ("wheel", "overlay")


class Sides(NamedTuple):
    """The behaviour before a change, and after it."""

    old: Behaviour
    new: Behaviour

    def of(self, result: Result) -> Side:
        if result.behaviour is None:
            return "unknown"
        if result.behaviour == self.old:
            return "old"
        return "new" if result.behaviour == self.new else "other"

    def swapped(self) -> "Sides":
        return Sides(self.new, self.old)


@dataclass(frozen=True)
class ProbeLog:
    """All that is known of one case. A search keeps nothing else, so resuming is replaying."""

    results: Mapping[Target, Result] = field(default_factory=dict)
    """In the order that they ran."""
    pairs: tuple[Pair, ...] = ()
    """The experiments whose `end` has run."""
    seconds_left: float = math.inf
    halted_at: Target | None = None
    """The probe at which the script or the machine failed. After a build, only builds end there."""

    @property
    def halted(self) -> bool:
        """Whether nothing more may run at all."""
        if not self.halted_at:
            return False
        result = self.results[self.halted_at]
        return bool(result.runs) or not result.build_seconds

    def behaviour(self, target: Target) -> Behaviour | None:
        return self.results[target].behaviour if target in self.results else None

    def with_result(self, target: Target, result: Result) -> "ProbeLog":
        return replace(self, results={**self.results, target: result})

    def by_gist(self) -> "ProbeLog":
        """With failures that differ only in their details taken for one."""

        def coarse(run: Run) -> Run:
            seen = run.behaviour
            return run._replace(behaviour=replace(seen, key=seen.gist)) if seen and seen.gist else run

        results = self.results.items()
        return replace(
            self, results={at: replace(each, runs=tuple(map(coarse, each.runs))) for at, each in results}
        )

    def with_pair(self, pair: Pair) -> "ProbeLog":
        return self if pair in self.pairs else replace(self, pairs=(*self.pairs, pair))
