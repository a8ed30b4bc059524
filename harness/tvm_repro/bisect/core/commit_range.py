"""A chain of commits, each the first parent of the next, less those that no run can see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tvm_repro.bisect.core.probes import Submodule, Target


class PinMove(NamedTuple):
    """What a commit does to one submodule."""

    path: str
    """From TVM's root."""
    old: str
    new: str


@dataclass(frozen=True)
class Step:
    """A commit, and what it costs to carry elsewhere."""

    sha: str
    parents: tuple[str, ...]
    paths: tuple[str, ...]
    """Those that it changes and that a run can see."""
    units: int | None
    """How many units it recompiles. None for a header, a build file or a submodule, which may reach all."""
    movable: bool
    """Whether it may be transplanted."""


@dataclass(frozen=True, eq=False)
class CommitRange:
    """Point 0 is the base, and step `n` leads from point `n` to point `n + 1`."""

    steps: tuple[Step, ...]
    points: tuple[str, ...]
    places: dict[str, int]
    """The point of every commit. One that changes nothing shares its parent's."""
    submodule: Submodule | None = None

    def step_of(self, sha: str) -> int | None:
        place = self.places.get(sha)
        return place - 1 if place and self.points[place] == sha else None

    def target(self, point: int, profile: str | None) -> Target:
        return Target(self.points[point], profile=profile, submodule=self.submodule)

    def place_of(self, target: Target) -> int | None:
        """The point that a target is, if it is a plain commit of this range."""
        if target.release or target.patch or target.submodule != self.submodule:
            return None
        return self.places.get(target.commit)


def range_of(base: str, commits: Iterable[Step], submodule: Submodule | None = None) -> CommitRange:
    steps: list[Step] = []
    places = {base: 0}
    for commit in commits:
        if commit.paths:
            steps.append(commit)
        places[commit.sha] = len(steps)
    return CommitRange(tuple(steps), (base, *(step.sha for step in steps)), places, submodule)
