"""From names to commits: revisions, pull requests, the main branch, and whose code a commit is."""

import re
from functools import cached_property

from tvm_repro.errors import UsageError
from tvm_repro.history.clone import UPSTREAM_MAIN, Clone, Fetcher
from tvm_repro.progress import Progress
from tvm_repro.store.cache import Cache

_SHA = re.compile("[0-9a-f]{40}")
_MAIN_BRANCHES = [
    f"refs/{place}/{name}"
    for name in ("main", "master")
    for place in ("remotes/upstream", "remotes/origin", "heads")
]
# Where people's fetch settings put pull requests, which look like branches there.
_FETCHED_PULL = re.compile(r"refs/remotes/(.+/)?(pr|pull)/[0-9]+(/head|/merge)?")


class Revisions:
    """Looks up commits in one repository, and fetches those that it lacks."""

    def __init__(self, clone: Clone, cache: Cache, progress: Progress) -> None:
        self.clone = clone
        self.git = clone.private
        self._progress = progress
        self._fetcher = Fetcher(clone, cache, progress)
        self._resolved: dict[str, str] = {}
        self._vouched: set[str] = set()

    def find(self, name: str) -> str | None:
        """The commit that a name has now, without the network. A tag wins over a branch, as in git."""
        if _SHA.fullmatch(name):
            return self.git.objects.commit(name)
        names = self.clone.names
        return names.commit(name) or names.commit(f"origin/{name}") or names.commit(f"upstream/{name}")

    def resolve(self, name: str) -> str:
        """The full sha of a revision. It stays the same for the rest of the run."""
        if name not in self._resolved:
            self._resolved.setdefault(name, self._resolve(name))
        return self._resolved[name]

    def pull_request(self, number: int) -> str:
        """A pull request's head: the clone's own ref if it has one, and else the remote's."""
        ref = f"refs/pull/{number}/head"
        if not self.clone.own and (head := self.clone.names.commit(ref)):
            return head
        refspecs = (f"+{ref}:{ref}", f"+HEAD:{UPSTREAM_MAIN}")
        if not self._fetcher.fetch(f"pull request {number}", *refspecs, known=bool(self.git.commit(ref))):
            where = "its remote has none" if self.clone.url else "it has no remote to fetch from"
            raise UsageError(
                f"there is no pull request {number}: {self.clone.label} lacks {ref}, and {where}"
            )
        return self.git.line("rev-parse", "--verify", ref)

    def pull_request_base(self, number: int) -> str:
        """The last commit of main that a pull request is built on."""
        head = self.pull_request(number)
        mains = self._mains()
        base = self.merge_base(head, *mains)
        if base != head:
            return base
        # It was merged whole, so look at main as it was before that.
        main = next(main for main in mains if self.is_ancestor(head, main))
        line = self.git.line("rev-list", "--first-parent", main, f"^{head}").split()
        after = set(self.git.line("rev-list", "--ancestry-path", main, f"^{head}").split())
        merges = [commit for commit in line if commit in after]
        if not merges or (base := self.merge_base(head, f"{merges[-1]}^")) == head:
            raise UsageError(
                f"pull request {number} is part of main's own line, so its base cannot be told. Use git:REV."
            )
        return base

    def main_tip(self) -> str:
        """The newest of the clone's copies of the main branch, or HEAD if it has none."""
        return self._main_tip

    def merge_base(self, commit: str, *others: str) -> str:
        if base := self.git.ask("merge-base", commit, *others):
            return base
        pair = f"{commit[:10]} and {others[0][:10]}"
        if self.clone.shallow_ends():
            raise self.too_shallow(f"where {pair} part")
        raise UsageError(f"{pair} share no history in {self.clone.label}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """A commit counts as its own ancestor."""
        return self.git.ask("merge-base", "--is-ancestor", older, newer) is not None

    def is_strangers(self, commit: str) -> bool:
        """Whether no branch or tag of the clone reaches a commit, nor a pin that `vouch` was told of."""
        refs = self.clone.names.line(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"
        )
        rows = (row.split(" ", 1) for row in refs.splitlines())
        tips = [tip for tip, ref in rows if not _FETCHED_PULL.fullmatch(ref)] + list(self._vouched)
        asked = "\n".join([commit, *(f"^{tip}" for tip in tips)]).encode()
        return bool(self.git.run("rev-list", "-1", "--stdin", "--not", "--glob=refs/upstream/*", stdin=asked))

    def vouch(self, pin: str) -> None:
        """Trust a submodule's commit because a trusted commit pins it. It need not be on any branch."""
        self._vouched.add(pin)

    def trusted_base(self, commit: str) -> str:
        """The commit of main that a stranger's commit is built on, or failing that main's tip."""
        return self.git.ask("merge-base", commit, *self._mains()) or self.main_tip()

    def tags(self) -> dict[str, str]:
        """The commit of every tag, by name."""
        shape = "--format=%(refname:lstrip=2) %(objectname) %(*objectname)"
        rows = map(str.split, self.clone.names.line("for-each-ref", shape, "refs/tags").splitlines())
        return {row[0]: row[-1] for row in rows}

    def update(self) -> None:
        """Fetch new branches and tags, once in a run, unless the clone is the user's."""
        self._fetcher.update(known=True)

    def too_shallow(self, wanted: str) -> UsageError:
        return UsageError(
            f"{self.clone.label} is a shallow clone, and ends before {wanted}. "
            "Run `git fetch --unshallow --tags` in it."
        )

    def _mains(self) -> list[str]:
        """The clone's own main may be older than a pull request's base."""
        return [self.main_tip(), *filter(None, [self.git.commit(UPSTREAM_MAIN)])]

    @cached_property
    def _main_tip(self) -> str:
        self.update()
        tip = None
        for candidate in filter(None, map(self.clone.names.commit, _MAIN_BRANCHES)):
            if tip is None or self.is_ancestor(tip, candidate):
                tip = candidate
        return tip or self.resolve("HEAD")

    def _resolve(self, name: str) -> str:
        found = self.find(name)
        if found and _SHA.fullmatch(name):
            return found
        names = self.clone.names
        tag = names.commit(f"refs/tags/{name}")
        if self.clone.own and not tag and not (found and found.startswith(name)):
            self._fetcher.update(known=bool(found))
            found = self.find(name)
        if not found and _SHA.fullmatch(name) and self._fetcher.fetch(name[:10], f"{name}:refs/kept/{name}"):
            found = self.find(name)
        if not found:
            if self.clone.shallow_ends():
                raise self.too_shallow(f"{name!r}, if there is such a revision")
            advice = "" if self.clone.own else ", or run `git fetch --tags` there"
            raise UsageError(
                f"there is no revision {name!r} in {self.clone.label}. Check its spelling{advice}."
            )
        if tag and names.commit(f"refs/heads/{name}") not in (None, tag):
            self._progress.say(
                f"{name} is a tag and a branch; using the tag. The branch is git:heads/{name}."
            )
        return found
