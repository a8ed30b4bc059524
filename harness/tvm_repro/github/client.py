"""GitHub's REST API: waits out rate limits, explains refusals, and never repeats a POST blindly."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urlencode, urljoin

import msgspec
from github import Auth, Github, GithubException

from tvm_repro.errors import MachineError, UsageError
from tvm_repro.github.server import Server
from tvm_repro.progress import Progress
from tvm_repro.reports.text import one_line

T = TypeVar("T")
ATTEMPTS = 4
_LONGEST_WAIT = 3700
"""A primary rate limit resets within the hour."""
_SECONDARY_WAIT = 60
_MOST_REDIRECTS = 5


class RefusedError(UsageError):
    """GitHub refused the request, with the HTTP status `code`."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class UncertainError(MachineError):
    """The request failed on the way, and may have taken effect all the same."""


class Client:
    """Sends requests to one GitHub."""

    def __init__(
        self, server: Server, progress: Progress, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self.server, self._progress, self._sleep = server, progress, sleep
        self._next_write = 0.0
        # PyGithub's own retries would repeat a POST after a 502, and so post twice.
        self._requester = Github(
            auth=Auth.Token(server.token) if server.token else None,
            base_url=server.api,
            timeout=30,
            user_agent="tvm-repro",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def request(self, verb: str, path: str, shape: type[T], subject: str, body: str | None = None) -> T:
        """`subject` names what is asked for, in errors."""
        return self._answer(verb, path, shape, subject, body)[1]

    def pages(self, path: str, shape: type[list[T]], subject: str, **filters: str) -> Iterator[T]:
        """Every item of a list. `filters` are the parameters of its query."""
        for page in count(1):
            query = urlencode({**filters, "per_page": 100, "page": page})
            headers, items = self._answer("GET", f"{path}?{query}", shape, subject, None)
            yield from items
            if not items or 'rel="next"' not in headers.get("link", ""):
                return

    def back_off(self, attempt: int) -> None:
        self._sleep(2**attempt)

    def _answer(self, verb: str, path: str, shape: type[T], subject: str, body: str | None) -> tuple[Any, T]:
        attempt = 0
        while True:
            attempt += 1
            try:
                headers, data = self._send(verb, path, body)
                return headers, msgspec.convert(data, shape)
            except GithubException as error:
                if (wait := _rate_limit(error, attempt)) is not None:
                    self._wait(wait, attempt)
                    continue
                if error.status < 500:
                    raise RefusedError(self._explain(error, verb, subject), error.status) from None
                cause = f"it answered {error.status}"
            except OSError as error:
                cause = f"it cannot be reached ({type(error).__name__})"
            except (ValueError, RuntimeError) as error:
                raise MachineError(f"{self.server.api} does not answer as GitHub does: {error}") from None
            if verb == "POST" or attempt >= ATTEMPTS:
                raise UncertainError(f"no answer from {self.server.api} about {subject}: {cause}. Try again.")
            self.back_off(attempt - 1)

    def _send(self, verb: str, path: str, body: str | None) -> tuple[Any, Any]:
        if body is None:
            return self._follow(verb, path, None)
        # GitHub asks for a second between writes.
        if (early := self._next_write - time.monotonic()) > 0:
            self._sleep(early)
        try:
            return self._follow(verb, path, {"body": body})
        finally:
            self._next_write = time.monotonic() + 1

    def _follow(self, verb: str, path: str, sent: dict[str, str] | None) -> tuple[Any, Any]:
        """PyGithub follows only a 301, and a renamed repository answers a write with a 307."""
        for _ in range(_MOST_REDIRECTS):
            status, headers, text = self._requester.requestJson(verb, path, input=sent)
            if status >= 400:
                raise GithubException(status, _details(text), headers)
            if status not in (302, 307, 308):
                return headers, msgspec.json.decode(text)
            address = urljoin(self.server.api + path, headers.get("location", ""))
            if not address.startswith(f"{self.server.api}/"):
                raise ValueError("it redirects to another server, which is not given the token")
            path = address.removeprefix(self.server.api)
        raise ValueError("its redirects do not end")

    def _wait(self, seconds: float, attempt: int) -> None:
        hint = "" if self.server.token else " Set GITHUB_TOKEN for a higher limit."
        if seconds > _LONGEST_WAIT or attempt > ATTEMPTS:
            raise MachineError(f"GitHub's rate limit has not lifted. Try again in {seconds:.0f} s.{hint}")
        self._progress.say(f"GitHub's rate limit was reached; waiting {seconds:.0f} s.{hint}")
        self._sleep(seconds)

    def _explain(self, error: GithubException, verb: str, subject: str) -> str:
        said = _message(error)
        if error.status == 401:
            return "GitHub rejects the token (401): it is missing, wrong or expired. Set GITHUB_TOKEN."
        if error.status == 403 and "locked" in said.lower():
            return f"{subject} is locked (403), so only a collaborator's token may comment. Unlock it."
        if error.status == 403:
            access = "read" if verb == "GET" else "write"
            return (
                f"GitHub refuses access to {subject} (403: {said}). The token needs `issues: {access}` there."
            )
        if error.status == 404:
            hidden = "the token cannot see it" if self.server.token else "it is private and no token is set"
            return f"GitHub has no {subject} (404), or {hidden}. Check the number, and --github."
        if error.status == 410:
            return f"{subject} is gone (410): it was deleted, or the repository has turned issues off."
        return f"GitHub refuses the request about {subject} ({error.status}: {said})"


def _details(text: str) -> Any:
    """The body of a refusal. That of a proxy is not JSON."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return None


def _message(error: GithubException) -> str:
    return one_line(str(error.data.get("message", "") if isinstance(error.data, dict) else ""))[:200]


def _rate_limit(error: GithubException, attempt: int) -> float | None:
    """How long GitHub asks us to wait, if this is a rate limit."""
    if error.status not in (403, 429):
        return None
    headers = error.headers or {}
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    if error.status == 429 or "rate limit" in _message(error).lower():
        return float(_SECONDARY_WAIT * 2 ** (attempt - 1))
    return None
