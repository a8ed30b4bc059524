"""Specs: the ways to name a TVM."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from tvm_repro.data import table
from tvm_repro.environments.series import Series, find_series, parse_pick
from tvm_repro.errors import UsageError
from tvm_repro.history.paths import PACKAGE
from tvm_repro.settings import Settings, typed_path

WORKTREE = "worktree"


@dataclass(frozen=True)
class Release:
    """A release of TVM, which runs on its wheel."""

    version: str
    """A version, or `latest` or `releases` until `Environments.expand` has replaced it."""


@dataclass(frozen=True)
class Revision:
    """A commit, tag or branch of the clone."""

    name: str


@dataclass(frozen=True)
class PullRequest:
    """A pull request's head, or the commit that it is built on."""

    number: int
    merge_base: bool = False
    submodule: str | None = None
    """A pull request of this submodule's repository, which is put on TVM's main."""


@dataclass(frozen=True)
class Worktree:
    """The clone as it is on disk, with its uncommitted work."""


@dataclass(frozen=True)
class Interpreter:
    """The TVM that one of the user's interpreters imports."""

    python: str


Base = Release | Revision | PullRequest | Worktree | Interpreter


@dataclass(frozen=True)
class Spec:
    """A TVM as the user names it."""

    name: str
    """The base, as typed."""
    base: Base
    series: Series | None = None
    profile: str | None = None
    """Build from source with this profile, even where a wheel would serve."""

    def __str__(self) -> str:
        return f"{self.name}+{self.series.name}" if self.series else self.name

    def patched(self, series: Series) -> "Spec":
        if isinstance(self.base, Interpreter):
            raise UsageError(f"{self.name} cannot be patched. Apply {series.name} in that checkout instead.")
        if self.series:
            series = Series(f"{self.series.name}+{series.name}", self.series.steps + series.steps)
        return replace(self, series=series)


def parse_spec(text: str) -> Spec:
    name, series = _split(text)
    kind, _, revision = name.partition(":")
    if kind in table("build")["profiles"] and revision and not revision.startswith("-"):
        spec = Spec(name, Revision(revision), profile=kind)
    else:
        spec = Spec(name, _base(name))
    return spec if series is None else spec.patched(find_series(series))


def with_clone_for(specs: Sequence[Spec], settings: Settings) -> Settings:
    """Without --repo, `worktree` means the clone of TVM that the user stands in."""
    if settings.repo or not any(isinstance(spec.base, Worktree) for spec in specs):
        return settings
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / ".git").exists() and (folder / PACKAGE).is_dir():
            return replace(settings, repo=str(folder))
    raise UsageError("`worktree` needs your clone of TVM. Run this inside it, or name it with --repo.")


def _split(text: str) -> tuple[str, str | None]:
    """A spec's base and its series. A revision, or an interpreter's path, may have a `+` of its own."""
    if "+" not in text or (text.startswith("env:") and shutil.which(text[4:])):
        return text, None
    if ":" not in text.partition("+")[0] or text.startswith("pr:"):
        position = text.index("+")
    else:
        pick = re.search(r"\+(git|pr|pin):", text)
        position = pick.start() if pick else text.rindex("+")
    return text[:position], text[position + 1 :]


def _base(name: str) -> Base:
    kind, _, rest = name.partition(":")
    if name in ("latest", "releases"):
        return Release(name)
    if name == WORKTREE:
        return Worktree()
    if kind == "git" and rest and not rest.startswith("-"):
        return Revision(rest)
    if kind == "pr" and (pick := parse_pick(name.removesuffix("^"))):
        return PullRequest(int(pick.spec.removeprefix("pr:")), name.endswith("^"), pick.submodule)
    if kind == "env":
        if python := shutil.which(typed_path(rest)):
            # Not resolved: a virtual environment's interpreter is a link, and means nothing without it.
            return Interpreter(str(Path(python).absolute()))
        raise UsageError(f"{name}: there is no interpreter {rest!r}")
    try:
        return Release(str(Version(name)))
    except InvalidVersion:
        raise UsageError(
            f"{name!r} is not a TVM spec. Use a release such as 0.26.0, latest, releases, git:REV, "
            "pr:N, pr:N^, worktree or env:PYTHON, with an optional +SERIES, +pr:N or +git:REV."
        ) from None
