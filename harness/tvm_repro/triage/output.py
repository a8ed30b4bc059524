"""The answers on a terminal, as `triage.json`, and as comments on their issues."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from tvm_repro.errors import ReproError, UsageError
from tvm_repro.github import saved
from tvm_repro.github.publisher import Publisher
from tvm_repro.github.server import Reference, Server
from tvm_repro.progress import Progress
from tvm_repro.reports.model import Report
from tvm_repro.reports.saved import LARGEST_REPORT
from tvm_repro.reports.text import code_span, one_line
from tvm_repro.triage.model import Answer, Status

FILE = "triage.json"
_LONGEST_OPENING = 3000
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_MARKUP = re.compile(r"[^\w ,.;:()'#?/-]|_|(?<=:)/|(?<=www)\.")


def render(answers: Sequence[Answer]) -> str:
    """A sentence that counts them, and a line for each."""
    counts = Counter(answer.status for answer in answers)
    tally = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    if not answers:
        return "No open issue matches."
    lines = [f"1 report: {tally}." if len(answers) == 1 else f"{len(answers)} reports: {tally}.", ""]
    names = [one_line(answer.issue) for answer in answers]
    width, status_width = max(map(len, names)), max(map(len, counts))
    for name, answer in zip(names, answers, strict=True):
        ask = f" Ask: {answer.question}" if answer.question else ""
        lines.append(f"{name:{width}}  {answer.status:{status_width}}  {one_line(answer.sentence + ask)}")
    return "\n".join(lines)


def as_json(answers: Sequence[Answer]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(answers)) + b"\n"


def load(folder: Path, issues: Sequence[Reference], server: Server) -> tuple[list[Answer], Report]:
    """What another job found for these issues. That job ran a stranger's code, so it chooses no issue."""
    path = folder / FILE
    if not path.is_file() or path.is_symlink() or path.stat().st_size > LARGEST_REPORT:
        raise UsageError(f"{folder} holds no {FILE} of a usable size. Name the --out of a triage.")
    try:
        by_url = {answer.url: answer for answer in msgspec.json.decode(path.read_bytes(), type=list[Answer])}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a {FILE}: {error}") from None
    if missing := [str(issue) for issue in issues if server.url(issue) not in by_url]:
        raise UsageError(f"{path} has no answer for {', '.join(missing)}")
    return [by_url[server.url(issue)] for issue in issues], saved.load([folder], server.web)


def post(answers: Sequence[Answer], report: Report, publisher: Publisher, progress: Progress) -> bool:
    """False if a comment could not be posted. What only this machine lacks is kept from the reporter."""
    posted = True
    for answer in answers:
        if answer.status is Status.UNANSWERED or (answer.status is Status.NEEDS_INFO and not answer.question):
            progress.say(f"Nothing is posted on {answer.issue}, since there is no answer and no question.")
        elif not answer.url:
            progress.say(f"Nothing is posted for {answer.issue}, since its file names no issue.")
        else:
            cells = tuple(cell for cell in report.cells if cell.name in answer.cases)
            found = tuple(each for each in report.bisections if each.name in answer.cases)
            opening = "\n\n".join(map(inert, filter(None, [answer.sentence, answer.question])))
            try:
                publisher.publish(Report(cells=cells, bisections=found), publisher.issue(answer.url), opening)
            except ReproError as error:
                # One locked issue must not keep the others from their answers.
                progress.say(str(error))
                posted = False
    return posted


def inert(markdown: str) -> str:
    """One line, with its code spans, and outside them no link, mention or markup."""
    pieces = _CODE_SPAN.split(one_line(markdown)[:_LONGEST_OPENING])
    words = [_MARKUP.sub(" ", piece) for piece in pieces[::3]]
    # A space keeps two spans apart, whose backticks would otherwise pair anew.
    spans = [code_span(piece.strip()) for piece in pieces[2::3]]
    line = "".join((text or " ") + span for text, span in zip(words, [*spans, ""], strict=True))
    # At the start of a line, these make a heading or a list.
    return line.lstrip("#-.)0123456789 ").rstrip()
