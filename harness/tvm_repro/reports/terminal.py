"""The report for a terminal. click drops the colours where they are not wanted."""

from collections import defaultdict
from collections.abc import Iterator

from click import style

from tvm_repro.reports.model import Bisection, Cell, Report, alike, remarks
from tvm_repro.reports.opening import opening, says_all
from tvm_repro.reports.text import one_line, quoted
from tvm_repro.reports.wording import TRENDS, facts, headline, in_order, leads, listed, meanings
from tvm_repro.verdicts.verdict import Verdict

_COLOURS = {
    Verdict.PASS: "green",
    Verdict.BUG: "red",
    Verdict.DIFFERENT: "magenta",
    Verdict.ERROR: "bright_red",
}
_MOST_COMMITS = 10


def render(report: Report) -> str:
    sentence = [style(one_line(opening(report, quoted)), bold=True)]
    searches = (_bisection(found, titled=not says_all(report)) for found in in_order(report.bisections))
    parts = [sentence, _shifts(report), *searches, _grid(report), _remarks(report)]
    return "\n\n".join(filter(None, ("\n".join(part) for part in parts)))


def _grid(report: Report) -> Iterator[str]:
    if not report.cells:
        return
    columns = report.columns()
    rows = {_label(name, row): row for name, row in report.rows().items()}
    first = max(map(len, ["case", *rows]))
    widths = [max(len(one_line(column)), len("incompatible*")) for column in columns]
    heads = (one_line(column).ljust(width) for column, width in zip(columns, widths, strict=True))
    yield style("  ".join(["case".ljust(first), *heads]).rstrip(), bold=True)
    for label, row in rows.items():
        shown = (_cell(row.get(column), width) for column, width in zip(columns, widths, strict=True))
        yield "  ".join([label.ljust(first), *shown]).rstrip()
    shimmed = "; * ran with shims" if any(cell.shims for cell in report.cells) else ""
    yield f"sandbox: {', '.join(sorted({one_line(cell.sandbox) for cell in report.cells}))}{shimmed}"
    yield from (f"{verdict}: {meaning}" for verdict, meaning in meanings(report.cells).items())


def _label(name: str, row: dict[str, Cell]) -> str:
    return one_line(f"{name} (control)" if next(iter(row.values())).control else name)


def _cell(cell: Cell | None, width: int) -> str:
    if not cell:
        return " " * width
    word = f"{cell.verdict}*" if cell.shims else str(cell.verdict)
    return style(word, fg=_COLOURS.get(cell.verdict, "yellow")) + " " * (width - len(word))


def _remarks(report: Report) -> Iterator[str]:
    """Rows that say the same, as the tests of one file often do, say it once."""
    rows = defaultdict(list)
    for name, row in report.rows().items():
        lines = []
        for cells in alike(row.values()):
            lines.append(f"  {cells[0].verdict} on {', '.join(one_line(cell.tvm) for cell in cells)}")
            lines += [f"    {one_line(remark)}" for remark in remarks(cells[0])]
        if lines:
            rows[tuple(lines)].append(one_line(name))
    for said, names in rows.items():
        yield style(listed(names), bold=True)
        yield from said


def _shifts(report: Report) -> Iterator[str]:
    for shift in report.shifts:
        yield style(one_line(f"{TRENDS[shift.trend]}: {shift.name}"), bold=True)
        yield f"  {one_line(f'{shift.old}: {shift.before}')}"
        yield f"  {one_line(f'{shift.new}: {shift.after}')}"


def _bisection(found: Bisection, titled: bool) -> Iterator[str]:
    if titled:
        yield style(one_line(f"{found.name}: {headline(found, quoted)}."), bold=True)
    for lead in leads(found):
        yield "  " + one_line(f"Lead: {lead.sha[:10]} {lead.subject} {lead.pull_request or ''}")
        yield from (f"    {one_line(reason)}" for reason in lead.reasons)
    yield from (f"  {label}: {text}" for label, text in facts(found, one_line))
    if found.evidence == "range" and found.details:
        yield "  The range:"
        yield from (f"    {each.sha[:10]} {one_line(each.subject)}" for each in found.details[:_MOST_COMMITS])
        if len(found.details) > _MOST_COMMITS:
            yield f"    and {len(found.details) - _MOST_COMMITS} more, listed in matrix.json"
