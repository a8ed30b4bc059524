"""Ranks commits by how they bear on a case. The ranking orders the probes, and decides nothing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from tvm_repro.bisect.ranking.hunks import Hunk
from tvm_repro.bisect.ranking.lines import Bearing, Coverage, Function, Touch, touches
from tvm_repro.bisect.ranking.words import COMMONPLACE, identifiers, phrases_of, rarities, words

_UNSUSPECTED = 0.15
"""The belief that stays spread evenly over all commits."""
_WORTH_SAYING = 0.3
_BULK = 0.2
"""A commit of `n` files shows some signs by chance alone, so each counts `n ** -_BULK` times."""
_ONLY_IN_THE_BODY = 0.35
"""What a word of the script counts for, beside one of its name or title."""


class Sign(Enum):
    """A way in which a commit may bear on a case, with what it adds at most to the log of its odds."""

    ISSUE = 6.0, "its message says that it fixes {}"
    MESSAGE = 2.5, "adds or removes the error's message, in {}"
    FAILING_FUNCTION = 1.5, "changes {}, which is in the traceback"
    LINES = 5.0, "changes {}, which the case runs"
    ONE_SIDE = 1.0, "changes {}, which runs on only one side"
    FAILING_PASS = 3.0, "changes {}, which holds the failing pass"
    FAILING_FILE = 2.5, "changes {}, where the failure is raised"
    NATIVE = 2.0, "changes {}, which holds C++ that the case calls"
    PASS = 1.5, "changes {}, which holds a pass that the case runs"
    SUBJECT = 4.0, "its subject and the case both speak of {}"
    NAMES = 2.0, "its diff and the case both use {}"
    FOCUS = 1.5, ""
    SMALL = 2.0, ""
    PICKED = -8.0, ""

    def __init__(self, weight: float, reason: str) -> None:
        self.weight, self.reason = weight, reason


@dataclass(frozen=True)
class Candidate:
    """A commit, without what it does to tests and docs."""

    subject: str
    body: str
    paths: Sequence[str]
    hunks: Sequence[Hunk] = ()
    """Those in files that ran, and all of a small commit."""
    picked: bool = False
    """Whether the old end has a copy of it, so that it is no difference between the ends."""


@dataclass(frozen=True)
class EndClues:
    """What a case's run at one end of the range shows."""

    coverage: Coverage = field(default_factory=dict)
    offset: Sequence[Hunk] = ()
    """From the old end to the range's base, or from the range's tip to the new end."""
    ordinary: Coverage = field(default_factory=dict)
    """What any script runs there."""
    traceback: frozenset[Function] = frozenset()
    files: Mapping[Sign, frozenset[str]] = field(default_factory=dict)
    message: str = ""
    """That of the failure."""


@dataclass(frozen=True)
class Clues:
    """All that is known of a case before any commit has run."""

    title: str
    script: str
    issue: int | None = None
    old: EndClues = field(default_factory=EndClues)
    new: EndClues = field(default_factory=EndClues)


class Hint(NamedTuple):
    """One sign in one commit."""

    sign: Sign
    strength: float
    """From 0 to 1."""
    what: str = ""


@dataclass(frozen=True)
class Suspicion:
    """How much a commit is suspected, and why."""

    odds: float
    """1 is no suspicion at all."""
    reasons: tuple[str, ...]


def rank(commits: Sequence[Candidate], clues: Clues) -> list[Suspicion]:
    """One for each commit."""
    found = hints(commits, clues)
    scores = [sum(hint.sign.weight * hint.strength for hint in each) for each in found]
    best = max(scores, default=0)
    weights = [math.exp(score - best) for score in scores]
    scale = (1 - _UNSUSPECTED) / _UNSUSPECTED * len(commits) / (sum(weights) or 1)
    return [
        Suspicion(1 + scale * weight, _reasons(each)) for weight, each in zip(weights, found, strict=True)
    ]


def hints(commits: Sequence[Candidate], clues: Clues) -> list[list[Hint]]:
    found = [[Hint(Sign.PICKED if commit.picked else Sign.SMALL, 1)] for commit in commits]
    for source in (_by_coverage, _by_files, _by_text, _by_words):
        for number, hint in source(commits, clues):
            found[number].append(hint)
    return [
        [_discounted(hint, len(commit.paths)) for hint in own]
        for commit, own in zip(commits, found, strict=True)
    ]


def _discounted(hint: Hint, files: int) -> Hint:
    return (
        hint if hint.sign is Sign.ISSUE else hint._replace(strength=hint.strength * max(files, 1) ** -_BULK)
    )


def _reasons(found: Sequence[Hint]) -> tuple[str, ...]:
    said = [hint for hint in found if hint.what and hint.strength >= _WORTH_SAYING]
    said.sort(key=lambda hint: -hint.sign.weight * hint.strength)
    # One reason for each thing.
    return tuple({hint.what: hint.sign.reason.format(hint.what) for hint in reversed(said)}.values())[::-1]


def _by_coverage(commits: Sequence[Candidate], clues: Clues) -> Iterator[tuple[int, Hint]]:
    old, new = clues.old, clues.new
    touched = _touched(commits, clues)
    sharing = Counter(function for each in touched for function in {t.function for t in each.values()})
    traceback = old.traceback | new.traceback
    one_side = old.coverage.keys() ^ new.coverage.keys() if old.coverage and new.coverage else set()
    named = words(f"{clues.title} {clues.script}").keys()

    def particular(touch: Touch) -> float:
        function = touch.function
        parts = words(function.name).keys() - words("impl convert converter").keys()
        known = len(parts & named) / len(parts) if parts else 0
        return touch.bearing * (0.6 + 0.4 * known) / math.sqrt(math.sqrt(sharing[function]))

    for number, own in enumerate(touched):
        if not own:
            continue
        for sign, among in (
            (Sign.LINES, sharing),
            (Sign.FAILING_FUNCTION, traceback),
            (Sign.ONE_SIDE, one_side),
        ):
            if fitting := [touch for touch in own.values() if touch.function in among]:
                best = max(fitting, key=particular)
                yield number, Hint(sign, particular(best), str(best.function))
        telling = sum(touch.bearing is not Bearing.ORDINARY for touch in own.values())
        yield number, Hint(Sign.FOCUS, telling / max(len(commits[number].hunks), len(commits[number].paths)))


def _touched(commits: Sequence[Candidate], clues: Clues) -> list[dict[int, Touch]]:
    """For each commit, its hunks that touch code which ran at either end."""
    diffs = [commit.hunks for commit in commits]
    _, *forwards = touches(
        clues.old.coverage, clues.old.ordinary, [clues.old.offset, *diffs], backwards=False
    )
    _, *backwards = touches(
        clues.new.coverage, clues.new.ordinary, [clues.new.offset, *reversed(diffs)], backwards=True
    )
    return [
        other | {index: max(touch, other.get(index, touch)) for index, touch in one.items()}
        for one, other in zip(forwards, reversed(backwards), strict=True)
    ]


def _by_files(commits: Sequence[Candidate], clues: Clues) -> Iterator[tuple[int, Hint]]:
    changing = defaultdict(list)
    for number, commit in enumerate(commits):
        for path in commit.paths:
            changing[path].append(number)
    named = words(f"{clues.title} {clues.script}").keys()
    for sign in dict.fromkeys([*clues.old.files, *clues.new.files]):
        paths = clues.old.files.get(sign, frozenset()) | clues.new.files.get(sign, frozenset())
        best: dict[int, Hint] = {}
        for path in sorted(paths):
            name = path.rpartition("/")[2]
            parts = words(name.partition(".")[0]).keys()
            known = len(parts & named) / len(parts) if parts else 0
            # Of many files that fit, each says little unless the case names it.
            strength = known + (1 - known) / math.sqrt(math.sqrt(len(paths)))
            for number in changing[path]:
                hint = Hint(sign, strength, name)
                best[number] = max(best.get(number, hint), hint, key=lambda each: each.strength)
        yield from best.items()


def _by_text(commits: Sequence[Candidate], clues: Clues) -> Iterator[tuple[int, Hint]]:
    fixes = re.compile(rf"(?i)\b(fix|close|resolve)\w*\b[^\n#]{{0,60}}(#|/issues/){clues.issue}\b")
    phrases = {*phrases_of(clues.old.message), *phrases_of(clues.new.message)}
    for number, commit in enumerate(commits):
        if clues.issue and fixes.search(commit.body):
            yield number, Hint(Sign.ISSUE, 1, f"#{clues.issue}")
        for hunk in commit.hunks if phrases else ():
            removed, added = " ".join(hunk.removed), " ".join(hunk.added)
            if any((phrase in removed) != (phrase in added) for phrase in phrases):
                yield number, Hint(Sign.MESSAGE, 1, hunk.path.rpartition("/")[2])
                break


def _by_words(commits: Sequence[Candidate], clues: Clues) -> Iterator[tuple[int, Hint]]:
    body = f"{clues.script} {clues.old.message} {clues.new.message}"
    subjects = [words(re.sub(r"\(#[0-9]+\)", "", commit.subject)) for commit in commits]
    diffs = [identifiers(" ".join(map(_text, commit.hunks))) for commit in commits]
    for sign, texts, split in ((Sign.SUBJECT, subjects, words), (Sign.NAMES, diffs, identifiers)):
        rarity = rarities(texts)
        own = dict.fromkeys(split(body), _ONLY_IN_THE_BODY) | dict.fromkeys(split(clues.title), 1.0)
        for number, text in enumerate(texts):
            shared = sorted(
                ((own[key] * rarity[key] ** 2, key) for key in own.keys() & text.keys()), reverse=True
            )
            if shared := shared[:3]:
                strong = (text[key] for weight, key in shared if weight >= shared[0][0] / 2)
                rare = [repr(word) for word in strong if word.lower() not in COMMONPLACE]
                strength = 1 - math.exp(-sum(weight for weight, _ in shared))
                yield number, Hint(sign, strength, " and ".join(rare[:2]))


def _text(hunk: Hunk) -> str:
    return " ".join([hunk.heading, *hunk.removed, *hunk.added, hunk.path.rpartition("/")[2]])
