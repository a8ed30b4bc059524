"""The report as GitHub's Markdown. All text of others goes inside code spans."""

import sys
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from tvm_repro.reports.model import Bisection, Cell, Report, alike, remarks
from tvm_repro.reports.opening import opening, says_all
from tvm_repro.reports.text import code_span, table_code
from tvm_repro.reports.wording import (
    TRENDS,
    facts,
    headline,
    in_order,
    leads,
    meanings,
    probe_outcome,
    probes_run,
)
from tvm_repro.verdicts.verdict import Verdict

_MOST_COMMITS = 50


def render(report: Report, limit: int = sys.maxsize) -> str:
    """In at most `limit` bytes. The opening speaks of the whole report, whatever is left out."""
    start = f"{opening(report, code_span)}\n\n"
    return within(limit, report, lambda part: start + body(part))


def body(report: Report, link: Callable[[Cell], str] | None = None) -> str:
    """All that follows the opening sentence. `link` gives the address of a cell's log."""
    searches = (bisection(found, titled=not says_all(report)) for found in in_order(report.bisections))
    parts = [shifts(report), *searches, grid(report, link), details(report)]
    return "\n\n".join(filter(None, parts)) + "\n"


def within(limit: int, report: Report, draw: Callable[[Report], str]) -> str:
    """At most `limit` bytes, by leaving out cases: first those that pass, last those that changed."""
    rows = report.rows()
    news = dict.fromkeys([*(each.name for each in report.shifts), *(each.name for each in report.bisections)])
    failing = [name for name, row in rows.items() if any(c.verdict is not Verdict.PASS for c in row.values())]
    names = list(dict.fromkeys([*news, *failing, *rows]))
    text, count = draw(report), len(names)
    while len(text.encode()) > limit and count:
        count //= 2
        kept = set(names[:count])
        part = replace(
            report,
            cells=tuple(cell for cell in report.cells if cell.name in kept),
            bisections=tuple(found for found in report.bisections if found.name in kept),
            shifts=tuple(shift for shift in report.shifts if shift.name in kept),
        )
        text = f"{draw(part)}\n{len(names) - count} of {len(names)} cases are left out for lack of room.\n"
    return text


def folded(summary: str, body: str) -> str:
    """`summary` is HTML, so it must hold no text of others."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def shifts(report: Report) -> str:
    return "\n".join(
        f"- **{TRENDS[shift.trend]}**: {code_span(shift.name)}, from {code_span(shift.before)} on "
        f"{code_span(shift.old)} to {code_span(shift.after)} on {code_span(shift.new)}"
        for shift in report.shifts
    )


def grid(report: Report, link: Callable[[Cell], str] | None = None) -> str:
    if not report.cells:
        return ""
    columns = report.columns()
    lines = [["case", *map(table_code, columns)], ["---"] * (len(columns) + 1)]
    for name, row in report.rows().items():
        label = f"{table_code(name)} (control)" if next(iter(row.values())).control else table_code(name)
        lines.append([label, *(_cell(row[column], link) if column in row else "" for column in columns)])
    sandboxes = ", ".join(sorted({code_span(cell.sandbox) for cell in report.cells}))
    # A script that names no GPU runs on the CPU.
    targets = ", ".join(sorted({code_span(cell.target or "llvm") for cell in report.cells}))
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    legend = "".join(f" `{verdict}`: {meaning}." for verdict, meaning in meanings(report.cells).items())
    return f"{table}\nTarget {targets}, sandbox {sandboxes}.{legend}"


def details(report: Report) -> str:
    return "\n".join(line for name, row in report.rows().items() for line in _row_details(name, row))


def bisection(found: Bisection, titled: bool = True) -> str:
    lines = [f"{code_span(found.name)}: {headline(found, code_span)}.", ""] if titled else []
    for lead in leads(found):
        lines.append(f"- Lead: {lead.sha[:10]} {code_span(lead.subject)}")
        lines += [f"  - {code_span(reason)}" for reason in lead.reasons]
    lines += [f"- {label}: {text}" for label, text in facts(found, code_span)]
    if found.evidence == "range" and found.details:
        commits = [f"- {each.sha[:10]} {code_span(each.subject)}" for each in found.details[:_MOST_COMMITS]]
        if len(found.details) > _MOST_COMMITS:
            commits.append(f"- and {len(found.details) - _MOST_COMMITS} more")
        lines += ["", folded("The commits of the range", "\n".join(commits))]
    if probes := probes_run(found):
        table = ["| TVM | outcome | side | runs |", "|---|---|---|---|"]
        table += [f"| {table_code(p.tvm)} | {probe_outcome(p)} | {p.side} | {p.runs} |" for p in probes]
        lines += ["", folded("Probes", "\n".join(table))]
    return "\n".join(lines)


def _cell(cell: Cell, link: Callable[[Cell], str] | None) -> str:
    word = f"**{cell.verdict}**" if cell.verdict is Verdict.BUG else str(cell.verdict)
    if link:
        word = f"[{word}]({link(cell)})"
    return f"{word} (shims)" if cell.shims else word


def _row_details(name: str, row: dict[str, Cell]) -> Iterator[str]:
    for number, cells in enumerate(alike(row.values())):
        first = cells[0]
        if not number:
            yield f"- {code_span(name)}{f': {code_span(first.title)}' if first.title else ''}"
        yield f"  - {first.verdict} on {', '.join(code_span(cell.tvm) for cell in cells)}"
        yield from (f"    - {code_span(remark)}" for remark in remarks(first))
        if first.command:
            yield f"    - repeat: {code_span(first.command)}"
