"""The search's entry point: from a case's runs on a row of TVMs to every change that they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from tvm_repro.bisect.core.branches import Trace, trace
from tvm_repro.bisect.core.finding import Done, Finding, NeedProbes, Note, Remark, Stop, note
from tvm_repro.bisect.core.probes import PASSING, Behaviour, ProbeLog, Sides, Target
from tvm_repro.bisect.core.repeats import RAREST_UNSEEN, Repeats, runs_to_show
from tvm_repro.bisect.core.state import Facts, Options, State


@dataclass(frozen=True)
class Ends:
    """The TVMs that a search starts from."""

    targets: tuple[Target, ...]
    """Oldest first."""
    main: Target | None = None
    """One more after those, which is built only if they show no change."""
    newer: tuple[Target, ...] = ()
    """Releases of later series than any that the clone has a tag for."""
    open_ended: bool = False
    """Whether the user named neither end."""
    stale: bool = False
    """Whether main is known to be older than the `newer` releases."""

    @property
    def all(self) -> tuple[Target, ...]:
        return (*self.targets, *filter(None, [self.main]), *self.newer)


def next_step(log: ProbeLog, ends: Ends, facts: Facts, options: Options) -> Done | NeedProbes:
    """A function of the log alone, so a late surprise corrects every earlier conclusion."""
    state, main = State(log, facts, options), ends.main
    free = main is not None and (main in log.results or not facts.prices([main])[0])
    row = [*ends.targets, main] if main and free else list(ends.targets)
    # Against main, a newer release could show only a change that the clone does not hold.
    unmet = _measure(state, row if free else [*row, *ends.newer])
    if isinstance(unmet, NeedProbes):
        return unmet
    if not (main and log.behaviour(main)) and any(map(log.behaviour, ends.newer)):
        row = [*ends.targets, *ends.newer]
    if len(_stretches(log, row)) > 1:
        found = _traced(state, row)
        if isinstance(found, NeedProbes):
            return found
        unseen = note(Remark.MAIN_NOT_RUN, None) if main and not free and not ends.newer else None
        return Done((*found[:-1], found[-1].noting(unseen)))
    if main and not free:
        return _towards_main(state, row, main, unmet, ends)
    if isinstance(unmet := _measure(state, [*row, *ends.newer], sure=True) or unmet, NeedProbes):
        return unmet
    return Done((_unchanged(state, row, ends, unmet),))


def _traced(state: State, row: Sequence[Target]) -> list[Finding] | NeedProbes:
    found: list[Finding] = []
    needs: list[NeedProbes] = []
    for (before, olds), (after, news) in pairwise(_stretches(state.log, row)):
        # As the nearest old TVM words its failure.
        traced = trace(state, olds, news[0], Sides(state.log.behaviour(olds[-1]) or before, after))
        if isinstance(traced, NeedProbes):
            needs.append(traced)
        else:
            found += traced
    if needs:
        return NeedProbes(
            tuple(offer for need in needs for offer in need.offers),
            sum(need.commits for need in needs),
            sum(need.seconds for need in needs),
            tuple(sha for need in needs for sha in need.leads),
        )
    # A fix on a release branch is met twice: where it came, and where the next release seems to lack it.
    return list({(each.commits, each.sides): each for each in reversed(found)}.values())[::-1]


def _towards_main(
    state: State, row: Sequence[Target], main: Target, stop: Stop | None, ends: Ends
) -> Done | NeedProbes:
    """The releases show no change, and main needs a build. Its commits may show a fix on a wheel first."""
    last = next(filter(state.log.behaviour, reversed(ends.targets)), None)
    outdated = ends.stale and any(map(state.log.behaviour, ends.newer))
    if last and not outdated and (failure := state.log.behaviour(last)) and failure != PASSING:
        commits, sides = state.facts.between(last.commit, main.commit), Sides(failure, PASSING)
        found = Trace(replace(state, whole_builds=False), sides).follow(commits, [last])
        if isinstance(found, Finding) and found.evidence != "range":
            found = Trace(state, sides).follow(commits, [last])
        if isinstance(found, NeedProbes):
            return found
        if isinstance(found, Finding) and found.evidence != "range":
            return Done((replace(found, ends=(last, main)).noting(note(Remark.MAIN_NOT_RUN, None)),))
    # A build of main would not be the newest TVM, and so could not close the question.
    unmet = Stop.CLONE_TOO_OLD if outdated else state.require([main])
    if isinstance(unmet, NeedProbes):
        return unmet
    unchanged = _unchanged(state, row, ends, stop)
    return Done((replace(unchanged, evidence="range").noting(note(Remark.MAIN_NOT_RUN, unmet)),))


def _measure(state: State, row: Sequence[Target], sure: bool = False) -> NeedProbes | Stop | None:
    """Run the ends until their behaviour can be trusted."""
    if isinstance(unmet := state.require(row), NeedProbes):
        return unmet
    stretches = _stretches(state.log, row)
    behaviours = [behaviour for behaviour, _ in stretches]
    if behaviours != [PASSING]:
        return Repeats(state, behaviours).settle(row) or unmet
    passing = stretches[0][1]
    outer = [passing[0], passing[-1]]
    # Before main is built, or "no change" is said, a flaky failure must have had its chance.
    return state.require(outer, _enough_passes(state) if sure or len(passing) > 1 else 0) or unmet


def _stretches(log: ProbeLog, row: Sequence[Target]) -> list[tuple[Behaviour, list[Target]]]:
    """The targets that answer, in runs of one behaviour."""
    answered = filter(log.behaviour, row)
    return [(behaviour, list(run)) for behaviour, run in groupby(answered, log.behaviour) if behaviour]


def _enough_passes(state: State) -> int:
    return runs_to_show(RAREST_UNSEEN, 1 - state.options.confidence)


def _unchanged(state: State, row: Sequence[Target], ends: Ends, stop: Stop | None) -> Finding:
    """Where the user named no ends, an old release that cannot tell leaves the question whole."""
    log = state.log
    answered = tuple(filter(log.behaviour, row))
    last = [row[-1], ends.main] if ends.main and ends.main in log.results else [row[-1]]
    silent = [target for target in dict.fromkeys([row[0], *last]) if target not in answered]
    excused = [row[0]] if ends.open_ended else []
    complete = len(answered) > 1 and not log.halted_at and all(target in excused for target in silent)
    notes: list[Note] = []
    if answered and (behaviour := log.behaviour(answered[0])):
        notes.append(note(Remark.ALL_ALIKE, answered, behaviour.label))
        for release in ends.newer:
            if (later := log.behaviour(release)) and later != behaviour:
                complete = False
                notes.append(note(Remark.AFTER_THE_CLONE, release, later.label))
                break
        if behaviour == PASSING and complete:
            complete = min(log.results[answered[n]].fresh for n in (0, -1)) >= _enough_passes(state)
            if complete:
                notes.append(note(Remark.MAY_BE_RARE, RAREST_UNSEEN))
    for target in silent:
        result = log.results.get(target)
        notes.append(note(Remark.NO_ANSWER, target, result) if result else note(Remark.NOT_RUN, target))
    outer = (answered[0], answered[-1]) if complete else (row[0], row[-1])
    stop = Stop.HALTED if log.halted_at else stop
    found = Finding("exact" if complete else "range", (), None, outer, proof=outer, stop=stop)
    return found.noting(*notes)
