"""Keeps the passwords and tokens in URLs out of everything that is shown or stored."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote

# A pasted password may hold `@`, `/` or spaces. An `@` after `host/` or `host:port/` is the path's.
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]*://)(?![^/@:]*(?::[0-9]*)?/)(?P<login>.*)@(?P<host>[^/@]*)(?P<path>.*)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Login:
    """What was taken out of a URL, for git to put back when it connects to that site."""

    site: str
    """As in `https://example.org/`."""
    site_with_password: str = field(repr=False)


def split_login(url: str) -> tuple[str, Login | None]:
    """A URL that is safe to show, and its login. ssh keeps its user, which is no secret and is needed."""
    if not (parts := _URL.fullmatch(url)):
        # A URL whose scheme was forgotten is of no use, but it is shown when it is refused.
        return re.sub(r"^[\w.-]+:[^/]+@(?=[\w.-]+[:/])", "", url), None
    scheme, login, host, path = parts.groups()
    if "ssh" in scheme.lower():
        return f"{scheme}{login.partition(':')[0]}@{host}{path}", None
    site = f"{scheme}{host}/"
    return f"{scheme}{host}{path}", Login(site, f"{scheme}{quote(login, safe=':%')}@{host}/")


def without_passwords(text: str) -> str:
    """A log or message without the login of any URL in it."""
    return re.sub(r"//[^/\s]*@", "//", text)
