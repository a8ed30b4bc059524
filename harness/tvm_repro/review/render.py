"""A review in words: one sentence, then the lists behind it, for a terminal or as Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style

from tvm_repro.reports.answer import tvm_names
from tvm_repro.reports.text import code_span, one_line, quoted
from tvm_repro.reports.wording import Quote, counted, listed
from tvm_repro.review.model import CLAIMED, Effect, Finding, Review, Role

_MOST_LISTED = 15
_LONGEST_DETAIL = 300
_Section = tuple[str, Sequence[tuple[str, str | None]]]
"""A heading of ours, over names that may each have a detail."""


def sentence(review: Review, quote: Quote) -> str:
    change = quote(review.change)
    if review.runs_nothing:
        return f"{change} changes no code of TVM and no Python test, so there is nothing to run."
    if not review.pair:
        return f"No answer for {change}: it could not be run on any TVM."
    where = f"On {tvm_names([review.pair.release], quote)}" if review.pair.release else "On its own base"
    clauses = [*_claims(review, quote), *_damage(review, quote)]
    if review.having(Effect.BROKEN):
        clauses = [*_damage(review, quote), *_claims(review, quote)]
    return f"{where}, {change} {'; '.join(clauses)}."


def terminal(review: Review) -> str:
    lines = [style(one_line(sentence(review, quoted)), bold=True), "", *_facts(review, one_line)]
    for heading, items in _sections(review):
        lines += ["", style(heading, bold=True)]
        for name, detail in items[:_MOST_LISTED]:
            lines += [
                f"  {one_line(name)}",
                *([f"    {one_line(detail)[:_LONGEST_DETAIL]}"] if detail else []),
            ]
        lines += [f"  {more}" for more in _more(items)]
    return "\n".join([*lines, *(f"\nRepeat: {one_line(command)}" for command in _command(review))]).rstrip()


def markdown(review: Review) -> str:
    """All that follows the sentence."""
    parts = ["\n".join(f"- {fact}" for fact in _facts(review, code_span))]
    for heading, items in _sections(review):
        lines = [
            f"- {code_span(name[:_LONGEST_DETAIL])}"
            + (f": {code_span(detail[:_LONGEST_DETAIL])}" if detail else "")
            for name, detail in items[:_MOST_LISTED]
        ]
        parts.append("\n".join([f"**{heading}**", "", *lines, *(f"- {more}" for more in _more(items))]))
    parts += [f"Repeat: {code_span(command)}" for command in _command(review)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _claims(review: Review, quote: Quote) -> Iterator[str]:
    own = [each for each in review.findings if each.role is Role.OWN]
    if fixed := review.having(Effect.FIXED):
        yield f"fixes {_described(fixed, quote)}"
    if failing := review.having(Effect.FAILS, *CLAIMED):
        yield f"leaves {_described(failing, quote)} failing"
    if not own:
        yield "has no test of its own"
    elif not review.having(Effect.FIXED, Role.OWN):
        if passing := review.having(Effect.PASSES, Role.OWN):
            yield f"passes {_described(passing, quote)}, but so does TVM without it, which proves nothing"
        elif unknown := review.having(Effect.NO_ANSWER, Role.OWN):
            yield f"gets no answer from {_described(unknown, quote)}"


def _damage(review: Review, quote: Quote) -> Iterator[str]:
    passing = review.having(Effect.PASSES, Role.EXISTING)
    if broken := review.having(Effect.BROKEN):
        yield f"breaks {_described(broken, quote)}"
    elif reached := sum(each.reached for each in passing):
        yield f"breaks nothing, in {counted(reached, 'existing test')} seen to run the changed code"
    elif passing:
        yield f"breaks none of {counted(len(passing), 'existing test')}, but none was seen to run its code"
    elif review.pair and review.pair.before != review.pair.after:
        yield "was checked by no existing test"
    if unclear := review.having(Effect.UNCLEAR):
        yield f"is unclear on {_described(unclear, quote)}"


def _described(findings: Sequence[Finding], quote: Quote) -> str:
    parts = []
    if own := [each for each in findings if each.role is Role.OWN]:
        parts.append(f"its test {quote(_short(own[0]))}" if len(own) == 1 else f"{len(own)} of its tests")
    parts += [f"the repro {quote(each.name)}" for each in findings if each.role is Role.NAMED]
    if others := [each for each in findings if each.role is Role.EXISTING]:
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        parts.append(quote(_short(others[0])) + more)
    return listed(parts)


def _short(finding: Finding) -> str:
    return (finding.name.partition("::")[2] or finding.name)[:100]


def _facts(review: Review, quote: Quote) -> Iterator[str]:
    if review.subject:
        yield f"Change: {quote(review.subject[:_LONGEST_DETAIL])}"
    if review.reason:
        yield f"Why: {quote(review.reason[:2000])}"
    if pair := review.pair:
        base = f"the change's base, {quote(review.base[:10])}"
        far = f" The clone cannot tell how far that is from {base}."
        if pair.distance is not None:
            far = f" That is {counted(pair.distance, 'commit')} from {base}." if pair.release else ""
        yield f"Ran on: {quote(pair.method[:_LONGEST_DETAIL])}.{far}"
        existing = [each for each in review.findings if each.role is Role.EXISTING]
        useless = sum(each.effect in (Effect.FAILS, Effect.NO_ANSWER) for each in existing)
        reached = sum(each.reached for each in existing)
        yield (
            f"Existing tests: {len(existing):,} ran, {reached:,} of them through the changed code; "
            f"{useless:,} were skipped or fail without the change too. Left out: {len(review.left_out):,}."
        )
    yield from (f"Note: {quote(note[:_LONGEST_DETAIL])}" for note in review.notes[:_MOST_LISTED])


def _sections(review: Review) -> Iterator[_Section]:
    proving = {each.name.partition("[")[0] for each in review.having(Effect.FIXED)}
    idle = [
        each for each in review.having(Effect.PASSES, *CLAIMED) if each.name.partition("[")[0] not in proving
    ]
    groups = {
        "Breaks": review.having(Effect.BROKEN),
        "Fails before, passes after": review.having(Effect.FIXED),
        "Still fails": review.having(Effect.FAILS, *CLAIMED),
        "Unclear, and not counted as broken (--exact builds the change's own base)": review.having(
            Effect.UNCLEAR
        ),
        "Passes without the change too, so it proves nothing": idle,
        "No answer": review.having(Effect.NO_ANSWER, *CLAIMED),
    }
    for heading, findings in groups.items():
        if findings:
            yield heading, [(each.name, each.detail) for each in findings]
    if review.uncovered:
        yield (
            "Changed lines that no test ran",
            [(path, _spans(lines)) for path, lines in review.uncovered.items()],
        )


def _spans(lines: Sequence[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _more(items: Sequence[object]) -> list[str]:
    return [f"and {len(items) - _MOST_LISTED} more, in review.json"] if len(items) > _MOST_LISTED else []


def _command(review: Review) -> list[str]:
    telling = [*review.having(Effect.BROKEN), *review.having(Effect.FIXED)]
    return [each.command for each in telling[:1] if each.command]
