"""Which reports are about one bug. Pure."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping

from tvm_repro.triage.model import Run
from tvm_repro.triage.stories import Kind, Story, failure_in, reproduces
from tvm_repro.verdicts.verdict import Verdict

_REPRODUCED = (Kind.LIVE, Kind.REWORDED, Kind.FIXED, Kind.FIXED_ON_MAIN)


def originals(stories: Mapping[str, Story]) -> dict[str, str]:
    """For each duplicate, the report that it repeats: the lowest number, or else the first that was given."""
    found: dict[str, str] = {}
    earlier: dict[Hashable, list[str]] = defaultdict(list)
    for name in sorted(
        stories, key=lambda name: (not name.isdecimal(), int(name) if name.isdecimal() else 0)
    ):
        story = stories[name]
        marks = _marks(story) if story.kind in _REPRODUCED else []
        matches = (other for mark in marks for other in earlier[mark] if _agree(story, stories[other]))
        if original := next(matches, None):
            found[name] = original
        else:
            for mark in marks:
                earlier[mark].append(name)
    return found


def _marks(story: Story) -> list[Hashable]:
    """What only another report of the same bug would share."""
    marks: list[Hashable] = [(story.kind, story.commit)] if story.commit else []
    if test := story.trial.case.test:
        marks.append(test.id)
    last = [run for run in story.trial.runs if reproduces(run)][-1]
    if origin := _origin(last):
        marks.append((last.cell.tvm, last.outcome and last.outcome.signature, last.cell.stage, origin))
    return marks


def _origin(run: Run) -> tuple[str, int] | None:
    """Where in TVM a failure starts. A wrong result, a hang and a crash with no stack have no such place."""
    failure = failure_in(run)
    if not (failure and run.outcome and run.outcome.signature) or failure.own_check:
        return None
    if not failure.raised:
        place = run.outcome.signature.place
        return (place, 0) if place.startswith("tvm::") else None
    # A signature names a Python function, and many converters share a name.
    frames = (frame for frame in reversed(failure.raised.frames) if frame.owner in ("tvm", "native"))
    sources = (
        frame for frame in frames if re.search(r"\.(py|cc|h)$", frame.file) and "ffi" not in frame.file
    )
    return next(((each.file, each.line if each.owner == "tvm" else 0) for each in sources), None)


def _agree(one: Story, other: Story) -> bool:
    """One bug has one history: no TVM, and no commit, tells its reports apart."""
    if one.commit and other.commit and one.commit != other.commit:
        return False
    return not (_failing(one) & _passing(other) or _failing(other) & _passing(one))


def _failing(story: Story) -> set[str]:
    return {run.cell.tvm for run in story.trial.runs if reproduces(run)}


def _passing(story: Story) -> set[str]:
    return {run.cell.tvm for run in story.trial.runs if run.cell.verdict is Verdict.PASS}
