"""The answer to one bug report, in one sentence. It claims only what ran."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tvm_repro.reports.model import Bisection, Cell, Report
from tvm_repro.reports.text import code_span
from tvm_repro.reports.versions import releases_among
from tvm_repro.reports.wording import MEANINGS, Quote, best_leads, counted, headline, in_order, listed, naming
from tvm_repro.verdicts.verdict import Verdict

_MOST_CLAUSES = 10
_UNSTATED = "but states no failure to expect"
_PULL = re.compile(r"pr:\d+")
_STILL_FAILS = MEANINGS[Verdict.DIFFERENT]


def answer(report: Report, quote: Quote = code_span) -> str:
    """For a report on one repro."""
    cells = [cell for cell in report.cells if not cell.control]
    stated = {cell.name for cell in cells if cell.expected}
    confirmed = [cell for cell in cells if cell.expected and cell.verdict is Verdict.BUG]
    # A bug that no column has may still have been seen by a bisect, such as on main.
    confirmed = confirmed or [
        Cell(found.repro, found.case, probe.tvm, probe.verdict)
        for found in report.bisections
        for probe in found.probes
        if found.name in stated and probe.verdict is Verdict.BUG and probe.kind in ("bound", "commit")
    ]
    controls = {cell.name for cell in report.cells if cell.control}
    searches = [
        found for found in in_order(report.bisections) if found.commits and found.name not in controls
    ]
    clauses = [
        *(_reproduced(report, cells, confirmed, quote) if confirmed else _unconfirmed(cells, quote)),
        *(_found(found, stated, quote) for found in searches),
        *_remedies(cells, confirmed, quote),
    ]
    return "; ".join(list(dict.fromkeys(clauses))[:_MOST_CLAUSES]) + "."


def tvm_names(tvms: Iterable[str], quote: Quote) -> str:
    """A release's version needs no quoting."""
    return listed(
        tvm if re.fullmatch(r"[0-9][0-9a-z.]*", tvm) and releases_among([tvm]) else quote(tvm) for tvm in tvms
    )


def is_plain(tvm: str) -> bool:
    """Whether a column is a TVM without a change that is being tried."""
    return "+" not in tvm and not _PULL.fullmatch(tvm)


def base_of(cell: Cell) -> str | None:
    """The column without the patch or pull request that this cell's has."""
    if cell.patches:
        return cell.tvm.removesuffix(f"+{cell.patches}")
    return f"{cell.tvm}^" if _PULL.fullmatch(cell.tvm) else None


def _reproduced(
    report: Report, cells: Sequence[Cell], confirmed: Sequence[Cell], quote: Quote
) -> Iterator[str]:
    failing = list(dict.fromkeys(cell.tvm for cell in confirmed))
    cases, hit = {cell.name for cell in cells}, {cell.name for cell in confirmed}
    share = f", in {len(hit)} of {len(cases)} cases" if hit != cases else ""
    yield f"Reproduces on {_where(failing, releases_among(report.columns()), quote)}{share}"
    if doubts := [c.tvm for c in report.cells if c.control and c.tvm in failing and c.fails]:
        yield f"a control also fails on {tvm_names(doubts, quote)}"
    # A reader takes silence about a TVM to mean that the bug is gone there.
    rest = [cell for cell in cells if cell.tvm not in failing and base_of(cell) not in failing]
    if reworded := [cell.tvm for cell in rest if cell.verdict is Verdict.DIFFERENT]:
        yield f"{_STILL_FAILS}, on {tvm_names(reworded, quote)}"
    if flaky := [cell.tvm for cell in rest if cell.verdict is Verdict.FLAKY]:
        yield f"repeated runs disagree on {tvm_names(flaky, quote)}"
    rest = [cell for cell in rest if cell.name in hit and cell.tvm not in (*reworded, *flaky)]
    if passing := [tvm for tvm in _passing(rest) if is_plain(tvm)]:
        yield f"passes on {tvm_names(passing, quote)}"
    if untested := [cell.tvm for cell in rest if not cell.verdict.answers]:
        yield f"no answer on {tvm_names(untested, quote)}"


def _where(failing: Sequence[str], releases: Sequence[str], quote: Quote) -> str:
    first = next((number for number, release in enumerate(releases) if release in failing), len(releases))
    later = releases[first:]
    others = [tvm for tvm in failing if tvm not in releases]
    if len(later) > 1 and set(later) <= set(failing):
        also = f", and on {tvm_names(others, quote)}" if others else ""
        return f"{tvm_names(later[:1], quote)} and later (tried up to {tvm_names(later[-1:], quote)}){also}"
    return tvm_names([*(release for release in later if release in failing), *others], quote)


def _unconfirmed(cells: Sequence[Cell], quote: Quote) -> Iterator[str]:
    def where(verdict: Verdict, expected: bool) -> list[str]:
        return [cell.tvm for cell in cells if (cell.verdict, cell.expected) == (verdict, expected)]

    passing = _passing(cells)
    if unstated := where(Verdict.BUG, False) + where(Verdict.FLAKY, False):
        yield f"Not confirmed: the script fails on {tvm_names(unstated, quote)}, {_UNSTATED}"
    elif flaky := where(Verdict.FLAKY, True):
        yield f"Not confirmed: repeated runs disagree on {tvm_names(flaky, quote)}"
    elif different := where(Verdict.DIFFERENT, True):
        yield f"Not confirmed: it fails on {tvm_names(different, quote)}, but not in the reported way"
    elif passing and all(cell.expected for cell in cells):
        yield f"Does not reproduce on {tvm_names(passing, quote)}"
    elif passing:
        yield f"Not confirmed: the script passes on {tvm_names(passing, quote)}, {_UNSTATED}"
    else:
        why = next((f" ({quote(cell.reason)})" for cell in cells if cell.reason), "")
        yield f"No answer: the repro could not be tested{why}"
        return
    if passing and any(cell.fails for cell in cells):
        yield f"passes on {tvm_names(passing, quote)}"
    if untested := [cell.tvm for cell in cells if not cell.verdict.answers]:
        yield f"no answer on {tvm_names(untested, quote)}"


def _found(found: Bisection, stated: set[str], quote: Quote) -> str:
    """Blame needs proof, and that the failing side is the reported failure."""
    commit = found.commits[0][:10]
    if found.evidence == "range":
        return f"the outcome changes within {counted(len(found.commits), 'commit')}{best_leads(found, quote)}"
    if not found.proven:
        return f"the outcome may change at {commit}{naming(found, quote)}"
    if found.change == "changed":
        return headline(found, quote)
    side = "new" if found.change == "broke" else "old"
    reported = any(probe.side == side and probe.verdict is Verdict.BUG for probe in found.probes)
    if not reported or found.name not in stated:
        return f"the outcome changes at {commit}{naming(found, quote)}"
    return headline(found, quote) + (f" (stage: {quote(found.stage)})" if found.stage else "")


def _remedies(cells: Sequence[Cell], confirmed: Sequence[Cell], quote: Quote) -> Iterator[str]:
    """What each pull request and patch series does to the cases that fail without it."""
    verdicts = {(cell.name, cell.tvm): cell.verdict for cell in cells}
    for tvm, column in {cell.tvm: cell for cell in cells}.items():
        if not (base := base_of(column)):
            continue
        place, remedy = "", f"pull request {tvm[3:]}"
        if column.patches:
            place, remedy = f"on {tvm_names([base], quote)}, ", f"the patch {quote(column.patches)}"
        after = [verdicts.get((cell.name, tvm)) for cell in confirmed if cell.tvm == base]
        if fixed := after.count(Verdict.PASS):
            yield f"{place}{remedy} fixes {'it' if fixed == len(after) else f'{fixed} of {len(after)} cases'}"
        elif Verdict.BUG in after:
            yield f"{place}{remedy} does not fix it"
        elif Verdict.DIFFERENT in after:
            yield f"{place}with {remedy} it {_STILL_FAILS}"
        elif after:
            yield f"{place}there is no answer with {remedy}"


def _passing(cells: Iterable[Cell]) -> list[str]:
    """The TVMs on which all of these pass."""
    passes: dict[str, bool] = {}
    for cell in cells:
        passes[cell.tvm] = passes.get(cell.tvm, True) and cell.verdict is Verdict.PASS
    return [tvm for tvm, passed in passes.items() if passed]
