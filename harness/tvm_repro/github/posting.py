"""Keeps one comment on an issue: the one that has our marker and our author."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec

from tvm_repro.errors import UsageError
from tvm_repro.github.client import ATTEMPTS, Client, RefusedError, UncertainError
from tvm_repro.github.comment import MARKER
from tvm_repro.github.server import Reference

_ACTIONS = "github-actions[bot]"


class _User(msgspec.Struct):
    login: str


class _Comment(msgspec.Struct):
    id: int
    body: str | None = None
    html_url: str = ""
    user: _User | None = None

    def is_by(self, login: str) -> bool:
        return self.user is not None and self.user.login.lower() == login.lower()


@dataclass(frozen=True)
class Posted:
    """What was done to the comment, and its address."""

    action: Literal["Posted", "Edited", "Unchanged"]
    url: str


class Poster:
    """Posts or edits our comment. An issue's and a pull request's are kept alike."""

    def __init__(self, client: Client, author: str | None = None) -> None:
        if not client.server.token:
            raise UsageError("posting needs a token that may write issues. Set GITHUB_TOKEN.")
        self._client, self._named = client, author

    def keep(self, issue: Reference, body: str) -> Posted:
        issues, subject = f"/repos/{issue.repository}/issues", f"issue {issue}"
        comments = f"{issues}/{issue.number}/comments"
        if ours := self._find(comments, subject):
            if _marker(ours.body) == _marker(body):
                return Posted("Unchanged", ours.html_url)
            self._client.request("PATCH", f"{issues}/comments/{ours.id}", _Comment, subject, body)
            return Posted("Edited", ours.html_url)
        attempt = 0
        while not ours:
            try:
                ours = self._client.request("POST", comments, _Comment, subject, body)
            except UncertainError:
                # The comment may have arrived although the answer did not.
                self._client.back_off(attempt)
                ours, attempt = self._find(comments, subject), attempt + 1
                if not ours and attempt == ATTEMPTS:
                    raise
        if ours.user and not ours.is_by(self._author):
            raise UsageError(
                f"posted {ours.html_url}, but as {ours.user.login} and not as {self._author}. "
                f"Add --author '{ours.user.login}', or the next run will post again."
            )
        return Posted("Posted", ours.html_url)

    def _find(self, comments: str, subject: str) -> _Comment | None:
        author, found = self._author, self._client.pages(comments, list[_Comment], subject)
        return next((each for each in found if _marker(each.body) and each.is_by(author)), None)

    @cached_property
    def _author(self) -> str:
        try:
            return self._named or self._client.request("GET", "/user", _User, "the token's user").login
        except RefusedError as error:
            # The token of a workflow or an app has no user.
            if error.code != 403:
                raise
            if self._client.server.in_actions:
                return _ACTIONS
            raise UsageError(
                "GitHub does not say whose token this is (403). Name it: --author 'APP[bot]'."
            ) from None


def _marker(body: str | None) -> str | None:
    found = MARKER.match(body or "")
    return found[1] if found else None
