"""From a report to the comments on its issues."""

import os
from collections.abc import Iterable, Sequence

from tvm_repro.errors import ReproError, UsageError
from tvm_repro.github import comment
from tvm_repro.github.redaction import Redactor
from tvm_repro.github.server import Reference, Server
from tvm_repro.progress import Progress
from tvm_repro.reports.logs import excerpt
from tvm_repro.reports.model import Report
from tvm_repro.repros.case import Case
from tvm_repro.settings import Settings
from tvm_repro.verdicts.verdict import Verdict


class Publisher:
    """Makes comments, and posts them. Without `post` it contacts nobody."""

    def __init__(
        self, server: Server, settings: Settings, progress: Progress, post: bool, author: str | None
    ) -> None:
        self._server, self._progress = server, progress
        local = filter(None, [settings.repo_folder])
        self.redact = Redactor.of(os.environ, [settings.cache, settings.out, *local])
        self._poster = None
        if post:
            from tvm_repro.github.client import Client
            from tvm_repro.github.posting import Poster

            self._poster = Poster(Client(server, progress), author)

    def issue(self, text: str) -> Reference:
        if reference := self._server.reference(text):
            return reference
        raise UsageError(f"{text!r} is not an issue's number or URL")

    def check_origin(self, cases: Iterable[Case], issue: Reference) -> None:
        """The same number in another repository is another issue."""
        for origin in {case.metadata.imported or "" for case in cases}:
            source = self._server.reference(origin) if origin.startswith(f"{self._server.web}/") else None
            if source and source.number == issue.number and str(source).lower() != str(issue).lower():
                raise UsageError(
                    f"this repro came from {source}, not {issue}. Add --github {source.repository}."
                )

    def publish(self, report: Report, issue: Reference, opening: str | None = None) -> str:
        """The comment for a report on one repro. It is posted too, if that was asked for.

        `opening` is Markdown that takes the place of the report's own answer.
        """
        if self._poster and report.cells and all(cell.verdict is Verdict.ERROR for cell in report.cells):
            raise ReproError(f"nothing was posted on {issue}, since every cell is an error of this machine")
        body = comment.render(
            report, lambda cell: excerpt(cell.log, 2 * comment.LONGEST_LOG), self.redact, opening
        )
        self.keep(issue, body)
        return body

    def keep(self, issue: Reference, body: str) -> None:
        if self._poster:
            posted = self._poster.keep(issue, body)
            self._progress.say(f"{posted.action}: {posted.url}")

    def publish_shifts(self, report: Report, cases: Sequence[Case] = ()) -> tuple[list[str], set[str]]:
        """The comments on the issues whose repros changed, and the repros that could not be published."""
        bodies, failed = [], set()
        for repro in dict.fromkeys(shift.repro for shift in report.shifts if shift.in_tvm):
            if repro.isdecimal() and (issue := self._server.reference(repro)):
                try:
                    self.check_origin((case for case in cases if case.repro == repro), issue)
                    bodies.append(self.publish(about(report, repro), issue))
                except ReproError as error:
                    # One locked issue must not keep the news from the others.
                    self._progress.say(str(error))
                    failed.add(repro)
        return bodies, failed


def about(report: Report, repro: str) -> Report:
    """The part of a report that concerns one repro."""
    if not (cells := tuple(cell for cell in report.cells if cell.repro == repro)):
        others = ", ".join(list(dict.fromkeys(cell.repro for cell in report.cells))[:10]) or "nothing"
        raise UsageError(f"the report has no results for {repro}. It has {others}; choose with --repro.")
    return Report(cells=cells, bisections=tuple(found for found in report.bisections if found.repro == repro))
