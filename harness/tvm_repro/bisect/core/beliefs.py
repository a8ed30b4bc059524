"""Where in a range the change can still be, and how likely each place is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.probes import Pair, ProbeLog, Side, Sides, Target

# How much likelier a pair is to flip when it holds the culprit, and to stay when it does not.
_IF_FLIPPED = 40
_IF_UNCHANGED = 0.08
_IF_A_PART_UNCHANGED = 0.4
_IF_UNCLEAR = 0.6
# A change that is enough by itself has come by then, and one that is needed has not come before.
_IF_OUT_OF_ORDER = 0.2
_LEAST_BELIEF = 1e-9


@dataclass(frozen=True)
class Trial:
    """An experiment that has run, and what it shows."""

    pair: Pair
    steps: tuple[int, ...]
    flipped: bool | None
    """Whether it went from one side to the other. None if a TVM was of neither, which proves nothing."""
    unchecked: bool
    """Its end is of the other side, and its start has yet to run."""


@dataclass(frozen=True)
class Bracket:
    """The change is among the steps from point `low` to point `high`. An end that has not run is presumed."""

    commits: CommitRange
    low: int
    high: int
    targets: dict[int, Target]
    """Every point that has run, outside the bracket too."""
    seen: dict[int, Side]
    trials: tuple[Trial, ...]

    @property
    def steps(self) -> range:
        return range(self.low, self.high)

    @property
    def obstacles(self) -> list[int]:
        """The points in it that ran, and are of neither side."""
        inside = (point for point in self.seen if self.low <= point <= self.high)
        return sorted(point for point in inside if self.seen[point] in ("other", "unknown"))

    @cached_property
    def leads(self) -> dict[int, dict[bool, Pair]]:
        """The steps in it that flipped a pair alone, with the first such pair by whether it is a revert."""
        found: dict[int, dict[bool, Pair]] = {}
        for trial in self.trials:
            if trial.flipped and len(trial.steps) == 1 and trial.steps[0] in self.steps:
                found.setdefault(trial.steps[0], {}).setdefault(trial.pair.revert, trial.pair)
        return found

    def cleared(self, step: int, revert: bool) -> Pair | None:
        """A pair that held all of the step's change, and did not flip."""
        for trial in self.trials:
            pair = trial.pair
            if trial.flipped is False and pair.whole and pair.revert == revert and step in trial.steps:
                return pair
        return None


def bracket_of(commits: CommitRange, sides: Sides, log: ProbeLog, profiles: Sequence[str | None]) -> Bracket:
    """Of several changes it takes the last, since that is why the new end behaves as it does.

    Only runs with one of `profiles` count, and a later one of those outranks an earlier.
    """
    own = [target for target in log.results if target.profile in profiles]
    own.sort(key=lambda target: profiles.index(target.profile))
    targets = {point: target for target in own if (point := commits.place_of(target)) is not None}
    seen = {point: sides.of(log.results[target]) for point, target in targets.items()}
    low = max((point for point, side in seen.items() if side == "old"), default=0)
    high = min((p for p, side in seen.items() if side == "new" and p >= low), default=len(commits.steps))
    return Bracket(commits, low, high, targets, seen, tuple(_trials(commits, sides, log)))


def beliefs(bracket: Bracket, odds: Sequence[float]) -> list[float]:
    """For each step of the bracket, the chance that it is the change. None is ever ruled out."""
    weights = list(odds)
    shown = {
        (trial.steps, trial.pair.revert, trial.flipped, trial.flipped or trial.pair.whole)
        for trial in bracket.trials
        if trial.flipped is not None
    }
    for steps, revert, flipped, whole in sorted(shown):
        unchanged = _IF_UNCHANGED if whole else _IF_A_PART_UNCHANGED
        for step in steps:
            weights[step] *= _IF_FLIPPED if flipped else unchanged
        if flipped:
            for step in range(min(steps)) if revert else range(max(steps) + 1, len(weights)):
                weights[step] *= _IF_OUT_OF_ORDER
    # A commit that keeps breaking its hosts is worth less of the next probe.
    for trial in bracket.trials:
        if trial.flipped is None and len(trial.steps) == 1 and trial.steps[0] not in bracket.leads:
            weights[trial.steps[0]] *= _IF_UNCLEAR
    total = sum(weights[bracket.low : bracket.high])
    return [max(weights[step] / total, _LEAST_BELIEF) for step in bracket.steps]


def bits(chance: float) -> float:
    """What one outcome adds to an entropy."""
    return -chance * math.log2(chance) if 0 < chance < 1 else 0


def _trials(commits: CommitRange, sides: Sides, log: ProbeLog) -> Iterator[Trial]:
    for pair in log.pairs:
        steps = tuple(step for step in map(commits.step_of, pair.commits) if step is not None)
        near, far = ("new", "old") if pair.revert else ("old", "new")
        # It shows nothing unless it starts on the side that it is meant to leave.
        if len(steps) < len(pair.commits) or sides.of(log.results[pair.experiment.host]) != near:
            continue
        start, end = log.results.get(pair.start), sides.of(log.results[pair.end])
        flipped = None
        if end == near:
            flipped = False
        elif end == far and start and sides.of(start) == near:
            flipped = True
        yield Trial(pair, steps, flipped, end == far and not start)
