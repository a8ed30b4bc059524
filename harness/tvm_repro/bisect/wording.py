"""The sentences for what a search returns."""

from collections.abc import Callable, Sequence

from tvm_repro.bisect.core.finding import Finding, Note, Remark, Stop
from tvm_repro.bisect.core.probes import Method, Pair, ProbeLog, Result, Target
from tvm_repro.verdicts.verdict import Verdict

_STOPS = {
    Stop.HALTED: "the search had stopped",
    Stop.NO_BUILD: "--no-build forbids building",
    Stop.NO_TOOLS: "the tools to build TVM are missing (see `tvm-repro doctor`)",
    Stop.BUDGET: "the budget is spent",
    Stop.BUILD_OVER_BUDGET: "the next build would pass the budget",
    Stop.TOO_RARE: "it fails too rarely to reach the confidence that was asked for",
    Stop.ALL_TRIED: "no commit between can tell",
    Stop.OUT_OF_PATIENCE: "not every commit between those that cannot tell was tried; --exact tries them",
    Stop.NOTHING_BETWEEN: "no commit between changes what a run can see",
    Stop.CLONE_TOO_OLD: "the clone is older than the newest release; `git fetch --tags` in it adds that",
}
METHODS = {
    Method.DIFF: "its diff",
    Method.RENAMED: "its diff, rewritten through the rename table",
    Method.CUT: "its diff, cut down to the code that the case runs",
    Method.HUNK_PAIR: "the passages that it changes, as at its parent and as at the commit",
    Method.FILE_PAIR: "the files that it changes, as at its parent and as at the commit",
}


def reason(finding: Finding, log: ProbeLog) -> list[str]:
    """Why the search stopped short of proof, and what else a reader must know."""
    sentences = list(map(sentence, finding.notes))
    if log.halted_at and finding.stop is Stop.HALTED:
        result = log.results[log.halted_at]
        return [f"it stopped at {log.halted_at}, which gave {result.verdict}: {result.reason}", *sentences]
    if finding.stop and finding.evidence == "likely":
        return [*sentences, f"it is not proven, since {_STOPS[finding.stop]}"]
    return [_STOPS[finding.stop], *sentences] if finding.stop else sentences


def sentence(note: Note) -> str:
    return _REMARKS[note.remark](*note.facts)


def _short(shas: Sequence[str]) -> str:
    return ", ".join(sha[:10] for sha in shas)


def _stretch(shas: Sequence[str]) -> str:
    return f"from {shas[0][:10]} to {shas[-1][:10]}" if len(shas) > 1 else f"at {shas[0][:10]}"


def _because(stop: Stop | None, otherwise: str) -> str:
    return _STOPS[stop] if stop else otherwise


def _experiment(pair: Pair, flips: bool) -> str:
    how = "" if pair.method is Method.DIFF or len(pair.commits) > 1 else f" ({METHODS[pair.method]})"
    outcome = "old" if pair.revert == flips else "new"
    return f"{pair.name(pair.end)}{how} {'gives' if flips else 'still gives'} the {outcome} outcome"


def _no_answer(target: Target, result: Result) -> str:
    return f"{target} is {result.verdict}: {result.reason or 'its failure varies from run to run'}"


_REMARKS: dict[Remark, Callable[..., str]] = {
    Remark.ALL_ALIKE: lambda targets, label: (
        f"{', '.join(map(str, targets))} {'all give' if len(targets) > 1 else 'gives'} {label}"
    ),
    Remark.MAY_BE_RARE: lambda rate: f"a failure in under {rate:.0%} of runs may have been missed",
    Remark.NO_ANSWER: _no_answer,
    Remark.NOT_RUN: lambda target: f"{target} was not run",
    Remark.MAIN_NOT_RUN: lambda stop: f"main did not run: {_because(stop, '--new git:main builds it')}",
    Remark.AFTER_THE_CLONE: lambda release, label: (
        f"{release} gives {label}, by a commit that the clone lacks; `git fetch --tags` in it adds that"
    ),
    Remark.MAYBE_AFTER_THE_CLONE: lambda release: (
        f"the clone lacks {release}, so a commit after its main may be the cause instead"
    ),
    Remark.FLAKY: lambda failures, runs: f"it is flaky: {failures} of {runs} fresh runs fail",
    Remark.FLIPS: lambda pair: _experiment(pair, flips=True),
    Remark.DOES_NOT_FLIP: lambda pair: _experiment(pair, flips=False),
    Remark.NOT_REPEATED: lambda: "it made the difference, but that was not confirmed in enough fresh runs",
    Remark.STOPS_PASSING: lambda: "it stops passing here, though with another failure than at the new end",
    Remark.STARTS_PASSING: lambda: "it starts passing here, after another failure than at the old end",
    Remark.THIRD_WAY: lambda shas, label: (
        f"{_stretch(shas)} it gives {label}, which may be another bug or this one reworded"
    ),
    Remark.CANNOT_TELL: lambda shas, verdict: (
        f"{_stretch(shas)} {'its failure varies' if verdict is Verdict.BUG else f'it is {verdict}'}"
    ),
    Remark.TWINS: lambda shas: f"a part of its change is also made or undone by {_short(shas)}",
    Remark.NEEDS_OTHERS: lambda pair: (
        f"{_short(pair.experiment.after)} later does the same"
        if pair.revert
        else f"it needs {_short(pair.experiment.after)} too, which came earlier"
    ),
    Remark.OTHER_LIBRARIES: lambda: "it and its parent ran on different libraries",
    Remark.NOT_EXACT: lambda stop: f"it and its parent did not both run: {_STOPS[stop]}",
    Remark.MAY_NOT_LAST: lambda end: (
        f"taking it out of {end} does not give the old outcome, so a later commit may do the same"
    ),
    Remark.LASTING_UNCHECKED: lambda end, stop: (
        f"whether it is still the cause in {end} was not checked: {_STOPS[stop]}"
    ),
    Remark.END_DIFFERS: lambda: "an end does not do what its commit does",
    Remark.OWN_COMMITS: lambda old: f"{old} has commits of its own, which may be the difference instead",
    Remark.BRANCH_DID_IT: lambda label, old: (
        f"main already gave {label} where {old} branched off, so it is that branch's doing"
    ),
    Remark.BUILDS_DIFFER: lambda sha, profiles: (
        f"a {' or '.join(profiles)} build of {sha[:10]} does not do what its wheel does"
    ),
    Remark.FAITHFUL_BUILDS: lambda sha, profile: (
        f"a {profile} build of {sha[:10]} does not do what its wheel does, so release builds were used"
    ),
    Remark.OUTSIDE_THE_SOURCE: lambda: (
        "the cause may lie outside TVM's source, such as in the wheel's LLVM or Z3"
    ),
    Remark.MERGE_CANNOT_TELL: lambda stop: (
        f"it is a merge, and its branch cannot tell: {_because(stop, 'its tip is of neither side')}"
    ),
    Remark.MERGE_FROM_ITS_START: lambda: "it is a merge, and its branch behaved in this way from its start",
    Remark.MERGE_NEEDS_BOTH: lambda: "it is a merge, and each of its parents alone gives the old outcome",
    Remark.CAME_WITH_MERGE: lambda sha: f"it came with the merge {sha[:10]}",
    Remark.UNPROVEN_ON_MAIN: lambda sha, stop: (
        f"it is a copy of {sha[:10]} on main, which is not proven there: "
        f"{_because(stop, 'it does not make this change')}"
    ),
    Remark.SUBMODULE_UNREACHABLE: lambda path, why: f"it moves {path}, whose commits cannot be had: {why}",
    Remark.SUBMODULE_NOT_SEARCHED: lambda path, stop: (
        f"it moves {path}, where no commit can be named: {_because(stop, 'its ends do not differ')}"
    ),
    Remark.SUBMODULE_IS_INNOCENT: lambda sha, path: f"it moves {path}, but does the same with the old pin",
    Remark.ONLY_TOGETHER: lambda sha, path: (
        f"the change inside {path} and the rest of {sha[:10]} only work together"
    ),
}
