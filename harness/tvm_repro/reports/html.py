"""The report as one page. Its data is JSON, which the page's script only ever sets as text."""

import base64
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from string import Template

import msgspec

from tvm_repro.reports.answer import base_of
from tvm_repro.reports.logs import excerpt, scripts_of, shorten
from tvm_repro.reports.model import DOUBTFUL, NEVER_FAILED, Bisection, Cell, Report, each_text, remarks
from tvm_repro.reports.opening import effect, newest, says_all
from tvm_repro.reports.text import one_line, printable, quoted
from tvm_repro.reports.versions import releases_among, stretches
from tvm_repro.reports.wording import (
    MEANINGS,
    TRENDS,
    facts,
    finding,
    headline,
    in_order,
    leads,
    probe_outcome,
    probes_run,
)
from tvm_repro.settings import MIB
from tvm_repro.verdicts.verdict import Verdict

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("parts.js", "bisection.js", "panel.js", "grid.js", "filters.js")
_UPSTREAM = "https://github.com/apache/tvm"
_ALL_SCRIPTS = 4 * MIB
_ALL_LOGS = 6 * MIB
_LONGEST_LOG = 48 << 10
_FAILURE_WEIGHT = 8


def render(report: Report, link: Callable[[Cell], str], sentence: str) -> str:
    """`link` gives the address of a cell's whole log."""
    script = "\n".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    return Template((_PAGE / "matrix.html").read_text("utf-8")).substitute(
        style=(_PAGE / "matrix.css").read_text("utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(_data(report, link, sentence)).replace(b"<", rb"\u003c").decode(),
    )


def _data(report: Report, link: Callable[[Cell], str], sentence: str) -> object:
    columns, rows = report.columns(), report.rows()
    releases = releases_among(columns)
    share = _ALL_LOGS // max(sum(map(_weight, report.cells)), 1)
    longest_script = _ALL_SCRIPTS // max(len(rows), 1)

    def shown(cell: Cell, row: dict[str, Cell]) -> object:
        build = f"{cell.native} at {cell.commit[:10]}" if cell.commit else cell.native
        about = [build, f"sandbox {cell.sandbox}", f"{cell.seconds} s", cell.runs > 1 and f"{cell.runs} runs"]
        before = row.get(base_of(cell) or "")
        return {
            "verdict": cell.verdict,
            "fails": cell.fails,
            "shims": bool(cell.shims),
            "effect": effect(before, cell) if before else None,
            "doubtful": any(note.startswith(DOUBTFUL) for note in cell.notes),
            "remarks": [one_line(remark) for remark in remarks(cell)],
            "facts": one_line(" · ".join(fact for fact in about if fact)),
            "command": one_line(cell.command),
            "log": printable(excerpt(cell.log, min(share * _weight(cell), _LONGEST_LOG))),
            "link": link(cell),
        }

    def described(name: str, row: dict[str, Cell]) -> object:
        first = next(iter(row.values()))
        scripts = scripts_of(first).items()
        return {
            "name": one_line(name),
            "title": one_line(first.title or ""),
            "issue": _issue_url(first),
            "control": first.control,
            "neverFailed": any(NEVER_FAILED in cell.notes for cell in row.values()),
            "scripts": [(one_line(n), printable(shorten(t, longest_script))) for n, t in scripts if t],
            "cells": [shown(row[column], row) if column in row else None for column in columns],
            "history": [(run[0].verdict, run[0].tvm, run[-1].tvm) for run in stretches(row, releases)],
        }

    latest = newest(report)
    return {
        "opening": one_line(sentence),
        "links": sorted({c.pull_request for b in report.bisections for c in b.details[:1] if c.pull_request}),
        "columns": [one_line(column) for column in columns],
        "pulls": list(map(_pull_url, columns)),
        "newest": columns.index(latest) if latest else None,
        "meanings": MEANINGS,
        "rows": [described(name, row) for name, row in rows.items()],
        "bisections": [_bisection(found) for found in in_order(report.bisections)],
        "saysAll": says_all(report),
        "shifts": [
            [one_line(text) for text in (TRENDS[s.trend], s.name, s.old, s.before, s.new, s.after)]
            for s in report.shifts
        ],
    }


def _weight(cell: Cell) -> int:
    return 1 if cell.verdict is Verdict.PASS else _FAILURE_WEIGHT


def _issue_url(cell: Cell) -> str | None:
    if cell.issue:
        return one_line(cell.issue)
    return f"{_UPSTREAM}/issues/{cell.repro}" if cell.repro.isdecimal() else None


def _pull_url(column: str) -> str | None:
    found = re.search(r"(?:^|\+)pr:(\d+)", column)
    return f"{_UPSTREAM}/pull/{found[1]}" if found else None


def _bisection(found: Bisection) -> object:
    shown = each_text(found, one_line)
    return {
        **msgspec.to_builtins(shown),
        "name": shown.name,
        "finding": finding(shown),
        "headline": headline(shown, quoted),
        "facts": list(facts(shown, str)),
        "leads": leads(shown),
        "probes": [{**msgspec.to_builtins(p), "outcome": probe_outcome(p)} for p in probes_run(shown)],
        "proven": found.proven,
    }
