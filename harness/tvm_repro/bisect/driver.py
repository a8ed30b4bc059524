"""Bisects for real: opens the clone, runs the probes that the searches ask for, and tells how it goes."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.edited_tests import with_test_history
from tvm_repro.bisect.adapters.ends import EndFinder
from tvm_repro.bisect.adapters.facts import Prices
from tvm_repro.bisect.adapters.prober import Prober, Subject
from tvm_repro.bisect.core.changes import Ends, next_step
from tvm_repro.bisect.core.finding import Done, Finding, NeedProbes, Offer
from tvm_repro.bisect.core.probes import Target
from tvm_repro.bisect.core.schedule import Width, choose
from tvm_repro.bisect.memory import remember
from tvm_repro.bisect.question import Options, Question
from tvm_repro.bisect.report import bisection_of, probed
from tvm_repro.reports.model import Bisection
from tvm_repro.reports.text import one_line
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Built
from tvm_repro.runs.workbench import Workbench

_LONG_BUILD_SECONDS = 60


def bisect(bench: Workbench, questions: Sequence[Question], options: Options) -> list[Bisection]:
    """One search for all the questions. Each gives a bisection for every change that it shows."""
    return _Driver(bench, options).answer(questions) if questions else []


class _Driver:
    def __init__(self, bench: Workbench, options: Options) -> None:
        self._deadline = time.monotonic() + (options.budget or math.inf)
        self._bench, self._options = bench, options
        self._graph, self._prices = CommitGraph(bench.environments.checkouts.history), Prices(bench)
        self._prober, self._finder = Prober(bench, self._graph), EndFinder(bench)
        self._spent: list[tuple[set[Target], Built]] = []
        """The targets of each round that built."""
        self._counted = bench.executor.built()

    def answer(self, questions: Sequence[Question]) -> list[Bisection]:
        asked = dict.fromkeys((question.old, question.new) for question in questions)
        ends = {pair: self._finder.of(*pair) for pair in asked}
        subjects = [self._open(question.case, ends[question.old, question.new]) for question in questions]
        answers = []
        for subject, done in zip(subjects, self._solve(subjects), strict=True):
            found = [self._bisection(subject, finding) for finding in done.findings]
            remember(self._bench, subject.case, found, subject.ends.open_ended)
            answers += found
        return answers

    def _open(self, case: Case, ends: Ends) -> Subject:
        subject = Subject(self._bench, self._graph, self._prices, case, ends, self._options)
        self._prober.resume(subject)
        commits = [target for target in ends.targets if not target.release]
        if self._options.build and any(self._prices.of(commits)) and (wheel := self._finder.newest_wheel()):
            # The ends must be built before they can run, so a wheel gives the first suspects.
            subject.facts.odds(self._graph.between(ends.all[0].commit, ends.all[-1].commit), [wheel])
        return subject

    def _solve(self, subjects: Sequence[Subject]) -> list[Done]:
        width = Width(self._bench.executor.machines(), self._bench.settings.jobs)
        steps: dict[int, Done | NeedProbes] = {}
        while True:
            for number, subject in enumerate(subjects):
                if not isinstance(steps.get(number), Done):
                    subject.log = replace(subject.log, seconds_left=self._deadline - time.monotonic())
                    steps[number] = next_step(subject.log, subject.ends, subject.facts, self._options)
            needs = {number: step for number, step in steps.items() if isinstance(step, NeedProbes)}
            if not needs:
                return [step for step in steps.values() if isinstance(step, Done)]
            order = choose({number: need.offers for number, need in needs.items()}, width)
            self._probe([(subjects[number], offer) for number, offer in order], needs.values())

    def _probe(self, order: Sequence[tuple[Subject, Offer]], needs: Collection[NeedProbes]) -> None:
        progress = self._bench.progress
        names = {
            offer.target: offer.pair.name(offer.target) if offer.pair else each.name(offer.target)
            for each, offer in order
        }
        verb = "Repeating" if all(offer.fresh for _, offer in order) else "Probing"
        title = f"{verb} {', '.join(names.values()) if len(names) < 3 else f'{len(names)} TVMs'}"
        if commits := sum(need.commits for need in needs):
            title += f" (commits left: {commits}; about {_clock(max(need.seconds for need in needs))})"
        if (price := max(offer.price for _, offer in order)) >= _LONG_BUILD_SECONDS:
            progress.say(self._announcement(price, commits, [sha for need in needs for sha in need.leads]))
        with progress.step(title):
            self._prober.probe(order)
        if self._count_builds(names) or any(offer.price and not offer.pair for _, offer in order):
            self._prices.forget()
        for subject, offer in order:
            result = subject.log.results[offer.target]
            if not offer.fresh or result.flaky:
                progress.say(
                    one_line(f"{subject.case} on {names[offer.target]}: {_shown(subject, offer.target)}")
                )

    def _count_builds(self, targets: Collection[Target]) -> int:
        """Those since the last count. On a cluster, a run for the ranking may build on another worker."""
        now = self._bench.executor.built()
        built, self._counted = now.since(self._counted), now
        if built.builds:
            self._spent.append((set(targets), built))
        return built.builds

    def _announcement(self, price: float, commits: int, leads: Sequence[str]) -> str:
        lines = [f"The next probe compiles for about {_clock(price)}. Ctrl-C loses nothing that is known."]
        for sha in leads:
            lines.append(
                f"Likely so far, not yet proven: {sha[:10]} {one_line(self._graph.commit(sha).subject)}"
            )
        if commits and not leads:
            lines.append(f"So far, no experiment singles out one of {commits} commits.")
        return "\n".join(lines)

    def _bisection(self, subject: Subject, finding: Finding) -> Bisection:
        targets = probed(subject, finding)
        found = bisection_of(self._bench, self._graph, subject, finding)
        self._count_builds(targets)
        rounds = [built for each, built in self._spent if not each.isdisjoint(targets)]
        return structs.replace(
            with_test_history(self._bench, self._graph, subject, finding, found),
            native_builds=sum(built.builds for built in rounds),
            units_compiled=sum(built.units for built in rounds),
        )


def _shown(subject: Subject, target: Target) -> str:
    """A probe's verdict. A failure that no end has is not the bug that is being searched for."""
    log = subject.log
    behaviour, known = log.behaviour(target), set(map(log.behaviour, subject.ends.all))
    if behaviour and behaviour not in known:
        return f"fails in another way ({behaviour.label})"
    return str(log.results[target].verdict)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
