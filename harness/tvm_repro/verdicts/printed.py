"""Judges a script that only prints its results, by what its report shows and by the numbers side by side."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tvm_repro.agent import rounding
from tvm_repro.data import table
from tvm_repro.repros.case import Case
from tvm_repro.verdicts.verdict import Check, Judgement, Signature, Verdict

_TOKEN = re.compile(
    r"(?P<value>(?<![\w.])(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf)|true|false)(?![^\W_]))"
    r"|(?P<word>[^\W_]+)"
)
_WHOLE = re.compile(r"[-+]?\d{1,40}")
_LONGEST_LINE = 4000
_MOST_RECORDS = 2000


@dataclass(frozen=True)
class _Record:
    """Some words, and the values that follow them."""

    words: tuple[str, ...]
    values: tuple[str, ...]

    @property
    def label(self) -> str:
        return " ".join(self.words)

    def has(self, kind: str) -> bool:
        return not set(self.words).isdisjoint(table("printed")[kind])


@dataclass(frozen=True)
class _Finding:
    """Where the output itself shows whether TVM is right: two results side by side, or their difference."""

    name: str
    wrong: bool
    exact: bool = False
    """Whether there is not even a difference of rounding."""


def judge_output(case: Case, output: str) -> Judgement | None:
    """None when the output says neither that TVM is wrong nor that it is right."""
    reader = _Reader(rounding.tolerance(case.source))
    prints = case.metadata.prints
    seen = _records(output)
    actual, expected = (
        _records(text or "") for text in ((prints.actual, prints.expected) if prints else ("", ""))
    )
    shown = list(reader.findings(actual))
    # What is "wrong" in the expected output too is not what it seems.
    names = {each.name for each in shown if each.wrong} - {
        e.name for e in reader.findings(expected) if e.wrong
    }
    found = list(reader.findings(seen))
    if relevant := [each for each in found if each.name in names]:
        return _by_findings(relevant)
    rounded = not names and not expected and any(not each.exact for each in shown)
    if prints and not rounded and (judgement := _by_report(case, reader, seen, actual, expected)):
        return judgement
    return _by_findings(found) if found else None


def prints_other_values(case: Case, output: str) -> bool:
    """Whether the reference prints just what the report shows, and TVM none of the wrong results there."""
    prints, reader = case.metadata.prints, _Reader(rounding.tolerance(case.source))
    seen, actual = _records(output), _records(prints.actual or "" if prints else "")
    labels = {each.name.partition(" against ")[0] for each in reader.findings(actual) if each.wrong}
    wrong = [each for each in actual if each.values and each.has("tvm") and each.label in labels]
    theirs = [each for each in actual if each.values and each.has("reference") and not each.has("tvm")]
    if not (wrong and theirs and all(reader.holds(seen, each) for each in theirs)):
        return False
    return all(_counterparts(seen, each) and not reader.holds(seen, each) for each in wrong)


def _by_findings(findings: Sequence[_Finding]) -> Judgement:
    wrong = next((each for each in findings if each.wrong), None)
    return (
        _bug("it prints a difference", wrong.name) if wrong else Judgement(Verdict.PASS, check=Check.OUTPUT)
    )


def _by_report(
    case: Case, reader: "_Reader", seen: list[_Record], actual: list[_Record], expected: list[_Record]
) -> Judgement | None:
    """Holds the output against the report's, in the records where its actual and expected differ."""
    bad = [each for each in actual if not reader.holds(expected, each)]
    good = [each for each in expected if not reader.holds(actual, each)]
    if bad and all(reader.holds(seen, each) for each in bad):
        # Lines that only announce a step are printed with or without the bug.
        if any(each.values or each.has("alarms") for each in bad) or not all(
            reader.holds(seen, g) for g in good
        ):
            return _bug("it prints what the report shows")
        return None
    if expected and all(reader.holds(seen, each) for each in good or expected):
        return Judgement(Verdict.PASS, check=Check.OUTPUT)
    if re.search(table("printed")["random"], case.source):
        return None
    changed = [each for each in (*bad, *good) if _counterparts(seen, each) and not reader.holds(seen, each)]
    if expected and changed:
        if not actual:
            return _bug("it does not print what the report expects")
        signature = Signature(
            "wrong result", "it prints neither what the report shows nor what it expects", ""
        )
        return Judgement(Verdict.DIFFERENT, signature, "it is wrong, but not in the stated way", Check.OUTPUT)
    # With no expected output, only the loss of all that looks wrong is a pass.
    alarms = [each for each in bad if each.has("alarms") or {"nan", "inf", "-inf"} & set(each.values)]
    if not expected and alarms and not any(reader.holds(seen, each) for each in alarms) and seen:
        return Judgement(Verdict.PASS, check=Check.OUTPUT)
    if not expected and changed and not alarms and all(not each.has("reference") for each in changed):
        return Judgement(Verdict.PASS, check=Check.OUTPUT)
    return None


class _Reader:
    """Compares printed numbers, and allows for rounding."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance

    def holds(self, records: Sequence[_Record], wanted: _Record) -> bool:
        return any(self._agree(each.values, wanted.values) for each in _counterparts(records, wanted))

    def findings(self, records: Sequence[_Record]) -> Iterator[_Finding]:
        ours: list[_Record] = []
        theirs: list[_Record] = []
        for record in (each for each in records if each.values):
            if (
                len(record.values) == 1
                and record.has("differences")
                and record.values[0] not in ("true", "false")
            ):
                size = abs(float(record.values[0]))
                # The size of what differs is not known here, so only a clear difference counts.
                if not self._tolerance < size < 10 * self._tolerance:
                    yield _Finding(record.label, not size <= self._tolerance, size == 0)
            elif record.values in (("true",), ("false",)) and record.has("agreements"):
                yield _Finding(record.label, record.values == ("false",), exact=True)
            elif record.has("tvm") != record.has("reference"):
                (ours if record.has("tvm") else theirs).append(record)
        for one, other in _pairs(ours, theirs):
            agree = self._agree(one.values, other.values)
            yield _Finding(f"{one.label} against {other.label}", not agree, one.values == other.values)

    def _agree(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        if len(ours) != len(theirs):
            return False
        sizes = [abs(number) for number in map(_number, theirs) if number and math.isfinite(number)]
        scale = max(statistics.median(sizes or [0]), rounding.SMALLEST_SCALE)
        return all(self._close(one, other, scale) for one, other in zip(ours, theirs, strict=True))

    def _close(self, one: str, other: str, scale: float) -> bool:
        if _WHOLE.fullmatch(one) and _WHOLE.fullmatch(other):
            return int(one) == int(other)
        first, second = _number(one), _number(other)
        if not (math.isfinite(first) and math.isfinite(second)):
            return first == second or (math.isnan(first) and math.isnan(second))
        # torch prints four decimals. numpy drops trailing zeros, so fewer say nothing of precision.
        decimals = [len(each.partition(".")[2]) for each in (one, other) if "e" not in each]
        printing = max((10.0**-count for count in decimals if count >= 4), default=0)
        return abs(first - second) <= self._tolerance * (abs(second) + scale) + printing


def _records(text: str) -> list[_Record]:
    facts = table("printed")
    records: list[tuple[list[str], list[str]]] = []
    for line in text.lower().splitlines():
        if re.search(facts["noise"], line[:_LONGEST_LINE]):
            continue
        starts = True
        for token in _TOKEN.finditer(re.sub(facts["wrapping"], " ", line)):
            if not records or (token["word"] and (starts or records[-1][1])):
                records.append(([], []))
            # A line of values alone goes on with those above it.
            records[-1][0 if token["word"] else 1].append(token[0])
            starts = False
    return [_Record(tuple(words), tuple(values)) for words, values in records[-_MOST_RECORDS:]]


def _counterparts(records: Sequence[_Record], wanted: _Record) -> list[_Record]:
    """The records that say the same thing as `wanted`, rightly or wrongly. A bare value stands for TVM's."""
    same = [each for each in records if each.words == wanted.words]
    if same or wanted.words or not wanted.values:
        return same
    return [each for each in records if each.has("tvm") and len(each.values) == len(wanted.values)]


def _pairs(ours: Sequence[_Record], theirs: Sequence[_Record]) -> Iterator[tuple[_Record, _Record]]:
    """TVM's results, each with the reference's that has the same other words and the same turn."""
    facts = table("printed")
    sides = {*facts["tvm"], *facts["reference"], *facts["fillers"]}

    def keyed(records: Sequence[_Record]) -> dict[tuple[tuple[str, ...], int], _Record]:
        turns: Counter[tuple[str, ...]] = Counter()
        found = {}
        for record in records:
            subject = tuple(word for word in record.words if word not in sides)
            turns[subject] += 1
            found[subject, turns[subject]] = record
        return found

    references = keyed(theirs)
    for (subject, turn), record in keyed(ours).items():
        # One reference may serve several of TVM's results.
        other = references.get((subject, turn)) or references.get((subject, 1))
        if not other and len(theirs) == 1 and len(theirs[0].values) == len(record.values):
            other = theirs[0]
        if other:
            yield record, other


def _number(value: str) -> float:
    return float(value == "true") if value in ("true", "false") else float(value)


def _bug(message: str, place: str = "") -> Judgement:
    return Judgement(Verdict.BUG, Signature("wrong result", message, place), check=Check.OUTPUT)
