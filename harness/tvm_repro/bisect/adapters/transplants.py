"""The ways to carry a change onto a host's files, from the whole diff down to a pair of whole files."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from tvm_repro.bisect.adapters.texts import Files, Merge, Passage, merged, renamed
from tvm_repro.bisect.core.probes import Method
from tvm_repro.history.git import Git

Change = Mapping[str, Passage]
"""Each file that a commit changes."""
_NAME = re.compile(rb"[A-Za-z_]\w+")


class Transplant(NamedTuple):
    """The files of two TVMs that differ by a change."""

    method: Method
    start: Files
    end: Files
    whole: bool = True


def ladder(git: Git, change: Change, ran: Mapping[str, Set[bytes]]) -> Iterator[Transplant]:
    """The most faithful first. `ran` has the text of the lines that the case is known to run in each file."""
    host = {path: file.host for path, file in change.items()}
    plain = {path: merged(git, file) for path, file in change.items()}
    if not _conflicts(plain) and _texts(plain, "after") == host:
        # The host has the change already.
        return
    # A diff can apply cleanly and still use a name that the host lacks.
    if not _conflicts(plain) and not any(map(_uses_lost_names, change.values())):
        yield Transplant(Method.DIFF, host, _texts(plain, "after"))
    reworded = {path: renamed(file) for path, file in change.items()}
    merges = {
        path: plain[path] if file == change[path] else merged(git, file) for path, file in reworded.items()
    }
    if merges != plain and not _conflicts(merges):
        yield Transplant(Method.RENAMED, host, _texts(merges, "after"))
    if not _conflicts(plain):
        yield Transplant(Method.DIFF, host, _texts(plain, "after"))
    needed = {
        path: merge for path, merge in merges.items() if path in ran or _is_imported(path, change[path])
    }
    for part in (merges, needed):
        if not any(
            _runs(each, ran.get(path, set())) for path, merge in part.items() for each in merge.conflicts
        ):
            yield Transplant(Method.CUT, host, host | _texts(part, "host"), whole=False)
    if _conflicts(merges):
        start = {path: _without(git, merge, reworded[path]) for path, merge in merges.items()}
        yield Transplant(Method.HUNK_PAIR, start, _texts(merges, "after"))
    for files in (reworded, change):
        before = {path: file.before for path, file in files.items()}
        yield Transplant(Method.FILE_PAIR, before, {path: file.after for path, file in files.items()})


def whole_diff(git: Git, change: Change) -> Files | None:
    """The host's files with all of a change, in the host's words. None if it conflicts."""
    merges = {}
    for path, file in change.items():
        merges[path] = merged(git, file)
        if merges[path].conflicts or _uses_lost_names(file):
            merges[path] = merged(git, renamed(file))
        if merges[path].conflicts:
            return None
    return _texts(merges, "after")


def _without(git: Git, merge: Merge, file: Passage) -> bytes | None:
    """The merged file with the change taken out again, so that the two differ by nothing else."""
    undone = merged(git, Passage(merge.text("after"), file.after, file.before))
    return undone.text("after")


def _conflicts(merges: Mapping[str, Merge]) -> Sequence[Passage]:
    return [passage for merge in merges.values() for passage in merge.conflicts]


def _texts(merges: Mapping[str, Merge], side: str) -> dict[str, bytes | None]:
    return {path: merge.text(side) for path, merge in merges.items()}


def _uses_lost_names(file: Passage) -> bool:
    if not (file.host and file.before and file.after) or file.host == file.before:
        return False
    added = set(file.after.split(b"\n")) - set(file.before.split(b"\n"))
    used = set(_NAME.findall(b"\n".join(added))).intersection(_NAME.findall(file.before))
    return not used.issubset(_NAME.findall(file.host))


def _is_imported(path: str, file: Passage) -> bool:
    """Whether code that runs may need it, though none of its own functions was seen to run."""
    return file.host is None or path.endswith("/__init__.py") or not path.endswith(".py")


def _runs(passage: Passage, ran: Set[bytes]) -> bool:
    lines = {line.strip() for text in passage for line in (text or b"").split(b"\n")}
    return not lines.isdisjoint(ran)
