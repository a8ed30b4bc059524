"""What the history of a clone tells about its commits, in bulk."""

import os
import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tvm_repro.credentials import Login, split_login
from tvm_repro.errors import MachineError, UnreachableError
from tvm_repro.history.clone import Clone, open_clone
from tvm_repro.history.git import SUBMODULE, Change, complaint, fields
from tvm_repro.history.paths import PathKind, kind_of
from tvm_repro.history.revisions import Revisions
from tvm_repro.history.submodules import NO_URL, Origin, Submodules
from tvm_repro.process import text
from tvm_repro.progress import Progress
from tvm_repro.store.cache import Cache

_DIFF = (
    "diff-tree",
    "-r",
    "--root",
    "--no-renames",
    "--ignore-submodules=none",
    "--diff-merges=first-parent",
)
_DIFFS_AT_ONCE = 250
_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


@dataclass(frozen=True)
class Commit:
    """A commit, with the paths that it changes."""

    sha: str
    parents: tuple[str, ...]
    subject: str
    paths: tuple[str, ...]
    """What differs from its first parent. A rename is both of its paths."""


@dataclass(frozen=True)
class Match:
    """A line that `History.grep` found."""

    path: str
    number: int
    line: str


@dataclass(frozen=True)
class PinMove:
    """A submodule that two commits pin differently."""

    path: str
    old: str
    new: str


class History(Revisions):
    """The commits of TVM, or of one of its submodules.

    Its methods take full shas, which `resolve` gives. Those that only read files also take trees.
    """

    def __init__(
        self, clone: Clone, submodules: Submodules, origin: Origin, cache: Cache, progress: Progress
    ) -> None:
        super().__init__(clone, cache, progress)
        self.path = origin.path
        """Where it lies in a checkout of TVM. Empty for TVM itself."""
        self._submodules, self._origin, self._cache = submodules, origin, cache
        self._obtained: dict[str, None] = {}
        self._inner: dict[str, History] = {}
        self._guard = threading.Lock()

    @property
    def web_url(self) -> str | None:
        """The repository's page, if it is on GitHub."""
        found = _GITHUB.search(self._origin.public_url or self.clone.url or "")
        return f"https://github.com/{found[1]}" if found else None

    def whole_path(self, path: str) -> str:
        """One of its paths, from TVM's root."""
        return posixpath.join(self.path, path)

    def kind_of(self, path: str) -> PathKind:
        return kind_of(self.whole_path(path))

    def between(self, old: str, new: str, first_parent: bool = False) -> list[Commit]:
        """The commits that `new` reaches and `old` does not, each after its parents."""
        options = ["--topo-order", "--reverse"]
        if first_parent:
            options.append("--first-parent")
        return self.commits(self.git.line("rev-list", *options, new, f"^{old}").split())

    def commits(self, shas: Sequence[str]) -> list[Commit]:
        self._need_parents(shas)
        # No path begins with a slash, so that marks where a commit starts.
        options = ("--stdin", "--always", "-z", "--name-only", "--format=/%H %P/%s")
        rows: list[tuple[str, list[str]]] = []
        for field in fields(self.git.run(*_DIFF, *options, stdin=_lines(shas))):
            if field.startswith("/"):
                rows.append((field, []))
            else:
                # Git puts a newline before a commit's first path.
                rows[-1][1].append(field if rows[-1][1] else field.removeprefix("\n"))
        found = []
        for heading, paths in rows:
            _, ids, subject = heading.split("/", 2)
            sha, *parents = ids.split()
            found.append(Commit(sha, tuple(parents), text(os.fsencode(subject)), tuple(paths)))
        return found

    def parent(self, commit: str) -> str | None:
        """The first parent, which a root lacks."""
        self._need_parents([commit])
        return self.git.objects.commit(f"{commit}^")

    def diff(self, commit: str, paths: Sequence[str] = (), context: int = 3) -> bytes:
        """A commit's change to its first parent, as a patch. `paths` are git pathspecs."""
        self._need_parents([commit])
        options = ("--no-commit-id", "--binary", "--full-index", f"-U{context}")
        return self.git.run(*_DIFF, *options, commit, "--", *paths)

    def text(self, commit: str, path: str) -> str | None:
        data = self.git.objects.data(commit, path)
        return None if data is None else text(data)

    def grep(
        self, commit: str, patterns: Sequence[str], paths: Sequence[str] = (), regex: bool = False
    ) -> list[Match]:
        """The lines that hold any of the patterns: plain strings, or extended regular expressions."""
        if not patterns:
            return []
        self.git.fetch_files(commit, paths or ["."])
        options = ("-znI", "--no-column", "--no-recurse-submodules", "-E" if regex else "-F", "-f", "-")
        done = self.git.attempt("grep", *options, commit, "--", *paths, stdin=_lines(patterns))
        if done.returncode > 1:
            raise MachineError(f"`git grep` failed at {commit[:10]}: {complaint(done)}")
        rows = (row.split("\0", 2) for row in text(done.stdout).split("\n") if row.count("\0") >= 2)
        return [Match(path.removeprefix(f"{commit}:"), int(number), line) for path, number, line in rows]

    def patch_ids(self, commits: Sequence[str], reverse: bool = False) -> dict[str, str]:
        """An id for each commit that changes something, which its cherry-picked copies share.

        With `reverse`, the id that its revert would have. The lines around a change do not count.
        """
        self._need_parents(commits)
        options = ["--stdin", "--no-prefix", "--full-index", "-U0"]
        if reverse:
            options.append("-R")
        found = {}
        for first in range(0, len(commits), _DIFFS_AT_ONCE):
            diffs = self.git.run(*_DIFF, *options, stdin=_lines(commits[first : first + _DIFFS_AT_ONCE]))
            for row in self.git.run("patch-id", "--stable", stdin=diffs).decode().splitlines():
                patch, commit = row.split()
                found[commit] = patch
        return found

    def pins(self, commit: str) -> dict[str, str]:
        """The commit that each submodule is pinned to, by path."""
        return {path: file.id for path, file in self.git.files(commit).items() if file.mode == SUBMODULE}

    def pin(self, commit: str, path: str) -> str | None:
        """The commit that the submodule at a path is pinned to, if there is one."""
        found = self.git.objects.entry(commit, path)
        return found.id if found and found.mode == SUBMODULE else None

    def moved_pins(self, old: str, new: str) -> list[PinMove]:
        """The submodules that both commits have, at different pins."""
        return pin_moves(self.git.difference(old, new))

    def submodule(self, path: str, *commits: str) -> "History":
        """The history of a submodule, with the pins that these commits have and all that lies between.

        Its URL comes from them or from the commits obtained before, and never from a stranger's.
        """
        for commit in commits:
            self.obtain(commit)
        with self._guard:
            if path not in self._inner:
                origin = self._submodules.origin(self._origin, path, self.git, self._declaring(path))
                clone = self._submodules.open(origin)
                self._inner[path] = History(clone, self._submodules, origin, self._cache, self._progress)
        inner = self._inner[path]
        pins = {commit: pin for commit in commits if (pin := self.pin(commit, path))}
        for commit, pin in pins.items():
            inner.obtain(pin)
            if not self.is_strangers(commit):
                inner.vouch(pin)
        if len(set(pins.values())) > 1:
            inner.deepen()
        return inner

    def obtain(self, commit: str) -> None:
        """Make sure that a commit is here, from the user's copies of a submodule or from its remote."""
        has = self.git.objects.commit
        if commit in self._obtained:
            return
        for copy in self._origin.copies:
            if not has(commit) and copy.exists():
                self._fetcher.copy(copy, commit)
        with self._reaching(f"{commit[:10]} of {self.path}"):
            if not has(commit):
                self._fetcher.branches()
            if not has(commit):
                self._fetcher.fetch(commit[:10], f"{commit}:refs/kept/{commit}")
            if not has(commit):
                url = self.clone.url
                raise MachineError(f"{split_login(url)[0]} has no such commit" if url else NO_URL)
        self._obtained[commit] = None

    def deepen(self) -> None:
        """Get the history of a submodule of which the user's clone has only the last commits."""
        if self.path and self.clone.shallow_ends():
            with self._reaching(f"the history of {self.path}"):
                self._fetcher.branches()
                if self.clone.shallow_ends():
                    raise MachineError("the clone's copy is shallow, and no remote gave the rest")

    @contextmanager
    def _reaching(self, wanted: str) -> Iterator[None]:
        try:
            yield
        except MachineError as error:
            raise UnreachableError(
                f"cannot get {wanted}: {error}\n"
                "Or run `git submodule update --init --recursive` in the clone, without --depth."
            ) from None

    def _declaring(self, path: str) -> str | None:
        """A trusted commit whose .gitmodules may give a submodule's URL."""
        having = [commit for commit in reversed(list(self._obtained)) if self.pin(commit, path)]
        trusted = next((commit for commit in having if not self.is_strangers(commit)), None)
        return trusted or (self.trusted_base(having[0]) if having else None)

    def _need_parents(self, commits: Sequence[str]) -> None:
        if cut := self.clone.shallow_ends().intersection(commits):
            raise self.too_shallow(f"the parent of {min(cut)[:10]}")


def open_history(repo: str | None, cache: Cache, progress: Progress, login: Login | None = None) -> History:
    """The history of the user's clone, of a URL, or with None of upstream."""
    clone = open_clone(repo, cache, progress, login)
    submodules = Submodules(clone, cache, progress)
    return History(clone, submodules, submodules.top, cache, progress)


def pin_moves(changes: Sequence[Change]) -> list[PinMove]:
    return [
        PinMove(change.path, change.old.id, change.new.id)
        for change in changes
        if change.old and change.new and change.old.mode == change.new.mode == SUBMODULE
    ]


def _lines(items: Sequence[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()
