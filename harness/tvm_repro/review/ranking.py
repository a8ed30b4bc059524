"""Guesses from names alone which tests run the code that a change edits. Pure."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tvm_repro.review.edits import Edit

T = TypeVar("T")
_WORD = re.compile(r"[A-Za-z_]\w+")
# A word, and once more with its quotes if it is a whole string, as the name of an operator is.
_TOKEN = re.compile(r'(?<!\w)(?=("\w+"|[A-Za-z_]\w+))')
_STRING = re.compile(r"\"([^\"\n]+)\"|'([^'\n]+)'")
# Parsing every test file takes too long. A top-level definition starts with its first decorator.
_DEFINITION = re.compile(r"^(?:@.*\n(?:[ \t)\]#].*\n|\n)*)*(?:async def|def|class) (\w+)", re.MULTILINE)
_REGISTERED = re.compile(r"(?:\.def\w*|_REGISTER_\w+)\(\s*\"(?:[\w.]*\.)?(\w+)\"")
_NATIVE_DEFINITION = re.compile(r"(?:class|struct) (\w+)|[\w:<>,&* ]*?(\w+)\(")

# How much a word says, by where in the change it comes from.
_EDITED, _USER, _ON_A_LINE = 1.0, 0.7, 0.15
# And by where a test has it.
_IN_NAME, _SPELLED_OTHERWISE, _IN_HELPER = 1.5, 0.4, 0.5
_NEAR_ENOUGH, _TELLING = 0.6, 0.5


@dataclass(frozen=True)
class Candidate:
    """A test, or a case of the corpus, and how likely it is to run the change."""

    path: str
    name: str
    score: float


@dataclass(frozen=True)
class _Test:
    path: str
    name: str
    words: frozenset[str]
    helper_words: frozenset[str]


def clues(edits: Sequence[Edit]) -> dict[str, float]:
    """The words that a test of the changed code would have, with weights up to 1."""
    found: dict[str, float] = defaultdict(float)
    for edit in edits:
        named = _python_clues(edit) if edit.module else _native_clues(edit)
        for word, weight in (*named, *((word, _ON_A_LINE) for word in _WORD.findall(edit.changed_text))):
            found[word] = max(found[word], weight)
    return dict(found)


def rank(edits: Sequence[Edit], texts: Mapping[str, str], scripts: Mapping[str, str]) -> list[Candidate]:
    """The best first. `texts` are test files by path, and `scripts` the cases of the corpus by name."""
    tests = [test for path, text in texts.items() for test in _tests(path, text)]
    tests += [_Test(name, "", frozenset(_TOKEN.findall(text)), frozenset()) for name, text in scripts.items()]
    nearness, weights = _nearness(edits, {**texts, **scripts}), clues(edits)
    evidence = _evidence(weights, tests)
    best = max(nearness.values(), default=0) or 1
    found = []
    for test, seen in zip(tests, evidence, strict=True):
        near = nearness[test.path] / best
        if near >= _NEAR_ENOUGH or seen >= _TELLING:
            found.append(Candidate(test.path, test.name, (0.1 + near) ** 2 * (0.05 + seen)))
    return sorted(found, key=lambda each: -each.score)


def names_a_clue(parameters: str, weights: Mapping[str, float]) -> bool:
    """Whether the id of a test's parameters, such as `[And-13]`, names what was edited."""
    telling = {_plain(word) for word, weight in weights.items() if weight > _ON_A_LINE}
    return not telling.isdisjoint(map(_plain, _WORD.findall(parameters)))


def _python_clues(edit: Edit) -> Iterator[tuple[str, float]]:
    lines = edit.text.split("\n")
    words = list(map(_WORD.findall, lines))
    defined = Counter(each.name.rpartition(".")[2] for each in edit.definitions)
    scopes, weight = set(edit.scopes), _EDITED
    seen: set[str] = set()
    if "" in scopes:
        yield from ((word, _USER) for word in _quoted_words(edit.changed_text))
    # What was edited, then what uses that, and what uses those. Each may be registered under a string.
    for _ in range(3):
        names = {part for scope in scopes for part in scope.split(".") if _WORD.fullmatch(part)} - seen
        yield from ((name, weight) for name in names)
        seen |= names
        for each in edit.definitions:
            if each.name in scopes:
                yield from ((word, weight) for word in _decorator_words(lines, each.lines))
        # A name that many classes define says nothing of who calls this one, nor does a method's class.
        own = {name for scope in scopes if defined[name := scope.rpartition(".")[2]] == 1}
        uses = [number for number, line in enumerate(words, 1) if not own.isdisjoint(line)]
        listed = own | {scope.partition(".")[0] for scope in scopes}
        mentions = (line for line, used in zip(lines, words, strict=True) if not listed.isdisjoint(used))
        registered = [word for line in mentions for word in _quoted_words(line)]
        inner = ([each.name for each in edit.definitions if number in each.lines][-1:] for number in uses)
        scopes = {name for around in inner for name in around} - scopes
        weight *= _USER
        yield from ((word, weight) for word in registered)
        weight /= math.sqrt(max(len(scopes), 1))


def _native_clues(edit: Edit) -> Iterator[tuple[str, float]]:
    yield posixpath.basename(edit.path).partition(".")[0], _EDITED
    registered = _REGISTERED.findall(edit.text)
    yield from ((name, _EDITED / math.sqrt(len(registered))) for name in registered)
    lines = edit.text.split("\n")
    starts = {
        number: found
        for number, line in enumerate(lines, 1)
        if line[:1].isalpha() and (found := _NATIVE_DEFINITION.match(line))
    }
    for start in {max((each for each in starts if each <= number), default=0) for number in edit.lines} - {0}:
        name = starts[start][1] or starts[start][2]
        yield name, _EDITED
        # As in InferTypeReshape, which is tested as `reshape`.
        yield from ((each, _EDITED) for each in registered if _plain(each) in _plain(name))


def _decorator_words(lines: Sequence[str], span: range) -> Iterator[str]:
    for line in lines[span.start - 1 : span.stop - 1]:
        if line.lstrip().startswith(("def ", "class ", "async ")):
            return
        yield from _quoted_words(line)


def _quoted_words(text: str) -> list[str]:
    strings = (double or single for double, single in _STRING.findall(text))
    return [word for string in strings if " " not in string for word in _WORD.findall(string)]


def _tests(path: str, text: str) -> Iterator[_Test]:
    starts = list(_DEFINITION.finditer(text))
    ends = [*(found.start() for found in starts[1:]), len(text)]
    words = {
        found[1]: frozenset(_TOKEN.findall(text, found.start(), end))
        for found, end in zip(starts, ends, strict=False)
    }
    helpers = {name for name in words if not name.startswith(("test", "Test"))}
    for name in (name for name in words if name not in helpers):
        yield _Test(
            path, name, words[name], frozenset().union(*(words[each] for each in helpers & words[name]))
        )


def _evidence(weights: Mapping[str, float], tests: Sequence[_Test]) -> list[float]:
    """For each test, the clues that it has. A clue counts by how few tests have it."""
    plain: dict[str, float] = defaultdict(float)
    for word, weight in weights.items():
        plain[_plain(word)] = max(plain[_plain(word)], weight)
    strings = {f'"{word}"': weight for word, weight in weights.items()}
    vocabulary = frozenset().union(*(test.words for test in tests))
    spellings = {word: _plain(word) for word in vocabulary if _plain(word) in plain}

    def hits(test: _Test) -> Iterator[tuple[tuple[str, str], float]]:
        yield from ((("word", word), weights[word]) for word in weights.keys() & test.words)
        yield from ((("string", word), strings[word] * _IN_NAME) for word in strings.keys() & test.words)
        for word in (weights.keys() & test.helper_words) - test.words:
            yield ("word", word), weights[word] * _IN_HELPER
        for word in {spellings[word] for word in spellings.keys() & test.words}:
            yield ("spelling", word), plain[word] * _SPELLED_OTHERWISE
        parts = test.name.lower().split("_")[1:]
        runs = {"".join(parts[start:stop]) for stop in range(len(parts) + 1) for start in range(stop)}
        yield from ((("name", word), plain[word] * _IN_NAME) for word in plain.keys() & runs)

    found = [dict(hits(test)) for test in tests]
    rarity = _rarity(Counter(clue for each in found for clue in each), len(tests))
    # Each further clue counts half, so that a long test does not win by its length.
    values = (
        sorted((weight * rarity[clue] for clue, weight in each.items()), reverse=True) for each in found
    )
    return [sum(value / 2**place for place, value in enumerate(each[:8])) for each in values]


def _nearness(edits: Sequence[Edit], texts: Mapping[str, str]) -> dict[str, float]:
    """For each file, how much of a changed file's path its own path and its imports repeat."""
    words = {
        path: {*_path_words(path), *(f"import {word}" for word in _imported(text))}
        for path, text in texts.items()
    }
    rarity = _rarity(Counter(word for each in words.values() for word in each), len(texts))
    wanted = {
        frozenset(
            word for part in _path_words(edit.path) for word in (part, f"import {part}") if word in rarity
        )
        for edit in edits
    }
    totals = {each: total for each in wanted if (total := sum(rarity[word] for word in each))}
    return {
        path: max(
            (sum(rarity[word] for word in each & own) / total for each, total in totals.items()), default=0
        )
        for path, own in words.items()
    }


def _imported(text: str) -> set[str]:
    lines = re.findall(r"^ *(?:from|import) tvm\b.*", text, re.MULTILINE)
    return set(re.findall(r"[a-z0-9]+", " ".join(lines).lower()))


def _path_words(path: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", posixpath.splitext(path)[0].lower())) - {
        "python",
        "tvm",
        "src",
        "init",
    }


def _rarity(counts: Counter[T], total: int) -> dict[T, float]:
    """From 1 for what one has, towards 0 for what all have."""
    return {key: math.log((total + 1) / count) / math.log(total + 1) for key, count in counts.items()}


def _plain(word: str) -> str:
    return word.lower().replace("_", "")
