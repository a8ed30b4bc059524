"""The clone that names come from, and the private repository where all work on it is done."""

import re
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tvm_repro.credentials import Login, split_login
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.history.git import Git, complaint
from tvm_repro.progress import Progress
from tvm_repro.settings import typed_path
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

UPSTREAM = "https://github.com/apache/tvm.git"
UPSTREAM_MAIN = "refs/upstream/main"
"""In the private repository: the main branch as it was when a pull request was last fetched."""

_URL = re.compile(r"[a-z+]+://.+|[\w.@-]+:.+")
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_FETCH = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_NO_SUCH_REF = re.compile("couldn't find remote ref|not our ref|unadvertised object")


@dataclass(frozen=True)
class Clone:
    """A repository of the user's or of our own: TVM, or one of its submodules."""

    label: str
    names: Git
    """Where branches and tags are looked up: the user's clone, only ever read, or else `private`."""
    private: Git
    """Has all of the clone's objects, and takes what is fetched or made."""
    declared_url: str | None = field(default=None, repr=False)
    """For a submodule, the URL that its parent gives."""

    @property
    def own(self) -> bool:
        return self.names == self.private

    @cached_property
    def url(self) -> str | None:
        """Where pull requests come from: TVM's own remote if the clone has it beside a fork's."""
        if self.declared_url:
            return self.declared_url
        rows = self.names.config(r"^remote\..*\.url$", "--local")
        urls = {key.removeprefix("remote.").removesuffix(".url"): url for key, url in rows}
        official = [url for url in urls.values() if re.search(r"[/:]apache/tvm(\.git)?/?$", url)]
        url = next(filter(None, [*official, urls.get("upstream"), urls.get("origin"), *urls.values()]), None)
        return url if url is None or _URL.fullmatch(url) else str(self.names.folder / url)

    def shallow_ends(self) -> set[str]:
        """The commits whose parents a shallow clone lacks."""
        listing = self.private.folder / "shallow"
        return set(listing.read_text("ascii").split()) if listing.exists() else set()


class Fetcher:
    """Fetches into the private repository, each thing at most once in a run."""

    def __init__(self, clone: Clone, cache: Cache, progress: Progress) -> None:
        self._clone, self._cache, self._progress = clone, cache, progress
        self._tried: dict[tuple[str, ...], bool] = {}
        self._guard = threading.Lock()

    def fetch(self, what: str, *refspecs: str, known: bool = False) -> bool:
        """False if the remote has no such thing. With `known`, an earlier fetch serves when offline."""
        with self._guard:
            if refspecs not in self._tried:
                self._tried[refspecs] = self._fetch(what, refspecs, known)
            return self._tried[refspecs]

    def update(self, known: bool) -> None:
        """Bring a clone of our own up to date."""
        if self._clone.own:
            self.fetch("new commits", *_BRANCHES_AND_TAGS, known=known)

    def branches(self) -> None:
        """Get the remote's branches, and the whole of their history."""
        refspecs = _BRANCHES_AND_TAGS if self._clone.own else ("+refs/heads/*:refs/upstream/heads/*",)
        self.fetch(f"the history of {self._clone.label}", *refspecs)

    def copy(self, source: Path, commit: str) -> None:
        """Take a commit from a repository on this machine, if it has it, with its history there."""
        with self._turn():
            refspec = f"{commit}:refs/kept/{commit}"
            self._clone.private.attempt("fetch", *_FETCH, "--update-shallow", "--", source, refspec)

    def _turn(self) -> AbstractContextManager[Path]:
        clone = self._clone
        return self._cache.workspace("fetches", clone.private.folder.name, f"Fetching for {clone.label}")

    def _fetch(self, what: str, refspecs: tuple[str, ...], known: bool) -> bool:
        url, git = self._clone.url, self._clone.private
        if url is None:
            return False
        with self._progress.step(f"Fetching {what}"), self._turn():
            # Only a fetch that was killed can have left these, since fetches take turns.
            for lock in (*git.folder.glob("*.lock"), *git.folder.glob("refs/**/*.lock")):
                lock.unlink()
            whole = ["--unshallow"] if self._clone.own and self._clone.shallow_ends() else []
            done = git.attempt("fetch", *_FETCH, "--prune", *whole, "--", url, *refspecs)
            if whole:
                git.objects.restart()
        if not done.returncode:
            return True
        if _NO_SUCH_REF.search(complaint(done)):
            return False
        if not known:
            raise MachineError(
                f"cannot fetch {what} from {split_login(url)[0]}. Check the network.\n"
                f"git said: {complaint(done)}"
            )
        self._progress.say(f"Cannot fetch {what}; using what was fetched before.")
        return True


def open_clone(repo: str | None, cache: Cache, progress: Progress, login: Login | None = None) -> Clone:
    """The user's clone at a path, or one of our own from a URL. Its password is never written down."""
    url, typed = split_login(repo or UPSTREAM)
    if (path := typed_path(url)).is_dir():
        return borrowed(path.resolve(), cache)
    if not _URL.fullmatch(url):
        raise UsageError(f"--repo {url} is neither a folder nor a URL")
    login = typed or login
    settings = (f"url.{login.site_with_password}.insteadOf={login.site}",) if login else ()

    def make(folder: Path) -> None:
        with progress.step(f"Cloning {url}"):
            options = ("--bare", "--quiet", "--template=", "--origin=origin")
            done = Git(folder, settings).attempt("clone", *options, "--", url, ".")
        if done.returncode:
            raise MachineError(
                f"cannot clone {url}. Check the network, or name a clone with --repo.\n"
                f"git said: {complaint(done)}"
            )

    git = Git(cache.entry("clones", key_of(url), f"Clone of {url}", make), settings)
    return Clone(url, git, git)


def new_repository(folder: Path) -> Git:
    Git(folder).run("init", "--bare", "--quiet", "--template=", ".")
    return Git(folder)


def borrowed(path: Path, cache: Cache) -> Clone:
    """A clone of the user's, with a private repository that reads its objects."""
    user = Git(path)
    found = user.attempt("rev-parse", "--show-prefix")
    if found.returncode or found.stdout.strip():
        reason = complaint(found) or "it is a folder inside another repository"
        raise UsageError(f"--repo {path} is not a git clone: {reason}")
    hashes, folder = user.line("rev-parse", "--show-object-format", "--git-common-dir").split("\n", 1)
    if hashes != "sha1":
        raise UsageError(f"--repo {path} names its commits by {hashes}, and a clone of TVM does so by sha1")
    common = (path / folder).resolve()

    def make(folder: Path) -> None:
        new_repository(folder)
        (folder / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")

    private = Git(cache.entry("clones", key_of(bytes(common)), f"Work on {path}", make))
    if (common / "shallow").exists():
        with cache.scratch() as scratch:
            (scratch / "shallow").write_bytes((common / "shallow").read_bytes())
            (scratch / "shallow").replace(private.folder / "shallow")
    else:
        (private.folder / "shallow").unlink(missing_ok=True)
    # With these, a partial clone's missing files are fetched into the private repository.
    rows = user.config(r"^(url\..*\.insteadof|remote\..*\.(url|promisor|partialclonefilter))$", "--local")
    return Clone(str(path), user, replace(private, settings=tuple(map("=".join, rows))))
