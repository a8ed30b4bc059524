"""Bisects, with no build, the tests that real commits of TVM added with their Python fixes.

The ranking's weights were chosen on the commits with even numbers, so the odd ones are reported apart.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

from benchmarks.figures import Run, Score, timed
from benchmarks.history_answers import Answer, known_answers
from tvm_repro.bisect.driver import bisect
from tvm_repro.bisect.question import Options, Question
from tvm_repro.history.paths import PathKind
from tvm_repro.reports.model import Bisection
from tvm_repro.runs.workbench import Workbench, open_workbench

_QUICK = 6


@dataclass(frozen=True)
class Attempt:
    """A bisect of a test whose answer is known."""

    answer: Answer
    found: Bisection
    seconds: float

    @property
    def named(self) -> bool:
        return self.found.evidence != "range" and bool(self.found.commits)

    @property
    def right(self) -> bool:
        return self.named and self.found.commits == (self.answer.commit.sha,)

    @property
    def suspected(self) -> bool:
        """A cherry-pick keeps the subject, and on a release branch it is the suspect."""
        return any(self.answer.commit.subject in each.subject for each in self.found.suspects[:3])

    def __str__(self) -> str:
        answer, found = self.answer, self.found
        named = f"names {found.commits[0][:10]}" if self.named else "names no commit"
        return (
            f"{answer.number} {answer.commit.sha[:10]} {answer.case.name}: "
            f"{'right' if self.right else named}, {found.evidence}, {len(found.probes)} probes"
        )


def measure(run: Run) -> Iterator[Score]:
    with open_workbench(replace(run.settings, repo=run.repo)) as bench:
        answers = islice(known_answers(bench, {PathKind.PYTHON}), _QUICK if run.quick else None)
        attempts = [attempt(bench, answer) for answer in answers]
    yield from scores("all", attempts)
    yield from scores("odd", [each for each in attempts if each.answer.number % 2])


def attempt(bench: Workbench, answer: Answer) -> Attempt:
    with timed() as spent:
        found, *_ = bisect(bench, [Question(answer.case, answer.old, answer.new)], Options(build=False))
    print(done := Attempt(answer, found, spent.wall), file=sys.stderr, flush=True)
    return done


def scores(which: str, attempts: Sequence[Attempt]) -> Iterator[Score]:
    if not attempts:
        return

    def share(flags: Iterator[bool]) -> float:
        return 100 * sum(flags) / len(attempts)

    what = f"Real Python commits, {which} {len(attempts)}"
    yield Score(f"{what}: named", share(each.right for each in attempts), "%", at_least=90)
    yield Score(f"{what}: proven both ways", share(e.right and e.found.proven for e in attempts), "%")
    yield Score(f"{what}: another commit named", sum(e.named and not e.right for e in attempts), "times")
    yield Score(f"{what}: among the first 3 suspects", share(e.suspected for e in attempts), "%", at_least=75)
    yield Score(f"{what}: median", median(len(each.found.probes) for each in attempts), "probes", at_most=8)
    yield Score(f"{what}: most", max(len(each.found.probes) for each in attempts), "probes")
    yield Score(f"{what}: median time", median(each.seconds for each in attempts), "s")
