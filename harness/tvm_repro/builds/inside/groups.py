"""Which units are compiled together, and which stored groups still serve. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .units import Unit

# A group that is mostly masked makes the libraries larger than it is worth.
_LEAST_LIVE_SHARE = 0.25


@dataclass(frozen=True)
class Member:
    """A unit as it was when its group was compiled."""

    source: str
    fingerprint: str
    names: list[str]
    tied: bool
    """Its part of the object cannot be masked."""


@dataclass(frozen=True)
class Group:
    """Units that were compiled into one object."""

    object: str
    members: list[Member]
    inputs: dict[str, str]
    """The digest of every other file that the compiler read."""


@dataclass(frozen=True)
class Use:
    """A group in a build. A member that has changed since is masked, and comes from another group."""

    group: Group
    live: dict[int, Unit]
    """By their places in the group."""

    @property
    def masked(self) -> list[int]:
        return [place for place in range(len(self.group.members)) if place not in self.live]


def partition(units: Sequence[Unit], size: int) -> list[list[Unit]]:
    """Even groups of neighbours, none with two units that define one name."""
    alone = [[unit] for unit in units if unit.outline.configures]
    sociable = [unit for unit in units if not unit.outline.configures]
    count = -(-len(sociable) // size)
    groups: list[list[Unit]] = [[] for _ in range(count)]
    names: list[set[str]] = [set() for _ in range(count)]
    for position, unit in enumerate(sociable):
        home = position * count // len(sociable)
        nearest = sorted(range(len(groups)), key=lambda index: abs(index - home))
        index = next((index for index in nearest if names[index].isdisjoint(unit.outline.names)), len(groups))
        if index == len(groups):
            groups.append([])
            names.append(set())
        groups[index].append(unit)
        names[index] |= unit.outline.names
    return [sorted(group, key=lambda unit: unit.outline.shadows) for group in groups if group] + alone


def candidate_uses(units: Sequence[Unit], stored: Iterable[Group], masking: bool) -> list[Use]:
    """The groups whose members are unchanged or can be masked, the most useful first."""
    current = {unit.source: unit for unit in units}
    uses = []
    for group in stored:
        live = {
            place: unit
            for place, member in enumerate(group.members)
            if (unit := current.get(member.source)) and unit.fingerprint == member.fingerprint
        }
        use = Use(group, live)
        if len(live) >= _LEAST_LIVE_SHARE * len(group.members) and all(
            masking and _can_mask(group.members[place], current) for place in use.masked
        ):
            uses.append(use)
    return sorted(uses, key=lambda use: (-len(use.live), len(use.masked), use.group.object))


def disjoint(uses: Iterable[Use]) -> list[Use]:
    """Linked in reverse order, each of these has its units before any masked copy of them."""
    chosen, covered = [], set[str]()
    for use in uses:
        if covered.isdisjoint(member.source for member in use.group.members):
            chosen.append(use)
            covered.update(unit.source for unit in use.live.values())
    return chosen


def _can_mask(member: Member, current: dict[str, Unit]) -> bool:
    """Not if a class has moved to another file, whose inline code could then lose to the masked copy."""
    successor = current.get(member.source)
    gone = set(member.names) - (successor.outline.names if successor else set())
    return not member.tied and not (gone and any(gone & unit.outline.names for unit in current.values()))
