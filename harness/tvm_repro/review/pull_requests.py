"""A review's dealings with GitHub: a pull request's description, and the comment on it."""

import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tvm_repro.errors import MachineError, ReproError, UsageError
from tvm_repro.github import comment
from tvm_repro.github.client import Client
from tvm_repro.github.redaction import Redactor
from tvm_repro.github.server import Server
from tvm_repro.progress import Silent
from tvm_repro.reports.model import each_text
from tvm_repro.reports.saved import LARGEST_REPORT
from tvm_repro.reports.text import code_span
from tvm_repro.review import render
from tvm_repro.review.model import Effect, Review, Role


class _Description(msgspec.Struct):
    title: str
    body: str | None = None

    def __str__(self) -> str:
        return f"{self.title}\n\n{self.body or ''}"


class _Event(msgspec.Struct):
    issue: _Description | None = None
    pull_request: _Description | None = None


def pull_number(change: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"pr:([1-9][0-9]{0,8})", change)) else None


def description(server: Server, number: int) -> str | None:
    """The title and text of a pull request, if GitHub gives them at once."""

    def never_wait(seconds: float) -> None:
        raise MachineError("GitHub does not answer")

    path = f"/repos/{server.repository}/issues/{number}"
    try:
        found = Client(server, Silent(), never_wait).request(
            "GET", path, _Description, f"pull request {number}"
        )
    except ReproError:
        return None
    return str(found)


def event_description(path: Path) -> str:
    """From the event of a workflow."""
    try:
        event = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Event)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is not a workflow's event: {error}") from None
    if not (found := event.pull_request or event.issue):
        raise UsageError(f"{path} is not an event about a pull request")
    return str(found)


def comment_for(review: Review, redact: Redactor) -> str:
    def clean(text: str) -> str:
        return comment.without_marker(redact(text))

    # Its commands name this machine's folders.
    findings = tuple(replace(each, command="") for each in review.findings)
    uncovered = {clean(path): lines for path, lines in review.uncovered.items()}
    shown = each_text(replace(review, findings=findings, uncovered=uncovered), clean)
    # How many tests fit into the budget differs from run to run, and is no news.
    news = sorted(
        (f.name, f.effect) for f in findings if f.role is not Role.EXISTING or f.effect is Effect.BROKEN
    )
    start = comment.marked(render.sentence(shown, code_span), news, shown.base, shown.head)
    repeat = code_span(f"tvm-repro review {shown.change[:100]}")
    return f"{start}\n\n{render.markdown(shown)}\nRepeat: {repeat}\n"


def read_review(path: Path) -> Review:
    """From a review.json or its folder. The job that wrote it ran a stranger's code, so it is only data."""
    path = path / "review.json" if path.is_dir() else path
    if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_REPORT:
        raise UsageError(f"{path} is not a plain file of a report's size")
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Review)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a review.json: {error}") from None
