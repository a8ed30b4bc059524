"""What a probe of each commit would tell, and what it would cost."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from tvm_repro.bisect.core.beliefs import Bracket, bits
from tvm_repro.bisect.core.finding import Offer
from tvm_repro.bisect.core.state import Rates

_LAST_BUILD_BITS = 3
"""What it is worth to build right beside the culprit, so that no other large build is needed."""
_CLEAR_SUSPECT = 0.25
"""With this much of the belief, a commit gets the next build beside it."""


def commit_offers(
    bracket: Bracket, belief: Sequence[float], prices: Sequence[float], rates: Rates, profile: str | None
) -> Iterator[Offer]:
    """One for each point of the bracket that has not run. `prices` has one for each point in it."""
    before = [0.0, *accumulate(belief)]
    padded = [0.0, *belief, 0.0]
    around = _neighbourhoods(bracket, belief, before)
    obstacles = bracket.obstacles
    beside = _beside_the_best(bracket, belief)
    for offset, price in enumerate(prices):
        point = bracket.low + offset
        if point in bracket.targets or (price and beside and point not in beside):
            continue
        split = bits(before[offset]) + bits(1 - before[offset])
        # A build makes its neighbours nearly free, which counts the more, the more it costs.
        gain = split + (around[offset] - split) * (1 - 1 / (1 + price / (8 * (rates.run + rates.link))))
        # However sure a belief is, only runs on both sides of the commit prove it.
        gain += (padded[offset] + padded[offset + 1]) / 2
        gain *= _chance_to_run(point, bracket, obstacles)
        yield Offer(bracket.commits.target(point, profile), price, 0, gain, price + rates.run, before[offset])


def _beside_the_best(bracket: Bracket, belief: Sequence[float]) -> set[int]:
    """The points that have not run on either side of a clear suspect, unless obstacles are in the way."""
    if bracket.obstacles or max(belief, default=0) < _CLEAR_SUSPECT:
        return set()
    best = bracket.low + belief.index(max(belief))
    return {best, best + 1} - bracket.targets.keys()


def _neighbourhoods(bracket: Bracket, belief: Sequence[float], before: Sequence[float]) -> list[float]:
    """For each point, the bits that it and all points a few units away would give together."""
    found: list[float] = []
    first = 0
    for last in range(len(belief) + 1):
        if last == len(belief) or bracket.commits.steps[bracket.low + last].units is None:
            edges = (belief[first - 1] if first else 0) + sum(belief[last : last + 1])
            held = before[last] - before[first] + edges / 2
            inside = sum(map(bits, belief[first:last])) + _LAST_BUILD_BITS * held
            found += [bits(before[first]) + inside + bits(1 - before[last])] * (last + 1 - first)
            first = last + 1
    return found


def _chance_to_run(point: int, bracket: Bracket, obstacles: Sequence[int]) -> float:
    """Obstacles come in stretches, so the chance grows with the distance from the nearest."""
    if not obstacles:
        return 1
    after = bisect_left(obstacles, point)
    if not after:
        return (obstacles[0] - point) / (obstacles[0] - bracket.low)
    if after == len(obstacles):
        return (point - obstacles[-1]) / (bracket.high - obstacles[-1])
    return min(point - obstacles[after - 1], obstacles[after] - point) / (bracket.high - bracket.low)
