"""Reads what the agent's pass tools noted. A case can write notes too, so none is taken on trust."""

from typing import TypeVar

import msgspec

from tvm_repro.runs.jobs import Outcome

_T = TypeVar("_T")


class Running(msgspec.Struct, frozen=True):
    """A pass that has started and not ended."""

    name: str
    number: int
    """How many passes started before it."""
    since: float


class Unwound(msgspec.Struct, frozen=True):
    """An exception, with the passes that it ended."""

    line: str
    """The start of the exception's message."""
    running: tuple[Running, ...]


class Watched(msgspec.Struct, frozen=True):
    """What the tool `pass_watch` noted."""

    names: tuple[str, ...] = ()
    running: tuple[Running, ...] = ()
    failures: tuple[Unwound, ...] = ()


def watched_in(outcome: Outcome) -> Watched:
    try:
        return msgspec.convert(_notes(outcome), Watched)
    except msgspec.ValidationError:
        return Watched()


def series_in(outcome: Outcome, word: str, kind: type[_T]) -> dict[str, _T]:
    """The notes named `word KEY` by their keys, in the order of noting."""
    try:
        return {
            name.removeprefix(f"{word} "): msgspec.convert(value, kind)
            for name, value in _notes(outcome).items()
            if name.startswith(f"{word} ")
        }
    except msgspec.ValidationError:
        return {}


def _notes(outcome: Outcome) -> dict[str, object]:
    return outcome.observations[-1].notes if outcome.observations else {}
