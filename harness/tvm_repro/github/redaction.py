"""Takes secrets and local paths out of what is published."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile("(TOKEN|SECRET|PASSWORD|CREDENTIALS|_KEY)$", re.IGNORECASE)
_SECRET = re.compile(r"gh[pousr]_[A-Za-z0-9_]{20,}|github_pat_\w{20,}|(?<=://)[^\s/@]{1,300}(?=@)")
_STEP = r"[^\s/\"'`:,;()<>|]+"
# A web address comes first only so that its path is passed over.
_PATH = re.compile(
    rf"https?://\S+|(?<=[\"'])/[^\"'`\n]{{1,400}}/(?=[^\"'`\n/]{{1,200}}[\"'])|(?<![\w.)\]<…/])~?(?:/+{_STEP})+/"
)
_INSIDE_TVM = re.compile(r".*/(?:python|site-packages|project|tvm(?=/(?:src|include)/))/(.*)")


@dataclass(frozen=True)
class Redactor:
    """Called with a text, gives what may be published of it."""

    secrets: tuple[str, ...]
    folders: tuple[str, ...]
    """Known local folders. No pattern finds where one with a space in its name ends."""

    @classmethod
    def of(cls, variables: Mapping[str, str], folders: Iterable[Path]) -> "Redactor":
        secrets = {value.strip() for name, value in variables.items() if _SECRET_NAME.search(name)}
        known = {str(folder.absolute()) for folder in (*folders, Path.cwd(), Path.home())} - {"/"}
        return cls(_longest_first(each for each in secrets if len(each) >= 6), _longest_first(known))

    def __call__(self, text: str) -> str:
        return _PATH.sub(_shortened, self.code(text)).replace("…/_", "…")

    def code(self, text: str) -> str:
        """For a script, which must still run: only secrets and this machine's own folders go."""
        for secret in self.secrets:
            text = text.replace(secret, _HIDDEN)
        for folder in self.folders:
            text = re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w.-])", "/_/_", text)
        return _SECRET.sub(_HIDDEN, text)


def _shortened(found: re.Match[str]) -> str:
    if found[0].startswith("http"):
        return found[0]
    inside = _INSIDE_TVM.match(found[0])
    return f"…/{inside[1] if inside and inside[1].startswith(('tvm', 'src/', 'include/')) else ''}"


def _longest_first(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(texts, key=len, reverse=True))
