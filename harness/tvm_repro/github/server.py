"""Which GitHub is meant, from the usual variables, and how an issue on it is named."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tvm_repro.errors import UsageError

UPSTREAM = "apache/tvm"
_REPOSITORY = r"[\w-]+/(?!\.+(?:/|#|$))[\w.-]+"
_NUMBER = r"[1-9][0-9]{0,9}"
_SHORT = re.compile(rf"(?:(?P<repository>{_REPOSITORY})#|#)?(?P<number>{_NUMBER})", re.ASCII)
_URL = re.compile(
    rf"(?:https?://)?(?:www\.)?(?P<host>[\w.:-]+)/(?P<repository>{_REPOSITORY})/(?:issues|pull)/(?P<number>{_NUMBER})"
    r"/?(?:\?[^#]*)?(?:#issuecomment-(?P<comment>\d{1,15})|#.*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    """An issue or a pull request, or one comment on it."""

    repository: str
    number: int
    comment: int | None = None

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


@dataclass(frozen=True)
class Server:
    """One GitHub, and the token for it."""

    api: str
    web: str
    repository: str
    """Where a bare issue number points."""
    token: str | None = field(repr=False)
    in_actions: bool = False

    def reference(self, text: str) -> Reference | None:
        """From a number, OWNER/NAME#NUMBER or a URL."""
        if found := _SHORT.fullmatch(text):
            return Reference(found["repository"] or self.repository, int(found["number"]))
        if not (found := _URL.fullmatch(text)):
            return None
        # The token is for one server, so a URL never chooses another.
        if found["host"].lower() not in (urlsplit(self.web).netloc, urlsplit(self.api).netloc):
            raise UsageError(
                f"{text} is not on {self.web}. For another GitHub, set GITHUB_API_URL or GH_HOST."
            )
        return Reference(found["repository"], int(found["number"]), int(found["comment"] or 0) or None)

    def url(self, issue: Reference) -> str:
        anchor = f"#issuecomment-{issue.comment}" if issue.comment else ""
        return f"{self.web}/{issue.repository}/issues/{issue.number}{anchor}"


def server_from(variables: Mapping[str, str], repository: str | None = None) -> Server:
    host = variables.get("GH_HOST") or "github.com"
    web = (variables.get("GITHUB_SERVER_URL") or f"https://{host}").rstrip("/")
    usual = "https://api.github.com" if web == "https://github.com" else f"{web}/api/v3"
    api = (variables.get("GITHUB_API_URL") or usual).rstrip("/")
    if not re.fullmatch(r"https?://[\w.-]+(:\d{1,5})?(/[\w./-]*)?", api):
        raise UsageError("GITHUB_API_URL must be a plain URL, such as https://HOST/api/v3")
    names = ["GITHUB_TOKEN", "GH_TOKEN"]
    if api.endswith("/api/v3"):
        web = variables.get("GITHUB_SERVER_URL", "").rstrip("/") or api.removesuffix("/api/v3")
        names = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *names]
    token = next(filter(None, (variables.get(name, "").strip() for name in names)), None)
    if token and not re.fullmatch("[!-~]+", token):
        raise UsageError("the GitHub token holds a space or another character that no token has")
    repository = repository or variables.get("GITHUB_REPOSITORY") or UPSTREAM
    if not re.fullmatch(_REPOSITORY, repository, re.ASCII):
        raise UsageError(f"{repository!r} is not a repository's name, such as {UPSTREAM}")
    return Server(api, web, repository, token, variables.get("GITHUB_ACTIONS") == "true")
