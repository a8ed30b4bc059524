"""Chooses among the offers of many cases, always taking the probe that tells most for its time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tvm_repro.bisect.core.finding import Offer
from tvm_repro.bisect.core.probes import Target

Order = list[tuple[int, Offer]]
"""Probes, each with the number of its case. No case has a target twice."""


class Width(NamedTuple):
    """How many can go on at once."""

    builds: int
    runs: int


def choose(offers: Mapping[int, Sequence[Offer]], width: Width) -> Order:
    """What is needed in any case, or else the best target, for every case that can learn from it."""
    takers: dict[Target, Order] = defaultdict(list)
    for number, own in offers.items():
        for offer in _distinct(own):
            takers[offer.target].append((number, offer))
    if needed := [pair for order in takers.values() for pair in order if pair[1].needed]:
        # A build that one case needs serves the others too.
        built = dict.fromkeys(offer.target for _, offer in needed if offer.price)
        return needed + [pair for target in built for pair in takers[target] if not pair[1].needed]
    best = max(takers.values(), key=lambda order: sum(offer.gain for _, offer in order) / order[0][1].seconds)
    number, first = best[0]
    room = width.builds if first.price else max(width)
    others = _beside(first, offers[number], room) if room > 1 else []
    return [pair for target in dict.fromkeys([first.target, *others]) for pair in takers[target]]


def _distinct(offers: Sequence[Offer]) -> list[Offer]:
    """The searches for two changes of one case may want the same target. The larger wish serves both."""
    wishes = sorted(offers, key=lambda offer: (offer.fresh, offer.gain))
    return list({offer.target: offer for offer in wishes}.values())


def _beside(first: Offer, offers: Sequence[Offer], room: int) -> list[Target]:
    """What to run at the same time as the best offer."""
    alike = [offer for offer in offers if offer.price <= 2 * first.price]
    if first.pair:
        # The other direction, which a flip would call for next.
        same = (offer for offer in alike if offer.pair and offer.pair.commits == first.pair.commits)
        return [offer.target for offer in same if len(first.pair.commits) == 1]
    # Cut the belief into equal parts, at commits that cost about as much.
    commits = [offer for offer in alike if offer.share is not None]
    cuts = sorted((n / (room + 1) for n in range(1, room + 1)), key=lambda cut: abs(cut - (first.share or 0)))
    return [min(commits, key=lambda offer: abs((offer.share or 0) - cut)).target for cut in cuts[1:]]
