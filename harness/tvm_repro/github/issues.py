"""The text of issues, from GitHub or from saved files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes, policy
from pathlib import Path

import msgspec

from tvm_repro.errors import UsageError
from tvm_repro.github.server import Reference, Server
from tvm_repro.progress import Progress
from tvm_repro.settings import MIB

LARGEST_FILE = 2 * MIB


@dataclass(frozen=True)
class Issue:
    """A bug report, and where it came from."""

    name: str
    """Its number, or else its file's stem."""
    title: str
    body: str
    origin: str


class _Json(msgspec.Struct):
    """An issue as the API or `gh issue view --json` gives it, or a workflow's event that holds one."""

    body: str | None = None
    title: str = ""
    number: int | None = None
    html_url: str | None = None
    url: str | None = None
    issue: "_Json | None" = None
    pull_request: object = None


def read_issue(source: str, server: Server, progress: Progress) -> Issue:
    if Path(source).is_file():
        return _saved(Path(source))
    if reference := server.reference(source):
        return _fetched(reference, server, progress)
    raise UsageError(f"{source!r} is not an issue's number, an issue's URL or a saved file")


def open_issues(
    server: Server, progress: Progress, labels: Sequence[str], since: datetime | None
) -> list[Issue]:
    """Those that have all the labels and were updated since then, oldest first."""
    from tvm_repro.github.client import Client

    # In this order, an issue that is opened meanwhile moves no other to the next page.
    filters = {"state": "open", "sort": "created", "direction": "asc"}
    if labels:
        filters["labels"] = ",".join(labels)
    if since:
        filters["since"] = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    repository = server.repository
    listed = Client(server, progress).pages(
        f"/repos/{repository}/issues", list[_Json], f"repository {repository}", **filters
    )
    return [
        Issue(str(each.number), each.title, each.body or "", server.url(Reference(repository, each.number)))
        for each in listed
        if each.number and each.pull_request is None
    ]


def _fetched(reference: Reference, server: Server, progress: Progress) -> Issue:
    from tvm_repro.github.client import Client

    client, issues = Client(server, progress), f"/repos/{reference.repository}/issues"
    issue = text = client.request("GET", f"{issues}/{reference.number}", _Json, f"issue {reference}")
    if reference.comment:
        text = client.request("GET", f"{issues}/comments/{reference.comment}", _Json, "such comment")
    return Issue(str(reference.number), issue.title, text.body or "", server.url(reference))


def _saved(path: Path) -> Issue:
    if path.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is larger than {LARGEST_FILE // MIB} MiB, the limit for a saved issue")
    try:
        if path.suffix == ".eml":
            mail = message_from_bytes(path.read_bytes(), policy=policy.default)
            part = mail.get_body(("plain",))
            return Issue(path.stem, str(mail["subject"] or ""), part.get_content() if part else "", path.name)
        text = path.read_text("utf-8-sig")
        if path.suffix == ".py":
            return Issue(path.stem, "", f"{'~' * 40}\n{text}", path.name)
        if not text.lstrip().startswith("{"):
            if heading := re.match(r"\s*#[^\S\n]+(.*)", text):
                return Issue(path.stem, heading[1], text[heading.end() :], path.name)
            return Issue(path.stem, "", text, path.name)
        found = msgspec.json.decode(text, type=_Json)
    except (UnicodeError, LookupError):
        raise UsageError(f"{path} is not UTF-8 text. Save it as that.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not an issue as JSON: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    found = found.issue or found
    origin = found.html_url or found.url or path.name
    return Issue(str(found.number or path.stem), found.title, found.body or "", origin)
