"""How the commits of a clone and of its submodules stand to each other. It asks git each thing once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from tvm_repro.bisect.core.commit_range import CommitRange, PinMove, Step, range_of
from tvm_repro.bisect.core.probes import Submodule, Target
from tvm_repro.bisect.core.state import Twin, Unreachable
from tvm_repro.bisect.ranking.hunks import Hunk, parse_hunks, repeats
from tvm_repro.errors import UnreachableError
from tvm_repro.history.git import SUBMODULE
from tvm_repro.history.paths import PathKind, is_unused_submodule, kind_of, module_path
from tvm_repro.history.repository import Commit, History
from tvm_repro.process import text
from tvm_repro.reports import model

Versions = tuple[bytes | None, bytes | None]
"""A file before a commit and after it."""

_UPSTREAM = "https://github.com/apache/tvm"
_NUMBER = re.compile(r"\(#([0-9]{1,9})\)\s*$|^Merge pull request #([0-9]{1,9})\b")
# Makes git end each hunk's header with the nearest definition above it, methods included.
_HEADINGS = "diff.default.xfuncname=" + "\n".join(
    [
        "!^ *(return|else) ",
        "^[[:space:]]*(class .*)$",
        "^((async )?def .*)$",
        r"^ {0,2}([A-Za-z][A-Za-z0-9_:<>,*& ]* [A-Za-z0-9_:~]+\(.*[{,])$",
    ]
)
_PATHS_AT_ONCE = 500


class CommitGraph:
    """The ranges, twins, cherry-picks and pins of one clone."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._inner: dict[str, History] = {}
        self._commits: dict[str, Commit] = {}
        self._between = cache(self._new_range)
        self.twins, self.original, self.pins = cache(self._twins), cache(self._original), cache(self._pins)
        self.unreachable = cache(self._unreachable)

    def history_of(self, submodule: Submodule | None) -> History:
        """A submodule's is known once `unreachable` has said that it is not."""
        return self._inner[submodule.path] if submodule else self.history

    def between(self, old: str, new: str, submodule: Submodule | None = None) -> CommitRange:
        return self._between(old, new, submodule)

    def commit(self, sha: str) -> Commit:
        """One that some range holds."""
        return self._commits[sha]

    def picks(self, commits: CommitRange, old: Target) -> set[str]:
        """The steps of which the old end's own branch has a copy, going by their subjects."""
        if commits.submodule or old.commit in commits.places:
            return set()
        branch = self.history.between(commits.points[0], old.commit)
        own = (self.commit(step.sha) for step in commits.steps)
        return {commit.sha for commit in own if any(_same_subject(commit, copy) for copy in branch)}

    def touching(self, old: str, new: str, paths: set[str]) -> list[Commit]:
        """The commits after `old`, up to `new`, that change any of some files, even one that no run sees."""
        commits = self.history.between(old, new, first_parent=True)
        self._commits |= {commit.sha: commit for commit in commits}
        return [commit for commit in commits if not paths.isdisjoint(commit.paths)]

    def hunks(self, commits: CommitRange, shas: Sequence[str], paths: Sequence[str]) -> dict[str, list[Hunk]]:
        """What each commit changes in some files. Paths are from TVM's root."""
        history = self.history_of(commits.submodule)
        git = replace(history.git, settings=(*history.git.settings, _HEADINGS))
        options = ("--stdin", "-r", "-p", "-U0", "--no-renames", "--no-prefix", "--diff-merges=first-parent")
        prefix, asked = _prefix(history), "".join(f"{sha}\n" for sha in shas).encode()
        found: dict[str, list[Hunk]] = {sha: [] for sha in shas}
        for first in range(0, len(paths) if shas else 0, _PATHS_AT_ONCE):
            files = (
                f":(literal){path.removeprefix(prefix)}" for path in paths[first : first + _PATHS_AT_ONCE]
            )
            output = git.run("diff-tree", *options, "--format=commit %H", "--", *files, stdin=asked)
            for sha, hunks in parse_hunks(text(output).split("\n")).items():
                found[sha] += [replace(hunk, path=prefix + hunk.path) for hunk in hunks]
        return found

    def bodies(self, commits: CommitRange) -> dict[str, str]:
        """The whole message of each step."""
        asked = "".join(f"{step.sha}\n" for step in commits.steps).encode()
        git = self.history_of(commits.submodule).git
        output = git.run(
            "log", "--no-walk", "--stdin", "--no-show-signature", "-z", "--format=%H %B", stdin=asked
        )
        return dict(row.split(" ", 1) for row in text(output).split("\0") if row)

    def versions(
        self, commits: CommitRange, sha: str, wanted: Callable[[str], bool]
    ) -> tuple[dict[str, Versions], bool]:
        """The files that a commit changes, inside submodules too, and whether no run can see any other."""
        history, parent = self.history_of(commits.submodule), self.commit(sha).parents[0]
        return _versions(history, parent, sha, wanted)

    def is_pin(self, commits: CommitRange, sha: str, path: str) -> bool:
        return any(move.path == path for move in self.pins(commits, commits.places[sha] - 1))

    def describe(self, shas: Sequence[str], submodule: Submodule | None, named: bool) -> list[model.Commit]:
        """Copies are looked for only where one commit is `named`."""
        history = self.history_of(submodule)
        described = []
        for commit in map(self.commit, shas):
            moves = history.moved_pins(commit.parents[0], commit.sha) if named else ()
            pins = tuple(f"{_prefix(history)}{m.path} {m.old[:10]}..{m.new[:10]}" for m in moves)
            copies = tuple(self._same(commit, self._off_main)) if named and not submodule else ()
            described.append(
                model.Commit(commit.sha, commit.subject, self.link(commit.sha, submodule), copies, pins)
            )
        return described

    def link(self, sha: str, submodule: Submodule | None) -> str | None:
        """A squashed commit's number is upstream's, even in a fork. A merge's is the fork's own."""
        if not (number := _NUMBER.search(self.commit(sha).subject)):
            return None
        home = _UPSTREAM if number[1] and not submodule else self.history_of(submodule).web_url
        return f"{home}/pull/{number[1] or number[2]}" if home else None

    def _new_range(self, old: str, new: str, submodule: Submodule | None) -> CommitRange:
        history = self.history_of(submodule)
        commits = history.between(old, new, first_parent=True)
        # A stranger's commits are never transplanted, since a bare diff would pass for the user's own.
        tip = submodule.outer if submodule else new
        strangers = set()
        if self.history.is_strangers(tip):
            own = commits if submodule else history.between(history.trusted_base(new), new)
            strangers = {commit.sha for commit in own}
        base = commits[0].parents[0] if commits and commits[0].parents else history.merge_base(old, new)
        steps = (self._step(history, commit, commit.sha not in strangers) for commit in commits)
        return range_of(base, steps, submodule)

    def _step(self, history: History, commit: Commit, trusted: bool = True) -> Step:
        self._commits[commit.sha] = commit
        paths = _visible(commit, _prefix(history))
        native = [path for path in paths if kind_of(path) is PathKind.NATIVE]
        units = len(native) if all(path.endswith(".cc") for path in native) else None
        return Step(commit.sha, commit.parents, paths, units, trusted and len(commit.parents) == 1)

    def _twins(self, commits: CommitRange, step: int) -> list[Twin]:
        own = commits.steps[step]
        paths = set(own.paths)
        near = {n: each.sha for n, each in enumerate(commits.steps) if not paths.isdisjoint(each.paths)}
        hunks = self.hunks(commits, list(near.values()), own.paths) if len(near) > 1 else {}
        return [
            Twin(n, undone)
            for n, sha in near.items()
            for undone in (False, True)
            if n != step and repeats(hunks[own.sha], hunks[sha], undone)
        ]

    def _original(self, sha: str) -> Step | None:
        history = self.history
        if history.is_ancestor(sha, history.main_tip()):
            return None
        candidates = history.between(sha, history.main_tip())
        found = self._same(self.commit(sha), candidates)
        return next((self._step(history, commit) for commit in candidates if commit.sha in found), None)

    def _pins(self, commits: CommitRange, step: int) -> list[PinMove]:
        own, history = commits.steps[step], self.history_of(commits.submodule)
        moves = history.moved_pins(own.parents[0], own.sha) if own.units is None else ()
        found = [PinMove(_prefix(history) + move.path, move.old, move.new) for move in moves]
        return [move for move in found if not is_unused_submodule(move.path)]

    def _unreachable(self, commits: CommitRange, step: int, move: PinMove) -> Unreachable | None:
        own, history = commits.steps[step], self.history_of(commits.submodule)
        try:
            path = move.path.removeprefix(_prefix(history))
            self._inner[move.path] = history.submodule(path, own.parents[0], own.sha)
        except UnreachableError as error:
            return Unreachable(str(error).partition("\n")[0])
        return None

    @cached_property
    def _off_main(self) -> list[Commit]:
        history = self.history
        asked = "\n".join([*history.tags().values(), f"^{history.main_tip()}"]).encode()
        shas = history.git.run("rev-list", "--no-merges", "--stdin", stdin=asked).decode().split()
        return history.commits([sha for sha in shas if sha not in history.clone.shallow_ends()])

    def _same(self, commit: Commit, candidates: Sequence[Commit]) -> list[str]:
        """A pick has the same patch or, where it had to be adapted, the same files and subject."""
        paths = _visible(commit)
        alike = [
            c for c in candidates if c.sha != commit.sha and len(c.parents) == 1 and _visible(c) == paths
        ]
        ids = self.history.patch_ids([commit.sha, *(each.sha for each in alike)]) if alike else {}
        return [c.sha for c in alike if ids.get(c.sha) == ids.get(commit.sha) or _same_subject(c, commit)]


def _versions(
    history: History, old: str, new: str, wanted: Callable[[str], bool]
) -> tuple[dict[str, Versions], bool]:
    found: dict[str, Versions] = {}
    complete, files = True, {}
    for change in history.git.changes([(old, new)])[0]:
        path, sides = _prefix(history) + change.path, (change.old, change.new)
        # Of a manifest, only the list of dependencies is read, and no transplant changes that.
        if kind_of(path) is PathKind.INERT or (kind_of(path) is PathKind.PYTHON and not module_path(path)):
            continue
        if not wanted(path):
            complete = False
        elif not any(file and file.mode == SUBMODULE for file in sides):
            files[path] = sides
        elif change.old and change.new and not is_unused_submodule(path):
            try:
                inner = history.submodule(change.path, old, new)
                more, whole = _versions(inner, change.old.id, change.new.id, wanted)
            except UnreachableError:
                more, whole = {}, False
            found, complete = found | more, complete and whole
    ids = list({file.id for sides in files.values() for file in sides if file})
    texts = dict(zip(ids, history.git.blobs(ids), strict=True))
    for path, (before, after) in files.items():
        found[path] = (texts[before.id] if before else None, texts[after.id] if after else None)
    return found, complete


def _prefix(history: History) -> str:
    return f"{history.path}/" if history.path else ""


def _visible(commit: Commit, prefix: str = "") -> tuple[str, ...]:
    """The paths that a run can see, from TVM's root."""
    return tuple(prefix + path for path in commit.paths if kind_of(prefix + path) is not PathKind.INERT)


def _same_subject(one: Commit, other: Commit) -> bool:
    shorter, longer = sorted((one.subject, other.subject), key=len)
    return (
        bool(_NUMBER.search(shorter))
        and shorter in longer
        and shorter.count("Revert") == longer.count("Revert")
    )
