"""Words that several formats share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tvm_repro.reports.model import Bisection, Cell, Probe, Suspect
from tvm_repro.verdicts.verdict import Verdict

Quote = Callable[[str], str]
"""Makes the text of others safe in one format."""

MEANINGS = {
    Verdict.PASS: "works",
    Verdict.BUG: "fails (as reported, if the case states a failure)",
    Verdict.DIFFERENT: "still fails, with another message",
    Verdict.INCOMPATIBLE: "uses an API that this TVM lacks",
    Verdict.INVALID: "cannot tell, for a reason in the script",
    Verdict.FLAKY: "repeated runs disagree",
    Verdict.TIMEOUT: "ran out of time",
    Verdict.LIMIT: "ran out of memory, disk or processes",
    Verdict.UNBUILDABLE: "this TVM does not build",
    Verdict.CONFLICT: "the patch does not apply",
    Verdict.ERROR: "the machine failed",
}
EVIDENCE = {
    "exact": "the commit and its parent both ran, and differ",
    "transplant": "with its change the old side gives the new outcome, and without it the new gives the old",
    "likely": "shown in one direction only",
    "range": "no experiment singles out a commit",
}
TRENDS = {
    "broke": "Broke",
    "changed": "Fails in a new way",
    "fixed": "Fixed",
    "stale": "Went stale",
    "unanswered": "No longer answers",
    "revived": "Answers again",
}
_MOST_NAMES = 5
_MOST_LEADS = 3


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Iterable[str]) -> str:
    """As in `a, b and c`. Each comes once, and a long list is cut."""
    shown = list(dict.fromkeys(names))
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def finding(found: Bisection) -> str:
    """What a bisection found, such as `broken by 59af03c718`. It holds no text of others."""
    if found.change == "none":
        return "no change" if found.proven else "no answer"
    verb, joint = _verb(found)
    if found.evidence == "range":
        return f"{verb} within a range of {counted(len(found.commits), 'commit')}"
    if not found.proven:
        return f"{verb}, likely {joint} {found.commits[0][:10]}"
    return f"{verb} {joint} {found.commits[0][:10]}"


def headline(found: Bisection, quote: Quote) -> str:
    """The whole answer as one clause: the commit, its subject and pull request, and how sure that is."""
    if found.change == "none" and found.proven:
        return f"no change between {quote(found.old)} and {quote(found.new)}" if found.old else "no change"
    if found.change != "none" and found.evidence != "range":
        return f"{finding(found)}{naming(found, quote)}"
    why = f" ({quote(found.reason)})" if found.change == "none" and found.reason else ""
    return f"{finding(found)}{why}{best_leads(found, quote)}"


def best_leads(found: Bisection, quote: Quote) -> str:
    """What follows a range, or an open answer."""
    best = [f"{lead.sha[:10]} {quote(lead.subject)}" for lead in leads(found)[:_MOST_LEADS]]
    if not best:
        return ""
    return f"; the best {'lead is' if len(best) == 1 else 'leads are'} {listed(best)}"


def naming(found: Bisection, quote: Quote) -> str:
    """What follows the sha of a named commit."""
    words = ""
    if found.details:
        commit = found.details[0]
        words += f" {quote(commit.subject)}"
        # A link marks the pull request as mentioned, so a mere candidate gets none.
        if commit.pull_request and found.proven:
            words += f" ({commit.pull_request})"
    if found.submodule and found.pin:
        words += f" in {quote(found.submodule)}, which TVM took in {found.pin[:10]}"
    if not found.proven:
        return f"{words}, which is not proven"
    proof = "by running it and its parent" if found.evidence == "exact" else "by applying and by reverting it"
    return f"{words}, proven {proof}{_confidence(found)}"


def leads(found: Bisection) -> Sequence[Suspect]:
    """Where to look first when no commit is named: what experiments point to, or else the suspects."""
    if found.evidence != "range":
        return ()
    return found.leads or [each for each in found.suspects if each.sha in found.commits][:_MOST_LEADS]


def facts(found: Bisection, quote: Quote) -> Iterator[tuple[str, str]]:
    """The labelled lines under a bisection's headline."""
    if found.old:
        yield "Searched", f"{quote(found.old)} to {quote(found.new)}, with {effort(found)}"
    if found.change != "none":
        yield "Before", quote(found.before)
        yield "After", quote(found.after)
        yield "Evidence", support(found)
    if found.evidence != "range":
        for commit in found.details[1:]:
            yield "Also", f"{commit.sha[:10]} {quote(commit.subject)}"
        for commit in found.details:
            yield from (("Copied to a release branch", copy[:10]) for copy in commit.copies)
            yield from (("Moves", quote(pin)) for pin in commit.pins)
    # The headline of an open answer has the reason.
    note = found.reason if found.change != "none" or found.proven else None
    rest = {"Method": found.method, "Stage": found.stage, "Note": note, "Check": found.command}
    yield from ((label, quote(text)) for label, text in rest.items() if text)


def meanings(cells: Iterable[Cell]) -> dict[Verdict, str]:
    """A legend for those verdicts among the cells that do not explain themselves."""
    present = {cell.verdict for cell in cells} - {Verdict.PASS, Verdict.BUG}
    return {verdict: meaning for verdict, meaning in MEANINGS.items() if verdict in present}


def support(found: Bisection) -> str:
    """How well a finding is supported."""
    return f"{found.evidence}: {EVIDENCE[found.evidence]}{_confidence(found)}"


def effort(found: Bisection) -> str:
    """What a search cost."""
    parts = [counted(len(probes_run(found)), "probe")]
    if conflicts := found.conflicts + len(found.probes) - len(probes_run(found)):
        parts.append(f"{counted(conflicts, 'experiment')} that did not apply")
    parts.append(counted(found.native_builds, "build") if found.native_builds else "no build")
    if found.units_compiled:
        parts.append(f"{counted(found.units_compiled, 'unit')} compiled")
    return ", ".join(parts)


def probes_run(found: Bisection) -> list[Probe]:
    return [probe for probe in found.probes if probe.verdict is not Verdict.CONFLICT]


def probe_outcome(probe: Probe) -> str:
    if probe.side == "other" and probe.verdict is not Verdict.PASS:
        return "fails in a third way"
    return str(probe.verdict)


def in_order(bisections: Sequence[Bisection]) -> list[Bisection]:
    """Case by case, with the change at which each stopped passing first."""
    places = {name: place for place, name in enumerate(dict.fromkeys(found.name for found in bisections))}
    return sorted(bisections, key=lambda found: (places[found.name], not _stops_passing(found)))


def _stops_passing(found: Bisection) -> bool:
    return found.change == "broke" or (found.change == "changed" and found.before == "pass")


def _verb(found: Bisection) -> tuple[str, str]:
    if found.change != "changed":
        return ("broken" if found.change == "broke" else "fixed"), "by"
    if found.before == "pass":
        return "stops passing", "at"
    return ("starts to pass" if found.after == "pass" else "fails in a new way"), "at"


def _confidence(found: Bisection) -> str:
    return f", with {int(found.confidence * 1000) / 10}% confidence" if found.confidence < 1 else ""
