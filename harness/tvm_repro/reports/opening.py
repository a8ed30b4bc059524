"""The sentence that a report opens with, whatever it holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tvm_repro.reports.answer import answer, base_of, is_plain, tvm_names
from tvm_repro.reports.model import Cell, Report
from tvm_repro.reports.versions import releases_among
from tvm_repro.reports.wording import TRENDS, Quote, counted, headline, in_order, listed
from tvm_repro.verdicts.verdict import Verdict

_MOST_HEADLINES = 3


def opening(report: Report, quote: Quote) -> str:
    cells = [cell for cell in report.cells if not cell.control] or list(report.cells)
    if report.shifts:
        clauses = [*_since_the_baseline(report), *_searches(report, quote)]
    elif not cells:
        clauses = list(_searches(report, quote)) or ["Nothing ran"]
    elif len({cell.repro for cell in cells}) == 1 and all(map(_is_reported_bug, cells)):
        return answer(report, quote)
    elif len({cell.name for cell in cells}) == 1:
        clauses = [*_one_case(cells, quote), *_searches(report, quote)]
    else:
        clauses = [*_many_cases(report, cells, quote), *_searches(report, quote)]
    return "; ".join(clauses) + "."


def says_all(report: Report) -> bool:
    """Whether the opening is the headline of the only bisection, which then needs none of its own."""
    return len(report.bisections) == 1 and not report.cells


def newest(report: Report) -> str | None:
    """The column of the newest release, or else the last that is not patched."""
    columns = report.columns()
    return next(reversed(releases_among(columns) or list(filter(is_plain, columns)) or columns), None)


def _is_reported_bug(cell: Cell) -> bool:
    """A test's repro is its file."""
    return cell.expected and not cell.control and not cell.repro.endswith(".py")


def _since_the_baseline(report: Report) -> Iterator[str]:
    trends = Counter(str(trend) for trend, _ in {(shift.trend, shift.name) for shift in report.shifts})
    news = (f"{words.lower()} ({trends[trend]})" for trend, words in TRENDS.items() if trend in trends)
    changed = counted(len({shift.name for shift in report.shifts}), "case")
    yield f"Since the baseline, {changed} changed: {', '.join(news)}"


def _searches(report: Report, quote: Quote) -> Iterator[str]:
    found = in_order(report.bisections)
    if len(found) > _MOST_HEADLINES or len({each.name for each in found}) > 1:
        named = sum(each.proven and bool(each.commits) for each in found)
        yield f"{named} of {len(found)} searches prove a commit"
    elif found:
        yield f"{quote(found[0].name)}: {headline(found[0], quote)}"
        yield from (headline(each, quote) for each in found[1:])


def _one_case(cells: Sequence[Cell], quote: Quote) -> list[str]:
    columns = defaultdict(list)
    for cell in cells:
        if cell.verdict is Verdict.FLAKY:
            columns["fails in some runs"].append(cell.tvm)
        elif cell.verdict.answers:
            columns["fails" if cell.fails else "passes"].append(cell.tvm)
        else:
            columns["no answer"].append(cell.tvm)
    order = [words for words in ("fails", "fails in some runs", "passes", "no answer") if words in columns]
    first, *rest = (f"{words} on {tvm_names(columns[words], quote)}" for words in order)
    if order == ["no answer"] and cells[0].reason:
        first += f" ({quote(cells[0].reason)})"
    return [first[0].upper() + first[1:], *rest]


def _many_cases(report: Report, cells: Sequence[Cell], quote: Quote) -> Iterator[str]:
    answering = {cell.tvm for cell in cells if cell.verdict.answers}
    column = (
        newest(Report(cells=tuple(cell for cell in cells if cell.tvm in answering))) or newest(report) or ""
    )
    there = [cell for cell in cells if cell.tvm == column]
    failing = sum(cell.fails for cell in there)
    passing = sum(cell.verdict is Verdict.PASS for cell in there)
    parts = [_doing(failing, "fails", "fail"), _doing(passing, "passes", "pass")]
    if unknown := len(there) - failing - passing:
        parts.append(_doing(unknown, "has no answer", "have no answer"))
    yield f"Of {counted(len(there), 'case')} on {tvm_names([column], quote)}, {listed(parts)}"
    by_place = {(cell.name, cell.tvm): cell for cell in cells}
    effects: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        if before := by_place.get((cell.name, base_of(cell) or "")):
            effects[cell.tvm][effect(before, cell) or ""] += 1
    for tvm, count in list(effects.items())[-_MOST_HEADLINES:]:
        yield f"{quote(tvm)} fixes {count['fixed']} and breaks {count['broken']}"


def effect(before: Cell, after: Cell) -> str | None:
    """What a patch does to a case: `fixed`, `broken`, `changed`, or nothing."""
    if before.fails and after.verdict is Verdict.PASS:
        return "fixed"
    if before.verdict is Verdict.PASS and after.fails:
        return "broken"
    return "changed" if before.verdict is not after.verdict else None


def _doing(number: int, singular: str, plural: str) -> str:
    return f"{number:,} {singular if number == 1 else plural}"
