"""Runs probes for real, and adds what they show to each case's log."""

from collections.abc import Sequence
from dataclasses import replace

from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.facts import CloneFacts, Prices
from tvm_repro.bisect.core.changes import Ends
from tvm_repro.bisect.core.finding import Offer
from tvm_repro.bisect.core.probes import PASSING, STATED, Behaviour, ProbeLog, Result, Run, Target
from tvm_repro.bisect.core.state import Options
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.workbench import Workbench
from tvm_repro.store.keys import key_of
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Judgement, Verdict

_MOST_JOURNALED = 200
_GIST_LETTERS = 60
_START_SECONDS = 1.5
"""What a probe takes beside its script: the Python tree, and importing TVM from it."""


class Subject:
    """One case under search, with its latest log."""

    def __init__(
        self, bench: Workbench, graph: CommitGraph, prices: Prices, case: Case, ends: Ends, options: Options
    ) -> None:
        self.case, self.ends = case, ends
        self.log = ProbeLog()
        self.facts = CloneFacts(bench, graph, prices, case, options, lambda: self.log)
        self.outcomes: dict[Target, Outcome] = {}

    def job(self, target: Target, fresh: int = 0) -> Job:
        return Job(self.case, self.facts.experiments.spec(target), runs=max(fresh, 1), cold=bool(fresh))

    def name(self, target: Target) -> str:
        """What a reader calls a target that has run."""
        pairs = (pair for pair in self.log.pairs if target in (pair.start, pair.end))
        return next((pair.name(target) for pair in pairs), str(target))


class Prober:
    """Runs the probes of all cases together."""

    def __init__(self, bench: Workbench, graph: CommitGraph) -> None:
        self._bench, self._runner, self._history = bench, bench.runner, graph.history

    def resume(self, subject: Subject) -> None:
        """Take up the commits that earlier searches built, since with other prices it would choose others."""
        for target in [] if self._bench.settings.fresh else self._journal(subject):
            outcome = (
                self._runner.recall(subject.job(target)) if self._history.git.commit(target.commit) else None
            )
            if outcome and outcome.observations:
                _record(subject, Offer(target), outcome)

    def probe(self, order: Sequence[tuple[Subject, Offer]]) -> None:
        for subject in dict.fromkeys(subject for subject, _ in order):
            # First, so that a crash cannot lose a build that has run.
            built = [offer.target for each, offer in order if each is subject and offer.price]
            if commits := [target for target in built if not (target.patch or target.submodule)]:
                targets = list(dict.fromkeys([*self._journal(subject), *commits]))
                self._bench.cache.remember(self._journal_name(subject), targets[-_MOST_JOURNALED:])
        # Two experiments may come to the same TVM.
        unknown = [
            (each, offer) for each, offer in order if offer.fresh or offer.target not in each.log.results
        ]
        jobs = [subject.job(offer.target, offer.fresh) for subject, offer in unknown]
        for (subject, offer), outcome in zip(unknown, self._run(jobs), strict=True):
            _record(subject, offer, outcome)
        for subject, offer in order:
            if offer.pair:
                subject.log = subject.log.with_pair(offer.pair)

    def _run(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes = self._runner.all(jobs)
        failed = [number for number, outcome in enumerate(outcomes) if outcome.verdict is Verdict.ERROR]
        for number, outcome in zip(failed, self._runner.all([jobs[each] for each in failed]), strict=True):
            outcomes[number] = outcome
        return outcomes

    def _journal(self, subject: Subject) -> list[Target]:
        return self._bench.cache.recall(self._journal_name(subject), list[Target]) or []

    def _journal_name(self, subject: Subject) -> str:
        return f"built-for-{key_of(subject.case.digests, self._history.clone.label)}"


def _record(subject: Subject, offer: Offer, outcome: Outcome) -> None:
    log, target = subject.log, offer.target
    earlier = log.results.get(target)
    runs = [run for run in earlier.runs if not run.fresh] if earlier else []
    for observation, judgement in zip(outcome.observations, outcome.judgements, strict=True):
        runs.append(Run(_behaviour(subject, target, judgement), observation.cold))
    stuck = earlier is not None and sum(run.fresh for run in runs) <= earlier.fresh
    result = Result(
        earlier.runs if earlier and stuck else tuple(runs),
        outcome.verdict,
        outcome.recipe.native if outcome.recipe else None,
        outcome.reason,
        earlier.build_seconds if earlier else offer.price,
        max(map(_seconds, outcome.observations), default=0),
    )
    subject.outcomes[target] = outcome
    subject.log = log.with_result(target, result)
    # Where a case passes somewhere, the question is where it stops failing, however the failure is worded.
    if PASSING in map(subject.log.behaviour, subject.ends.all):
        subject.log = subject.log.by_gist()
    # An end that is invalid is reported as such, and an experiment may well break a script.
    invalid = outcome.verdict is Verdict.INVALID and not (
        target.patch or target.submodule or subject.case.test
    )
    if stuck or outcome.verdict is Verdict.ERROR or (invalid and target not in subject.ends.all):
        subject.log = replace(subject.log, halted_at=log.halted_at if log.halted else target)


def _behaviour(subject: Subject, target: Target, judgement: Judgement) -> Behaviour | None:
    case = subject.case
    if judgement.verdict is Verdict.PASS:
        return PASSING
    # TVM's own tests are meant to fit its API, though not that of a release which the user did not ask about.
    unasked = target.release and subject.ends.open_ended
    if judgement.verdict is Verdict.INCOMPATIBLE and case.test and not unasked:
        return Behaviour(judgement.reason, str(judgement.reason))
    if not (judgement.verdict.answers and (signature := judgement.signature)):
        return None
    stated = judgement.verdict is Verdict.BUG and case.metadata.states_failure
    if stated:
        return Behaviour(STATED, str(signature))
    # A message's end may print IR, and a place in TVM depends on which frames that TVM keeps.
    in_script = signature.place.startswith("`") and len(signature.message) < _GIST_LETTERS
    gist = signature.message[:_GIST_LETTERS] if signature.message and not in_script else None
    return Behaviour(signature, str(signature), gist)


def _seconds(observation: Observation) -> float:
    # A timeout is believed only once it has come twice.
    return _START_SECONDS + observation.seconds * (2 if observation.stopped == "time" else 1)
