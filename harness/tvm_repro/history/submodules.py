"""Finds the repositories of submodules, and lists a checkout with those that a CPU build needs."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tvm_repro.credentials import split_login
from tvm_repro.errors import UnreachableError, UsageError
from tvm_repro.history.clone import UPSTREAM, Clone, borrowed, new_repository
from tvm_repro.history.git import SUBMODULE, File, Git, complaint
from tvm_repro.history.paths import is_unused_submodule
from tvm_repro.process import text
from tvm_repro.progress import Progress
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

NO_URL = "no trusted commit gives its URL"


@dataclass(frozen=True)
class Part:
    """The files that one repository gives to a checkout, by their paths in the checkout."""

    git: Git
    files: Mapping[str, File]


@dataclass(frozen=True)
class _Tree:
    git: Git
    id: str


@dataclass(frozen=True)
class Origin:
    """Where a repository may be had."""

    path: str
    """From TVM's root."""
    url: str | None = field(repr=False)
    public_url: str | None = field(repr=False)
    """The one that its parent declares, even where the user has chosen a mirror."""
    copies: tuple[Path, ...]
    """Git folders that the user's clone may have for it."""


class Submodules:
    """The submodules of a clone of TVM, nested ones too."""

    def __init__(self, clone: Clone, cache: Cache, progress: Progress) -> None:
        self._clone, self._cache, self._progress = clone, cache, progress

    def parts(self, tree: str, trusted: str) -> list[Part]:
        """A whole checkout. URLs come only from the `trusted` tree, and from the commits that it pins."""
        return list(self._parts(tree, trusted))

    def text(self, trusted: str, path: str) -> str | None:
        """A file of a checkout, fetching no submodule beyond the one that has it."""
        part = next((part for part in self._parts(trusted, trusted) if path in part.files), None)
        return text(next(part.git.blobs([part.files[path].id]))) if part else None

    @cached_property
    def top(self) -> Origin:
        """TVM's own."""
        clone = self._clone
        folders = clone.names.line("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        copies = dict.fromkeys(clone.names.folder / folder for folder in folders)
        return Origin("", clone.url or UPSTREAM, None, tuple(copies))

    def origin(self, parent: Origin, path: str, git: Git, trusted: str | None) -> Origin:
        """Where to get a submodule, by the .gitmodules of a `trusted` tree in its parent's repository."""
        name, url = (_declared(git, trusted) if trusted else {}).get(path, (path, None))
        names, whole_path = self._clone.names, posixpath.join(parent.path, path)
        # A URL that the user set in the clone wins, as it does for `git submodule update`.
        chosen = None if parent.path else names.ask("config", "--local", f"submodule.{name}.url")
        copies = (*(copy / "modules" / name for copy in parent.copies), names.folder / whole_path / ".git")
        public = _absolute(url, parent.public_url or parent.url)
        return Origin(whole_path, chosen or _absolute(url, parent.url), public, copies)

    def open(self, origin: Origin) -> Clone:
        """The user's copy of a submodule if it has its history, and else a repository of our own."""
        clone = self._users_copy(origin)
        if not clone:
            label = f"Work on {origin.path}"
            git = Git(self._cache.entry("clones", self._key(origin), label, new_repository))
            clone = Clone(origin.path, git, git)
        private = replace(clone.private, settings=(*self._rewrites(), *clone.private.settings))
        return Clone(origin.path, private if clone.own else clone.names, private, origin.url)

    def _users_copy(self, origin: Origin) -> Clone | None:
        for copy in filter(Path.exists, origin.copies):
            with suppress(UsageError):  # What is left of a submodule that was removed.
                clone = borrowed((copy.parent if copy.name == ".git" else copy).resolve(), self._cache)
                return None if clone.shallow_ends() else clone
        return None

    def _key(self, origin: Origin) -> str:
        return key_of(self._clone.private.folder.name, origin.path)

    def _rewrites(self) -> tuple[str, ...]:
        """The clone's `insteadOf` settings, which lead to mirrors and carry logins."""
        return tuple(row for row in self._clone.private.settings if row.startswith("url."))

    def _parts(self, tree: str, trusted: str) -> Iterator[Part]:
        private = self._clone.private
        return self._walk(_Tree(private, tree), _Tree(private, trusted), self.top)

    def _walk(self, tree: _Tree, trusted: _Tree | None, origin: Origin) -> Iterator[Part]:
        prefix = posixpath.join(origin.path, "")
        files = tree.git.files(tree.id)
        pins = {path: file.id for path, file in files.items() if file.mode == SUBMODULE}
        yield Part(tree.git, {prefix + path: file for path, file in files.items() if path not in pins})
        for path, pin in pins.items():
            if is_unused_submodule(path):
                continue
            source = self.origin(origin, path, (trusted or tree).git, trusted.id if trusted else None)
            inner = self._commit(pin, source)
            known = files if trusted == tree else trusted.git.files(trusted.id, path) if trusted else {}
            inner_trusted = None
            if (vouched := known.get(path)) and vouched.mode == SUBMODULE:
                inner_trusted = inner if vouched.id == pin else self._commit(vouched.id, source)
            yield from self._walk(inner, inner_trusted, source)

    def _commit(self, pin: str, origin: Origin) -> _Tree:
        """A repository that has a pin. A patched submodule's commit is only where it was made."""
        if not self._cache.find("submodules", pin):
            opened = self._cache.find("clones", self._key(origin)) or self._users_copy(origin)
            if opened and (git := self.open(origin).private).commit(pin):
                return _Tree(git, pin)
        path = origin.path

        def make(folder: Path) -> None:
            git = replace(new_repository(folder), settings=self._rewrites())
            fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
            reason = NO_URL
            with self._progress.step(f"Fetching {path}"):
                for place in filter(None, [*(copy for copy in origin.copies if copy.exists()), origin.url]):
                    done = git.attempt(*fetch, "--depth=1", "--", place, f"{pin}:refs/pin")
                    if done.returncode and place == origin.url:
                        # Not every server hands out a commit by its sha.
                        git.attempt(
                            *fetch, "--", place, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
                        )
                        reason = f"{split_login(str(place))[0]} did not give it. git said: {complaint(done)}"
                    if git.commit(pin):
                        return
            raise UnreachableError(
                f"cannot get the submodule {path} at {pin[:10]}. Check the network, or run "
                f"`git submodule update --init --recursive` in the clone.\nThe clone lacks it, and {reason}"
            )

        return _Tree(Git(self._cache.entry("submodules", pin, f"{path} at {pin[:10]}", make)), pin)


def _declared(git: Git, tree: str) -> dict[str, tuple[str, str | None]]:
    """The name and URL of each submodule, by path."""
    rows = dict(git.config(r"^submodule\.", "--blob", f"{tree}:.gitmodules"))
    names = (key.removeprefix("submodule.").removesuffix(".path") for key in rows if key.endswith(".path"))
    return {rows[f"submodule.{name}.path"]: (name, rows.get(f"submodule.{name}.url")) for name in names}


def _absolute(url: str | None, parent: str | None) -> str | None:
    if not url or not url.startswith(("./", "../")):
        return url
    if not parent:
        return None
    head, colon, path = parent.rpartition(":")
    slashes = path[: len(path) - len(path.lstrip("/"))]
    return head + colon + slashes + posixpath.normpath(posixpath.join(path.lstrip("/"), url))
