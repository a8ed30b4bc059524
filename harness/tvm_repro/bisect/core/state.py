"""What a search works from, and the one place that decides whether a probe may run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from tvm_repro.bisect.core.commit_range import CommitRange, PinMove, Step
from tvm_repro.bisect.core.finding import NeedProbes, Offer, Stop
from tvm_repro.bisect.core.probes import Experiment, Pair, ProbeLog, Submodule, Target


@dataclass(frozen=True)
class Options:
    """What a bisect may spend, and how sure it must be."""

    budget: float | None = None
    """Seconds. No probe starts that is expected to end later."""
    exact: bool = False
    build: bool = True
    confidence: float = 0.99
    """What a flaky case is repeated up to."""


class Rates(NamedTuple):
    """How long things take on this machine, in seconds."""

    run: float
    """What a run of the case is taken to last until one has been timed."""
    unit: float
    link: float
    """What a build takes beyond its units."""
    jobs: int = 1
    """How many runs go on at once."""


class Twin(NamedTuple):
    """Another commit that makes or undoes a part of the same change."""

    step: int
    undoes: bool


class Unreachable(NamedTuple):
    """A submodule's history cannot be had."""

    reason: str


class Facts(Protocol):
    """What a search may ask about the clone and the machine."""

    @property
    def profile(self) -> str: ...

    def rates(self, profile: str | None) -> Rates: ...

    def prices(self, targets: Sequence[Target]) -> Sequence[float]:
        """The seconds to build each target now. Infinite where the tools are missing."""

    def between(self, old: str, new: str, submodule: Submodule | None = None) -> CommitRange:
        """The first parents of `new`, back to the nearest commit that `old` reaches."""

    def odds(self, commits: CommitRange, ends: Sequence[Target]) -> Sequence[float]:
        """How much each step is suspected, given what runs on the ends show. 1 is no suspicion."""

    def pairs(self, commits: CommitRange, experiment: Experiment) -> Iterable[Pair]:
        """The ways to do an experiment that apply, the cheapest and most faithful first."""

    def twins(self, commits: CommitRange, step: int) -> Sequence[Twin]: ...

    def original(self, commit: str) -> Step | None:
        """The commit of main that a commit off main was copied from."""

    def pins(self, commits: CommitRange, step: int) -> Sequence[PinMove]:
        """The submodules that a step moves, of those that a run can see."""

    def unreachable(self, commits: CommitRange, step: int, move: PinMove) -> Unreachable | None: ...


@dataclass(frozen=True)
class State:
    """A log of probes, with the facts and options that give it meaning."""

    log: ProbeLog
    facts: Facts
    options: Options
    whole_builds: bool = True
    """False while only experiments may compile."""

    @cached_property
    def run_seconds(self) -> float:
        """The next run may be of the slower side."""
        timed = [result.run_seconds for result in self.log.results.values() if result.run_seconds]
        return max(timed, default=self.facts.rates(None).run)

    def refusal(self, offer: Offer, runs: int = 1) -> Stop | None:
        """Why a probe may not run. `runs` counts those that would start with it too."""
        if self.log.halted or (self.log.halted_at and offer.price and not offer.target.patch):
            return Stop.HALTED
        if offer.price and not (self.options.build and (self.whole_builds or offer.target.patch)):
            return Stop.NO_BUILD
        if offer.price == math.inf:
            return Stop.NO_TOOLS
        running = self.run_seconds * math.ceil(runs / self.facts.rates(None).jobs)
        if running > self.log.seconds_left:
            return Stop.BUDGET
        return Stop.BUILD_OVER_BUDGET if offer.price + running > self.log.seconds_left else None

    def require(self, targets: Iterable[Target], fresh: int = 0) -> NeedProbes | Stop | None:
        """None once each target has run, that often in new interpreters."""
        offers, runs = [], 0
        for target in dict.fromkeys(targets):
            if not (result := self.log.results.get(target)):
                offers.append(Offer(target, 0 if target.release else self.facts.prices([target])[0]))
            elif result.behaviour and result.fresh < fresh:
                offers.append(Offer(target, fresh=fresh))
                runs += fresh - result.fresh
        return self.ask(offers, max(runs, 1))

    def ask(self, offers: Sequence[Offer], runs: int = 1) -> NeedProbes | Stop | None:
        """Those of the offers that may run, or why none may. None if there is no offer."""
        refusals = [self.refusal(offer, runs) for offer in offers]
        if allowed := tuple(offer for offer, refusal in zip(offers, refusals, strict=True) if not refusal):
            return NeedProbes(allowed)
        return next(iter(refusals), None)
