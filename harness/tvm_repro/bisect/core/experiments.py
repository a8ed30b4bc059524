"""Which experiments are worth running: the likeliest commits alone, or in groups while none stands out."""

from collections.abc import Iterator, Sequence

from tvm_repro.bisect.core.beliefs import Bracket, bits
from tvm_repro.bisect.core.finding import Offer
from tvm_repro.bisect.core.probes import Experiment, Pair, Sides, Target
from tvm_repro.bisect.core.state import State

_LARGEST_GROUP = 32
_STANDS_OUT = 0.1
"""A commit with this much of the belief is tried alone."""
_TELLS = 0.7
"""The chance that a pair is of the two sides, and so tells something."""


class Experiments:
    """Offers the experiments on one bracket."""

    def __init__(self, state: State, bracket: Bracket, sides: Sides, ends: Sequence[Target]) -> None:
        self._state, self._bracket = state, bracket
        self._steps = bracket.commits.steps
        # The range's own first and last commit have the ends' files, so on a wheel they add nothing.
        outer = (0, len(self._steps))
        edges = [
            edge
            for point in (bracket.low, bracket.high)
            if (edge := bracket.targets.get(point))
            and not (point in outer and state.log.results[edge].on_wheel)
        ]
        self._hosts: dict[bool, list[Target]] = {False: [], True: []}
        for host in dict.fromkeys([*edges, *ends]):
            if (side := sides.of(state.log.results[host])) in ("old", "new"):
                self._hosts[side == "new"].append(host)

    def controls(self) -> list[Offer]:
        """A flip counts only once the TVM without the change has run too."""
        pairs = (trial.pair for trial in self._bracket.trials if trial.unchecked)
        return [Offer(pair.start, pair.price) for pair in pairs]

    def alone(self, step: int, revert: bool, after: Sequence[int] = ()) -> Offer | None:
        """The next way to try one step in one direction, unless that is settled."""
        bracket = self._bracket
        if not self._steps[step].movable or revert in bracket.leads.get(step, ()):
            return None
        if self._cleared(step, revert, after):
            return None
        for host in self._hosts[revert]:
            if offer := self._next(Experiment(host, self._shas([step]), revert, self._shas(after))):
                return offer
        return None

    def untried(self, experiment: Experiment) -> Iterator[Offer]:
        for pair in self._state.facts.pairs(self._bracket.commits, experiment):
            if pair not in self._state.log.pairs:
                yield Offer(pair.end, pair.price, pair=pair)

    def offers(self, belief: Sequence[float], skipped: set[int], least: float) -> Iterator[Offer]:
        """The best of each kind in each direction. None holds less than `least` of the belief."""
        chances = dict(zip(self._bracket.steps, belief, strict=True))
        steps = [step for step in chances if self._steps[step].movable and step not in skipped]
        steps.sort(key=lambda step: -chances[step])
        python = [step for step in steps if self._steps[step].units == 0]
        native = [step for step in steps if self._steps[step].units != 0]
        for revert in (False, True):
            group = self._group(python, chances, revert, least)
            for kind in (native,) if group else (python, native):
                likely = (step for step in kind if chances[step] >= least)
                if offer := next(filter(None, (self.alone(step, revert) for step in likely)), None):
                    yield self._valued(offer, chances)
            if group:
                yield self._valued(group, chances)

    def _next(self, experiment: Experiment) -> Offer | None:
        # Even finding out what applies takes time.
        if self._state.refusal(Offer(experiment.host)):
            return None
        return next((offer for offer in self.untried(experiment) if not self._state.refusal(offer)), None)

    def _group(self, steps: list[int], chances: dict[int, float], revert: bool, least: float) -> Offer | None:
        """About half of the belief that experiments can still reach, as one pair."""
        largest = self._largest_groups(revert)
        open_steps = [step for step in steps if largest.get(step, _LARGEST_GROUP) > 1]
        for step in steps:
            if chances[step] < _STANDS_OUT:
                break
            if self.alone(step, revert):
                return None
        group: list[int] = []
        held, size = 0.0, _LARGEST_GROUP
        for step in (step for step in open_steps if chances[step] < _STANDS_OUT):
            size = min(size, largest.get(step, size))
            if len(group) >= size or held >= 0.5:
                break
            group.append(step)
            held += chances[step]
        if len(group) < 2 or held < least:
            return None
        hosts = self._hosts[revert][:1]
        return next((self._next(Experiment(host, self._shas(group), revert)) for host in hosts), None)

    def _largest_groups(self, revert: bool) -> dict[int, int]:
        """The largest group that each step may still join. It only shrinks, so that the search ends."""
        largest: dict[int, int] = {}
        for trial in (trial for trial in self._bracket.trials if trial.pair.revert == revert):
            for step in map(self._bracket.commits.step_of, trial.pair.experiment.commits):
                if step is not None:
                    halved = step in trial.steps and trial.flipped is not False
                    limit = len(trial.steps) // 2 if halved else 0
                    largest[step] = min(limit, largest.get(step, limit))
        return largest

    def _cleared(self, step: int, revert: bool, after: Sequence[int]) -> bool:
        if not after:
            return self._bracket.cleared(step, revert) is not None
        wanted = (self._shas([step]), revert, self._shas(after))
        return any(
            trial.flipped is False and trial.pair.experiment[1:] == wanted for trial in self._bracket.trials
        )

    def _valued(self, offer: Offer, chances: dict[int, float]) -> Offer:
        assert offer.pair
        held = self._held(offer.pair, chances)
        gain = bits(held) + bits(1 - held)
        # However sure a belief is, only a pair shows it.
        if len(offer.pair.commits) == 1:
            gain += held
        return offer._replace(gain=_TELLS * gain, seconds=offer.price + self._state.run_seconds)

    def _held(self, pair: Pair, chances: dict[int, float]) -> float:
        steps = map(self._bracket.commits.step_of, pair.commits)
        return sum(chances[step] for step in steps if step is not None)

    def _shas(self, steps: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._steps[step].sha for step in sorted(steps))
