"""The words of a case, a subject or a diff, in a form in which they can be compared."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

_PART = re.compile("[A-Z][a-z]{2,}[0-9]*|[a-z]{3,}[0-9]*|[A-Z]{3,}[0-9]*(?![a-z])")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{3,}")
_PHRASE = re.compile("[A-Za-z][A-Za-z ]{14,40}[A-Za-z]")
_STEM_LETTERS = 7
# English and Python that any script and any subject may have.
_EMPTY = frozenset(
    """
    about add after all also and any are as assert be been before bug but by can case check class def do does
    else error expected false fix fixed for from function get handle has have if import in instead into is
    issue it its main make may model more new no none not of on one only op or out pass print range remove
    result return run self set should so support test than that the their then this to true tvm two up update
    use used using value via was when where which while will with without
    """.split()  # noqa: SIM905
)
# Names in so many scripts that they may count a little, but are no reason to give.
COMMONPLACE = frozenset(
    """
    array attrs axes axis data dtype float float32 frontend func graph helper input int32 int64 module node
    numpy onnx output params pytest relax runtime script shape target tensor testing torch type
    """.split()  # noqa: SIM905
)


def words(text: str) -> dict[str, str]:
    """The parts of its names, by their stems. `reduce_max` and `ReduceMax` have the same."""
    parts = (part.lower() for part in _PART.findall(text))
    return {part.removesuffix("s")[:_STEM_LETTERS]: part for part in parts if part not in _EMPTY}


def identifiers(text: str) -> dict[str, str]:
    """Its whole names, by their letters alone."""
    names = (name for name in _IDENTIFIER.findall(text) if name.lower() not in _EMPTY)
    return {name.replace("_", "").lower(): name for name in names}


def rarities(texts: Sequence[Iterable[str]]) -> dict[str, float]:
    """For each word, 1 if only one of the texts has it, and 0 if all do."""
    counts = Counter(word for text in texts for word in set(text))
    most = math.log(len(texts) + 1)
    return {word: math.log((len(texts) + 1) / count) / most for word, count in counts.items()}


def phrases_of(message: str) -> list[str]:
    """The first parts of an error's message that may stand in the source as they are."""
    return _PHRASE.findall(message)[:3]
