"""The search of one range: it names a commit or a range, or says which probes would help."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from statistics import median
from typing import Literal

from tvm_repro.bisect.core.beliefs import beliefs, bits, bracket_of
from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.experiments import Experiments
from tvm_repro.bisect.core.finding import (
    BuildsDiffer,
    Finding,
    Lead,
    NeedProbes,
    Note,
    Offer,
    Remark,
    Stop,
    Surprise,
    note,
)
from tvm_repro.bisect.core.lasting import Lasting
from tvm_repro.bisect.core.leads import Leads
from tvm_repro.bisect.core.planner import commit_offers
from tvm_repro.bisect.core.probes import PASSING, Sides, Target
from tvm_repro.bisect.core.repeats import FRESH_RUNS, Repeats
from tvm_repro.bisect.core.state import State
from tvm_repro.verdicts.verdict import Verdict

Searched = Finding | NeedProbes | Surprise | BuildsDiffer

# Between two obstacles there is seldom a commit that runs, so looking may cost this, or as much as the rest.
_PATIENCE_SECONDS = 600
# The least belief that an experiment must hold. More is asked where there is a lead, or may be no change.
_WORTH_TRYING, _WORTH_DOUBTING = 0.01, 0.02
_WITHOUT_BUILDS = (Stop.NO_BUILD, Stop.NO_TOOLS, Stop.BUILD_OVER_BUDGET, Stop.CLONE_TOO_OLD)
"""Only these end a search with every experiment tried, and with builds that could still prove a lead."""
_WORTH_BITS = 0.3
"""Beside a lead, a commit that happens to need no build is probed only if it tells this much."""
_FEW_COMMITS = 16
"""So few are all tried, whatever the ranking says of them."""


class Search:
    """One look at the log for the change in one range."""

    def __init__(
        self, state: State, commits: CommitRange, sides: Sides, ends: Sequence[Target], profile: str | None
    ) -> None:
        """`ends` have run, and host experiments. With a `profile`, no commit borrows a wheel's libraries."""
        self._state, self._commits, self._sides = state, commits, sides
        self._ends, self._profile = ends, profile
        self._facts, self._results = state.facts, state.log.results
        self._built = profile or state.facts.profile
        self._bracket = bracket_of(commits, sides, state.log, [profile] if profile else [None, self._built])
        self._repeats = Repeats(state, sides)
        self._experiments = Experiments(state, self._bracket, sides, ends)
        self._leads = Leads(state, self._bracket, self._experiments)

    def step(self) -> Searched:
        bracket = self._bracket
        inside = [each for point, each in bracket.targets.items() if bracket.low <= point <= bracket.high]
        paired = [each for trial in bracket.trials for each in (trial.pair.start, trial.pair.end)]
        if unmet := self._repeats.settle([*inside, *paired]):
            return unmet if isinstance(unmet, NeedProbes) else self._range(unmet)
        if differing := self._compare_builds():
            return differing
        if bracket.seen.get(bracket.high) == "old":
            return Surprise.TIP_IS_OLD
        if bracket.seen.get(bracket.low) == "new":
            return Surprise.BASE_IS_NEW
        if isinstance(controls := self._state.ask(self._experiments.controls()), NeedProbes):
            return controls
        if len(bracket.steps) == 1 and self._edges:
            return self._exact(*self._edges)
        if offer := self._leads.follow():
            return NeedProbes((offer,), leads=self._lead_shas())
        if not self._state.options.exact and (step := self._leads.proven()) is not None:
            return self._shown("transplant", step)
        stop = self._ask()
        return stop if isinstance(stop, NeedProbes) else self._best(stop)

    @cached_property
    def _edges(self) -> tuple[Target, Target] | None:
        """The bracket's ends, if both have run and are of their sides."""
        bracket = self._bracket
        if (bracket.seen.get(bracket.low), bracket.seen.get(bracket.high)) != ("old", "new"):
            return None
        return bracket.targets[bracket.low], bracket.targets[bracket.high]

    def _compare_builds(self) -> NeedProbes | BuildsDiffer | None:
        for wheel, seen in self._results.items():
            if not seen.on_wheel or wheel.patch or wheel.newer or not seen.behaviour:
                continue
            point = self._commits.place_of(wheel._replace(release=None))
            built = self._bracket.targets.get(-1 if point is None else point)
            if not built or (result := self._results[built]).on_wheel or result.behaviour == seen.behaviour:
                continue
            if result.verdict in (Verdict.TIMEOUT, Verdict.LIMIT):
                return BuildsDiffer(built.commit)
            if result.behaviour:
                proof = self._repeats.prove([(wheel, built)])
                if isinstance(proof, NeedProbes):
                    return proof
                if not proof.shortfall:
                    return BuildsDiffer(built.commit)
        return None

    def _exact(self, parent: Target, child: Target) -> Finding | NeedProbes:
        step = self._bracket.low
        wheels = [target for target in (parent, child) if self._results[target].on_wheel]
        if len(wheels) == 1 or (wheels and self._commits.steps[step].units != 0):
            # A wheel has another LLVM than a source build or another wheel, and that may be the difference.
            unmet = self._state.require(target._replace(profile=self._built) for target in wheels)
            if isinstance(unmet, NeedProbes):
                return unmet
            found = self._best(unmet or Stop.ALL_TRIED)
            return found if isinstance(found, NeedProbes) else found.noting(note(Remark.OTHER_LIBRARIES))
        return self._proved("exact", step, [(parent, child)])

    def _best(self, stop: Stop) -> Finding | NeedProbes:
        """The most that can be said when no more may be probed."""
        if (step := self._leads.proven()) is not None:
            found = self._shown("transplant", step)
            inexact = note(Remark.NOT_EXACT, stop) if self._state.options.exact else None
            return found if isinstance(found, NeedProbes) else found.noting(inexact)
        if stop in _WITHOUT_BUILDS and (step := self._leads.likely()) is not None:
            found = self._shown("likely", step)
            if isinstance(found, NeedProbes) or found.evidence != "likely":
                return found
            return replace(found, stop=stop, notes=(*self._leads.notes(step), *found.notes))
        return self._range(stop)

    def _shown(self, evidence: Literal["transplant", "likely"], step: int) -> Finding | NeedProbes:
        pairs = tuple(pair for _, pair in sorted(self._bracket.leads[step].items()))
        found = self._proved(evidence, step, [(pair.start, pair.end) for pair in pairs])
        if isinstance(found, NeedProbes) or found.evidence != evidence:
            return found
        others = [note(Remark.NEEDS_OTHERS, pair) for pair in pairs if pair.experiment.after]
        return replace(found, pairs=pairs).noting(*others)

    def _proved(
        self,
        evidence: Literal["exact", "transplant", "likely"],
        step: int,
        pairs: Sequence[tuple[Target, Target]],
    ) -> Finding | NeedProbes:
        sha = self._commits.steps[step].sha
        proof = self._repeats.prove(pairs)
        if isinstance(proof, NeedProbes):
            return proof
        if proof.shortfall:
            return self._range(proof.shortfall, Lead(sha, (note(Remark.NOT_REPEATED),)))
        doubt = None
        if evidence != "likely":
            doubt = Lasting(self._state, self._bracket, self._experiments, self._ends, self._profile).check(
                step
            )
        if isinstance(doubt, NeedProbes):
            return doubt
        targets = tuple(target for pair in pairs for target in pair)
        found = Finding(evidence, (sha,), self._sides, (), (self._commits,), targets, proof.confidence)
        return found.noting(doubt, self._leads.twin_note(step), self._flaky_note())

    def _range(self, stop: Stop, *first: Lead) -> Finding | NeedProbes:
        bracket = self._bracket
        edges = (bracket.targets.get(point) for point in (bracket.low, bracket.high))
        # A release's wheel stands in for an edge that has not run.
        by_side = {self._sides.of(self._results[each]): each for each in (*self._ends, *filter(None, edges))}
        pair = (by_side["old"], by_side["new"]) if "old" in by_side and "new" in by_side else None
        confidence = 1.0
        if pair:
            proof = self._repeats.prove([pair])
            if isinstance(proof, NeedProbes):
                return proof
            confidence = proof.confidence if self._repeats.flaky else 1
        shas = tuple(self._commits.steps[step].sha for step in bracket.steps)
        leads: dict[str, tuple[Note, ...]] = {}
        for sha, notes in (*first, *self._leads.listed(self._sides)):
            leads[sha] = (*leads.get(sha, ()), *notes)
        found = Finding("range", shas, self._sides, (), (self._commits,), pair or (), confidence, stop)
        found = replace(found, leads=tuple(map(Lead._make, leads.items())))
        return found.noting(*self._obstacle_notes(), self._flaky_note())

    def _ask(self) -> NeedProbes | Stop:
        """The probes that may run. If there are none, why."""
        state, bracket = self._state, self._bracket
        if state.log.halted:
            return Stop.HALTED
        points = range(bracket.low, bracket.high + 1)
        belief = beliefs(bracket, self._facts.odds(self._commits, self._ends))
        prices = self._facts.prices([self._commits.target(point, self._profile) for point in points])
        rates = self._facts.rates(self._profile)._replace(run=state.run_seconds)
        commits = list(commit_offers(bracket, belief, prices, rates, self._profile))
        offers = self._worthwhile(commits)
        if self._leads.likely() is not None and not (state.options.build and state.whole_builds):
            offers = [offer for offer in offers if offer.price or offer.gain >= _WORTH_BITS]
        # A lead is all that can be had against a release whose source the clone lacks, short of builds.
        settled = self._ends[-1].newer and self._leads.likely() is not None and not state.options.exact
        if settled:
            offers = [offer for offer in offers if not offer.price]
        free = {point for point, price in zip(points, prices, strict=True) if not price} - {
            *bracket.obstacles
        }
        skipped = {step for step in bracket.steps if step in free and step + 1 in free}
        if not (state.options.exact and bracket.leads):
            offers += self._experiments.offers(belief, skipped, self._least_belief(belief))
        asked = state.ask(offers)
        if isinstance(asked, NeedProbes):
            return self._before_building(asked) or self._with_estimate(asked, belief)
        if settled:
            return Stop.CLONE_TOO_OLD
        if asked:
            return asked
        if commits:
            return Stop.OUT_OF_PATIENCE
        return Stop.ALL_TRIED if bracket.steps else Stop.NOTHING_BETWEEN

    def _least_belief(self, belief: Sequence[float]) -> float:
        """What an experiment must hold to be worth a probe."""
        bracket = self._bracket
        if any(bracket.cleared(step, revert) for step in bracket.leads for revert in (False, True)):
            # A lead that fails the other way is not the whole story, however likely it is.
            return _WORTH_DOUBTING * (1 - sum(belief[step - bracket.low] for step in bracket.leads))
        if bracket.leads or len(self._ends) < 2:
            return _WORTH_DOUBTING
        return _WORTH_TRYING if len(belief) > _FEW_COMMITS else 0

    def _before_building(self, asked: NeedProbes) -> NeedProbes | None:
        """Flakiness is cheapest to discover before a false pass has cost a build."""
        best = max(asked.offers, key=lambda offer: offer.gain / offer.seconds)
        if not best.price or best.pair:
            return None
        failing = [end for end in self._ends if self._state.log.behaviour(end) != PASSING]
        unmet = self._state.require(failing, FRESH_RUNS)
        return unmet if isinstance(unmet, NeedProbes) else None

    def _with_estimate(self, asked: NeedProbes, belief: Sequence[float]) -> NeedProbes:
        """What is left if the search goes on as its best offer does."""
        best = max(asked.offers, key=lambda offer: offer.gain / offer.seconds)
        entropy = sum(map(bits, belief))
        usual = (
            median(offer.price for offer in asked.offers if not offer.pair) if not best.pair else best.price
        )
        # Builds get cheaper as the commits get closer, by about half at each step.
        building = min(entropy + 1, 3) * usual if best.price else 0
        runs = entropy + 2 + 2 * FRESH_RUNS / self._facts.rates(None).jobs
        seconds = min(building + runs * self._state.run_seconds, self._state.log.seconds_left)
        return NeedProbes(asked.offers, len(belief), seconds, self._lead_shas())

    def _worthwhile(self, offers: list[Offer]) -> list[Offer]:
        """Find the edges of the obstacles first, and look between them only within reason."""
        bracket, places = self._bracket, self._commits.places
        if len(obstacles := bracket.obstacles) < 2:
            return list(offers)
        between = range(obstacles[0] + 1, obstacles[-1])
        if outside := [offer for offer in offers if places[offer.target.commit] not in between]:
            return outside
        spent = {point: self._results[target].build_seconds for point, target in bracket.targets.items()}
        inside = sum(seconds for point, seconds in spent.items() if point in between)
        left = max(_PATIENCE_SECONDS, sum(spent.values()) - inside) - inside
        return [offer for offer in offers if offer.price <= max(left, 0) or self._state.options.exact]

    def _lead_shas(self) -> tuple[str, ...]:
        return tuple(self._commits.steps[step].sha for step in self._bracket.leads)

    def _obstacle_notes(self) -> Iterator[Note]:
        def shown(point: int) -> tuple[Remark, object]:
            result = self._results[self._bracket.targets[point]]
            if result.behaviour:
                return Remark.THIRD_WAY, result.behaviour.label
            return Remark.CANNOT_TELL, result.verdict

        for (remark, what), points in groupby(self._bracket.obstacles, shown):
            yield note(remark, [self._commits.points[point] for point in points], what)

    def _flaky_note(self) -> Note | None:
        repeats = self._repeats
        return note(Remark.FLAKY, repeats.failures, repeats.runs) if repeats.flaky else None
