"""The comment for one repro: the answer, the matrix, and the rest folded."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from tvm_repro.github.redaction import Redactor
from tvm_repro.github.repeating import instructions
from tvm_repro.reports import markdown
from tvm_repro.reports.answer import answer
from tvm_repro.reports.logs import shorten
from tvm_repro.reports.model import Cell, Report, each_text
from tvm_repro.reports.text import code_block, code_span
from tvm_repro.reports.wording import in_order
from tvm_repro.store.keys import key_of
from tvm_repro.verdicts.verdict import Verdict

LIMIT = 65_536
LONGEST_LOG = 8000
MARKER = re.compile(r"<!-- tvm-repro 1 (\w+) -->")
"""The first line of a comment: its format's version, and a digest of what it says."""
_SHORTEST_LOG = 250
_LONGEST_TEXT = 600
_ROOM_FOR_SCRIPTS = 30_000


def render(report: Report, log: Callable[[Cell], str], redact: Redactor, opening: str | None = None) -> str:
    """`opening` is Markdown that takes the place of the report's own answer."""

    def clean(text: str) -> str:
        return without_marker(redact(text))

    shown = _cleaned(report, lambda text: clean(text)[:_LONGEST_TEXT])
    # One log for each way that a case fails, from the last TVM on which it does.
    chosen = {
        (cell.name, cell.verdict, cell.signature): (original, cell)
        for original, cell in zip(report.cells, shown.cells, strict=True)
        if cell.verdict is not Verdict.PASS
    }
    originals = {cell: original for original, cell in chosen.values()}
    read = cache(lambda cell: clean(log(originals[cell])))
    opening = without_marker(redact.code(opening)) if opening else answer(shown)
    repeating = instructions(report, lambda text: without_marker(redact.code(text)), _ROOM_FOR_SCRIPTS)
    start = marked(opening, _news(shown), repeating.partition("```sh")[0])

    def draw(part: Report) -> str:
        findings = "\n\n".join(map(markdown.bisection, in_order(part.bisections)))
        parts = [
            start,
            markdown.grid(part),
            markdown.folded("Bisections", findings),
            markdown.folded("Signatures", _details(part)),
            markdown.folded("The script that ran, and how to repeat this", repeating),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    body = markdown.within(LIMIT, shown, draw)
    room = LIMIT - len(body.encode())
    size = min(LONGEST_LOG, room // max(len(originals), 1))
    while size >= _SHORTEST_LOG:
        logs = _logs({cell: shorten(read(cell), size) for cell in originals})
        if len(logs.encode()) <= room:
            return body + logs
        size = size * 3 // 4
    return body


def marked(sentence: str, *news: object) -> str:
    """The start of a comment. It is edited only when the sentence or `news` changes."""
    return f"<!-- tvm-repro 1 {key_of(sentence, *news)[:16]} -->\n{sentence}"


def without_marker(text: str) -> str:
    return re.sub(r"<!--(?=\s*tvm-repro)", "<!- -", text)


def _cleaned(report: Report, clean: Callable[[str], str]) -> Report:
    # Two columns may differ only in a local path, and must stay two.
    names: dict[str, str] = {}
    for number, column in enumerate(report.columns(), 1):
        names[column] = f"{clean(column)} ({number})" if clean(column) in names.values() else clean(column)
    # Commands name this machine's folders, so the comment gives its own.
    cells = (replace(each_text(c, clean), tvm=names[c.tvm], log="", command="") for c in report.cells)
    bisections = (replace(each_text(found, clean), command="") for found in report.bisections)
    return Report(cells=tuple(cells), bisections=tuple(bisections))


def _news(report: Report) -> object:
    """Times, logs, probes and the tip of a branch differ from run to run, and are no news."""
    cells = {(c.name, c.tvm, str(c.verdict), c.signature or "", c.stage or "", c.shims) for c in report.cells}
    found = {(b.name, b.change, b.evidence, b.commits, b.stage or "") for b in report.bisections}
    return sorted(cells), sorted(found)


def _details(report: Report) -> str:
    moving = {cell.tvm: cell.commit for cell in report.cells if cell.commit and ":" in cell.tvm}
    commits = [f"- {code_span(tvm)} was {code_span(commit[:10])}" for tvm, commit in moving.items()]
    return "\n".join(filter(None, [markdown.details(report), *commits]))


def _logs(logs: Mapping[Cell, str]) -> str:
    parts = (
        f"{code_span(cell.name)} on {code_span(cell.tvm)}:\n\n{code_block(text)}"
        for cell, text in logs.items()
        if text.strip()
    )
    folded = markdown.folded("Logs", "\n\n".join(parts))
    return f"\n{folded}\n" if folded else ""
