"""What experiments have shown of single commits, and which would turn a lead into proof."""

from collections.abc import Iterator

from tvm_repro.bisect.core.beliefs import Bracket
from tvm_repro.bisect.core.experiments import Experiments
from tvm_repro.bisect.core.finding import Lead, Note, Offer, Remark, note
from tvm_repro.bisect.core.probes import PASSING, Sides
from tvm_repro.bisect.core.state import State

_MOST_TWINS_LISTED = 5


class Leads:
    """The commits of a bracket whose change flipped a pair."""

    def __init__(self, state: State, bracket: Bracket, experiments: Experiments) -> None:
        self._facts, self._bracket, self._experiments = state.facts, bracket, experiments
        self._leads = bracket.leads

    def follow(self) -> Offer | None:
        """The next experiment that could prove a lead, or hand it on to a later commit that does the same."""
        return next(filter(None, self._offers()), None)

    def proven(self) -> int | None:
        """The last step that flips both ways."""
        both = (step for step, pairs in self._leads.items() if len(pairs) == 2)
        return max((step for step in both if not self._made_again(step)), default=None)

    def likely(self) -> int | None:
        """The only lead, or the last of those that make the same change."""
        if not self._leads or self._made_again(last := max(self._leads)):
            return None
        twins = {twin.step for twin in self._facts.twins(self._bracket.commits, last) if not twin.undoes}
        return last if self._leads.keys() - {last} <= twins else None

    def notes(self, step: int) -> Iterator[Note]:
        """What each direction showed for a step."""
        for revert in (False, True):
            if pair := self._leads.get(step, {}).get(revert):
                yield note(Remark.FLIPS, pair)
            elif pair := self._bracket.cleared(step, revert):
                yield note(Remark.DOES_NOT_FLIP, pair)

    def twin_note(self, step: int) -> Note | None:
        commits = self._bracket.commits
        twins = [commits.steps[twin.step].sha for twin in self._facts.twins(commits, step)]
        return note(Remark.TWINS, twins[-_MOST_TWINS_LISTED:]) if twins else None

    def listed(self, sides: Sides) -> Iterator[Lead]:
        """For a range: where the case stops or starts passing, and then what experiments point to."""
        bracket, steps = self._bracket, self._bracket.commits.steps
        for step in bracket.steps:
            around = (bracket.seen.get(step), bracket.seen.get(step + 1))
            if sides.old == PASSING and around == ("old", "other"):
                yield Lead(steps[step].sha, (note(Remark.STOPS_PASSING),))
            if sides.new == PASSING and around == ("other", "new"):
                yield Lead(steps[step].sha, (note(Remark.STARTS_PASSING),))
        for step in sorted(self._leads, key=lambda step: (-len(self._leads[step]), -step)):
            yield Lead(steps[step].sha, tuple(self.notes(step)))

    def _offers(self) -> Iterator[Offer | None]:
        alone = self._experiments.alone
        for step in sorted(self._leads, reverse=True):
            for each in (*reversed(self._later_makers(step)), step):
                yield alone(each, False)
                yield alone(each, True)
        # Where several commits are each needed, the last turns a TVM that has the others. And the other
        # way round: of several that are each enough, the first turns one that has lost the others.
        for revert in (False, True):
            steps = sorted((step for step, pairs in self._leads.items() if set(pairs) == {not revert}))
            if len(steps) > 1:
                step = steps.pop(0 if revert else -1)
                yield alone(step, revert, after=steps)

    def _later_makers(self, step: int) -> list[int]:
        twins = self._facts.twins(self._bracket.commits, step)
        return [twin.step for twin in twins if not twin.undoes and step < twin.step < self._bracket.high]

    def _made_again(self, step: int) -> bool:
        """Whether its change was undone, and then made by a commit that no experiment has cleared."""
        twins = self._facts.twins(self._bracket.commits, step)
        undone = min((twin.step for twin in twins if twin.undoes and twin.step > step), default=None)
        return undone is not None and any(
            later > undone and not self._bracket.cleared(later, True) for later in self._later_makers(step)
        )
