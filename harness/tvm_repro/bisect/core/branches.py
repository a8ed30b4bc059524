"""Follows a change across the history's shape: release branches, cherry-picks, merges and submodules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tvm_repro.bisect.core.commit_range import CommitRange, PinMove, Step
from tvm_repro.bisect.core.finding import BuildsDiffer, Finding, NeedProbes, Remark, Stop, Surprise, note
from tvm_repro.bisect.core.probes import Sides, Submodule, Target
from tvm_repro.bisect.core.search import Search, Searched
from tvm_repro.bisect.core.state import State

_FAITHFUL = "release"
"""The profile that is nearest to a wheel."""


def trace(state: State, olds: Sequence[Target], new: Target, sides: Sides) -> list[Finding] | NeedProbes:
    """What changed between the last of `olds`, which all behave alike, and `new`."""
    found = Trace(state, sides).between(olds, new)
    if not isinstance(found, BuildsDiffer):
        return found
    profiles = [state.facts.profile]
    unmet = None if _FAITHFUL in profiles else state.require([Target(found.commit, profile=_FAITHFUL)])
    if isinstance(unmet, NeedProbes):
        return unmet
    if not (unmet or _FAITHFUL in profiles):
        again = Trace(state, sides, _FAITHFUL).between(olds, new)
        if isinstance(again, NeedProbes):
            return again
        if not isinstance(again, BuildsDiffer):
            return [each.noting(note(Remark.FAITHFUL_BUILDS, found.commit, *profiles)) for each in again]
        profiles.append(_FAITHFUL)
    unsolved = _unsolved(state.facts.between(olds[-1].commit, new.commit), sides, (olds[-1], new))
    cause = None if unmet else note(Remark.OUTSIDE_THE_SOURCE)
    return [replace(unsolved, stop=unmet).noting(note(Remark.BUILDS_DIFFER, found.commit, profiles), cause)]


@dataclass(frozen=True)
class Trace:
    """The searches that lead from two TVMs that differ to the commit that first made the difference."""

    state: State
    sides: Sides
    profile: str | None = None

    def between(self, olds: Sequence[Target], new: Target) -> list[Finding] | NeedProbes | BuildsDiffer:
        old = olds[-1]
        commits = self.state.facts.between(old.commit, new.commit)
        off_main = commits.points[0] != old.commit
        found = self.follow(commits, (old, new))
        if found is Surprise.BASE_IS_NEW and off_main:
            return self._on_old_branch(olds, new, commits)
        if isinstance(found, Surprise):
            return [_unsolved(commits, self.sides, (old, new)).noting(note(Remark.END_DIFFERS))]
        if not isinstance(found, Finding):
            return found
        found = replace(found, ends=(old, new))
        if found.evidence == "range" and off_main and not self._ran_as(commits, old=True):
            found = found.noting(note(Remark.OWN_COMMITS, old))
        if found.evidence == "range" and new.newer and not self._ran_as(commits, old=False):
            found = found.noting(note(Remark.MAYBE_AFTER_THE_CLONE, new))
        return [found]

    def follow(self, commits: CommitRange, ends: Sequence[Target]) -> Searched:
        found = Search(self.state, commits, self.sides, ends, self.profile).step()
        if not isinstance(found, Finding) or found.evidence == "range":
            return found
        number = commits.places[found.commits[0]] - 1
        step = commits.steps[number]
        if len(step.parents) > 1:
            return self._into_merge(found, step, commits.submodule, ends)
        if moves := self.state.facts.pins(commits, number):
            return self._into_submodules(found, commits, number, moves, ends)
        original = None if commits.submodule else self.state.facts.original(step.sha)
        return self._on_main(found, original, ends) if original else found

    def _into_merge(
        self, merge: Finding, step: Step, submodule: Submodule | None, ends: Sequence[Target]
    ) -> Searched:
        for parent in step.parents[1:]:
            tip = Target(parent, profile=self.profile, submodule=submodule)
            if isinstance(unmet := self.state.require([tip]), NeedProbes):
                return unmet
            if unmet or self.state.log.behaviour(tip) not in self.sides:
                return merge.noting(note(Remark.MERGE_CANNOT_TELL, unmet))
            if self.state.log.behaviour(tip) == self.sides.new:
                inner = self.follow(self.state.facts.between(step.parents[0], parent, submodule), ends)
                if isinstance(inner, Surprise):
                    return merge.noting(note(Remark.MERGE_FROM_ITS_START))
                if not isinstance(inner, Finding):
                    return inner
                inner = replace(inner, ranges=(*merge.ranges, *inner.ranges))
                return inner.noting(note(Remark.CAME_WITH_MERGE, step.sha))
        return merge.noting(note(Remark.MERGE_NEEDS_BOTH))

    def _into_submodules(
        self,
        outer: Finding,
        commits: CommitRange,
        number: int,
        moves: Sequence[PinMove],
        ends: Sequence[Target],
    ) -> Searched:
        """Move each pin alone: on the commit's parent and then, if that shows nothing, on the commit."""
        step = commits.steps[number]
        for move in moves:
            if unreachable := self.state.facts.unreachable(commits, number, move):
                outer = outer.noting(note(Remark.SUBMODULE_UNREACHABLE, move.path, unreachable.reason))
                continue
            before, after = (
                _submodule(move.path, sha, commits.submodule) for sha in (step.parents[0], step.sha)
            )
            if outer.pairs:
                # Experiments showed the pin, so those on the same hosts may show a commit inside it.
                found = replace(self, state=replace(self.state, whole_builds=False))._inside(
                    outer, before, move, ends
                )
                if not isinstance(found, Finding) or (found.pin and found.evidence == outer.evidence):
                    return found
            for submodule in (before, after):
                pins = [
                    Target(pin, profile=self.profile, submodule=submodule) for pin in (move.old, move.new)
                ]
                if isinstance(unmet := self.state.require(pins), NeedProbes):
                    return unmet
                if unmet:
                    return outer.noting(note(Remark.SUBMODULE_NOT_SEARCHED, move.path, unmet))
                if list(map(self.state.log.behaviour, pins)) == list(self.sides):
                    together = note(Remark.ONLY_TOGETHER, step.sha, move.path) if submodule == after else None
                    # With both pins built, a commit between costs no more than an experiment with it.
                    options = replace(self.state.options, exact=self.state.options.build)
                    exact = replace(self, state=replace(self.state, options=options))
                    found = exact._inside(outer, submodule, move, pins)
                    return found.noting(together) if isinstance(found, Finding) else found
            # `pins` are now the commit itself, with the old pin and with the new.
            innocent = self.state.log.behaviour(pins[0]) == self.sides.new
            remark = Remark.SUBMODULE_IS_INNOCENT if innocent else Remark.ONLY_TOGETHER
            outer = outer.noting(note(remark, step.sha, move.path))
        return outer

    def _inside(
        self, outer: Finding, submodule: Submodule, move: PinMove, ends: Sequence[Target]
    ) -> Searched:
        found = self.follow(self.state.facts.between(move.old, move.new, submodule), ends)
        if isinstance(found, Surprise):
            # The pin went back, or to another branch.
            return outer.noting(note(Remark.SUBMODULE_NOT_SEARCHED, move.path, Stop.NOTHING_BETWEEN))
        if not isinstance(found, Finding):
            return found
        ranges = (*outer.ranges, *found.ranges)
        if found.evidence == "range":
            # What is shown of the pin is worth more than a range inside it.
            stopped = note(Remark.SUBMODULE_NOT_SEARCHED, move.path, found.stop)
            return replace(outer, ranges=ranges, leads=found.leads).noting(stopped)
        evidence = found.evidence if outer.proven else outer.evidence
        notes = (*outer.notes, *found.notes) if outer.proven else found.notes
        found = replace(found, evidence=evidence, ranges=ranges, notes=notes, stop=found.stop or outer.stop)
        return replace(found, submodule=found.submodule or submodule, pin=outer.commits[0])

    def _on_main(self, copy: Finding, original: Step, ends: Sequence[Target]) -> Searched:
        """What was shown for a cherry-pick is not yet shown for the commit that it was picked from."""
        commits = self.state.facts.between(original.parents[0], original.sha)
        found = Search(self.state, commits, self.sides, ends, self.profile).step()
        if isinstance(found, NeedProbes | BuildsDiffer):
            return found
        ranges = (*copy.ranges, commits)
        if isinstance(found, Finding) and (found.proven or found.evidence == copy.evidence):
            return replace(found, ranges=ranges)
        stop = found.stop if isinstance(found, Finding) else None
        return replace(copy, ranges=ranges).noting(note(Remark.UNPROVEN_ON_MAIN, original.sha, stop))

    def _on_old_branch(
        self, olds: Sequence[Target], new: Target, commits: CommitRange
    ) -> list[Finding] | NeedProbes | BuildsDiffer:
        """Main was of the new side where the old end left it, so its own branch made the difference."""
        old, base = olds[-1], commits.target(0, self.profile)
        if isinstance(unmet := self.state.require([base]), NeedProbes):
            return unmet
        on_branch = replace(self, sides=self.sides.swapped()).between([base], old)
        if not isinstance(on_branch, list):
            return on_branch
        undone = on_branch[0]
        if undone.evidence != "range" and undone.commits[0] in commits.places:
            # Main took that commit too, so the search goes on from there.
            later = self.follow(self.state.facts.between(undone.commits[0], new.commit), (old, new))
            if not isinstance(later, Surprise):
                return [replace(later, ends=(old, new))] if isinstance(later, Finding) else later
        earlier = [each for each in olds[:-1] if self.state.facts.between(each.commit, base.commit).steps]
        before = self.between(earlier, base) if earlier else []
        if not isinstance(before, list):
            return before
        return [*before, undone.noting(note(Remark.BRANCH_DID_IT, self.sides.new.label, old))]

    def _ran_as(self, commits: CommitRange, old: bool) -> bool:
        """Whether some commit of the range is known to be of that side."""
        side = self.sides.old if old else self.sides.new
        log = self.state.log
        return any(commits.place_of(each) is not None and log.behaviour(each) == side for each in log.results)


def _submodule(path: str, commit: str, within: Submodule | None) -> Submodule:
    """The submodule at a path, as a commit of TVM or of the submodule around it has it."""
    if not within:
        return Submodule(commit, path)
    return Submodule(within.outer, path, (*within.pins, (within.path, commit)))


def _unsolved(commits: CommitRange, sides: Sides, ends: tuple[Target, Target]) -> Finding:
    return Finding("range", commits.points[1:], sides, ends, (commits,), ends)
