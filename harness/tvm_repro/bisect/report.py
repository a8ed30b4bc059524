"""From a finding to its place in the report."""

from dataclasses import replace

from tvm_repro.bisect import wording
from tvm_repro.bisect.adapters.clues import hangs
from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.hosts import spec_of
from tvm_repro.bisect.adapters.prober import Subject
from tvm_repro.bisect.core.finding import Finding
from tvm_repro.bisect.core.probes import PASSING, STATED, Method, Pair, Sides, Target
from tvm_repro.environments.series import Diff, Series
from tvm_repro.environments.specs import Spec
from tvm_repro.passes.locate import stages
from tvm_repro.reports import files
from tvm_repro.reports.model import Bisection, Change, Probe, Suspect
from tvm_repro.runs.matrix import command_for
from tvm_repro.runs.workbench import Workbench


def probed(subject: Subject, finding: Finding) -> dict[Target, Pair | None]:
    """The targets that bear on a finding, in the order that they ran, each with its experiment."""
    pairs = [
        pair for pair in subject.log.pairs if any(pair.commits[0] in each.places for each in finding.ranges)
    ]
    if not finding.ranges:
        pairs = list(subject.log.pairs)
    patched = {target: pair for pair in reversed(pairs) for target in (pair.start, pair.end) if target.patch}

    def bears(target: Target) -> bool:
        if target in patched or target in finding.ends:
            return True
        if not finding.ranges:
            return target in subject.ends.all
        return any(commits.place_of(target) is not None for commits in finding.ranges)

    return {target: patched.get(target) for target in filter(bears, subject.log.results)}


def bisection_of(bench: Workbench, graph: CommitGraph, subject: Subject, finding: Finding) -> Bisection:
    case, sides, facts = subject.case, finding.sides, subject.facts
    inner = finding.ranges[-1].submodule if finding.ranges else None
    homes = {step.sha: each.submodule for each in finding.ranges for step in each.steps}
    hosts = {*finding.ends, *(pair.experiment.host for pair in subject.log.pairs)}
    suspects = [
        facts.suspects.get(each, ()) for each in finding.ranges if each.submodule == finding.submodule
    ]
    return Bisection(
        case.repro,
        case.name,
        _change(subject, finding) if finding.commits else "none",
        finding.evidence,
        finding.commits,
        finding.confidence,
        tuple(_probe(subject, finding, target, pair) for target, pair in probed(subject, finding).items()),
        old=str(finding.ends[0]),
        new=str(finding.ends[-1]),
        before=sides.old.label if sides else "",
        after=sides.new.label if sides else "",
        span=len(finding.ranges[0].steps) if finding.ranges else 0,
        details=tuple(graph.describe(finding.commits, finding.submodule, finding.evidence != "range")),
        suspects=_suspects(finding, suspects),
        reason="; ".join([*wording.reason(finding, subject.log), *_shim_notes(subject, finding)]) or None,
        command=_command(bench, subject, finding),
        stage=_stage(bench, subject, finding),
        leads=tuple(
            Suspect(
                sha,
                graph.commit(sha).subject,
                tuple(map(wording.sentence, notes)),
                graph.link(sha, homes.get(sha, inner)),
            )
            for sha, notes in finding.leads
        ),
        conflicts=sum(host in hosts and sha in homes for host, sha in facts.experiments.conflicts),
        method=_method(subject, finding),
        submodule=finding.submodule.path if finding.submodule else None,
        pin=finding.pin,
    )


def _suspects(finding: Finding, lists: list[tuple[Suspect, ...]]) -> tuple[Suspect, ...]:
    """Those of the range that the answer lies in."""
    holding = (each for each in lists if any(suspect.sha in finding.commits for suspect in each))
    return next(holding, lists[0] if lists else ())


def _change(subject: Subject, finding: Finding) -> Change:
    assert finding.sides
    old, new = finding.sides
    failure = new if old == PASSING else old
    # Where a case states its failure, another one neither breaks nor fixes it.
    if PASSING not in (old, new) or (subject.case.metadata.states_failure and failure.key != STATED):
        return "changed"
    return "broke" if old == PASSING else "fixed"


def _method(subject: Subject, finding: Finding) -> str | None:
    """The least faithful of the ways in which the change was carried."""
    if not finding.pairs:
        return None
    words = wording.METHODS[max((pair.method for pair in finding.pairs), key=lambda method: method.value)]
    if not all(pair.whole or pair.method is Method.CUT for pair in finding.pairs):
        words += ", in its Python alone"
    overlaid = any(subject.log.results[pair.end].native == "overlay" for pair in finding.pairs)
    return f"{words}, in an overlay" if overlaid else words


def _probe(subject: Subject, finding: Finding, target: Target, pair: Pair | None) -> Probe:
    log = subject.log
    result, behaviour = log.results[target], log.behaviour(target)
    commits = pair.commits if pair else (target.commit,)
    known = finding.ranges[0].places if finding.ranges else {}
    places = [known[commit] for commit in commits if commit in known]
    sides = finding.sides or Sides(first := log.behaviour(finding.ends[0]) or PASSING, first)
    bound = target in finding.ends or target in subject.ends.all
    method = wording.METHODS[pair.method] if pair and pair.method is not Method.DIFF else None
    return Probe(
        ("revert" if pair.revert else "apply") if pair else "bound" if bound else "commit",
        pair.name(target) if pair else str(target),
        result.verdict,
        sides.of(result),
        commits,
        max(places, default=0 if known and target == finding.ends[0] else None),
        behaviour.label if behaviour and behaviour != PASSING else None,
        "; ".join(filter(None, [method, result.reason])) or None,
        result.native,
        len(result.runs),
    )


def _command(bench: Workbench, subject: Subject, finding: Finding) -> str:
    """What runs the TVMs of the proof again."""
    if not (specs := [_typed(bench, subject, target) for target in finding.proof]):
        return ""
    if finding.evidence == "exact" and finding.commits and not finding.submodule:
        for number, suffix in enumerate(("^", "")):
            name = f"{finding.proof[number].profile or 'git'}:{finding.commits[0][:10]}{suffix}"
            specs[number] = replace(specs[number], name=name)
    results = subject.log.results
    repeat = max((results[target].fresh for target in finding.proof if target in results), default=1)
    return command_for(bench.settings, subject.case, specs, repeat if finding.confidence < 1 else 1)


def _typed(bench: Workbench, subject: Subject, target: Target) -> Spec:
    """The spec as a user would type it. An experiment's diff is saved for that."""
    host = spec_of(target.host)
    plain, series = Spec(str(host), host.base), subject.facts.experiments.spec(target).series
    if not (target.patch and series and isinstance(diff := series.steps[-1], Diff)):
        return plain
    out = bench.settings.out
    files.write(path := out / "transplants" / diff.name, diff.text, out)
    return plain.patched(Series(str(path), (diff,)))


def _shim_notes(subject: Subject, finding: Finding) -> list[str]:
    """Within a pair, a shim might be what makes the difference."""
    shims = [subject.outcomes[target].shims for target in finding.proof if target in subject.outcomes]
    differing = {
        shim for one, other in zip(shims[::2], shims[1::2], strict=False) for shim in {*one} ^ {*other}
    }
    if not differing or finding.evidence == "range" or not finding.commits:
        return []
    return [f"only one side ran with the shims {', '.join(sorted(differing))}"]


def _stage(bench: Workbench, subject: Subject, finding: Finding) -> str | None:
    log = subject.log
    failing = [target for target in finding.ends if log.behaviour(target) not in (None, PASSING)]
    if not (finding.commits and failing) or log.halted_at:
        return None
    if log.results[failing[-1]].run_seconds > log.seconds_left:
        return None
    outcome = bench.runner.one(subject.job(failing[-1]))
    return stages(bench.runner, [outcome], hangs=hangs(outcome))[0]
