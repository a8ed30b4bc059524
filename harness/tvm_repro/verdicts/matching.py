"""Whether a failure is the one that a case states."""

from collections.abc import Sequence
from pathlib import PurePath

from tvm_repro.repros.case import Case
from tvm_repro.repros.metadata import Expected
from tvm_repro.verdicts import signature
from tvm_repro.verdicts.observation import Chain, Frame, Observation


def is_expected(
    case: Case, observation: Observation, chain: Chain = (), only: Expected | None = None
) -> bool:
    """With no `chain`, asks about how the run ended."""
    return any(
        _matches(expected, observation, chain[start:])
        for expected in ([only] if only else case.metadata.expected)
        for start in range(chain.index(signature.primary(chain)) + 1 if chain else 1)
    )


def _matches(expected: Expected, observation: Observation, chain: Chain) -> bool:
    hung = observation.stopped == "time"
    if expected.hang != hung or (expected.signal and (chain or expected.signal != observation.signal)):
        return False
    if not chain and not (observation.status or hung) and (expected.message or expected.at):
        return False
    frames = chain[0].frames if chain else observation.stack
    message = chain[0].message if chain else observation.output
    placed = expected.at and (_has_frame(frames, expected.at) or (not chain and expected.at in message))
    return (
        (not expected.type or (bool(chain) and expected.type.rpartition(".")[2] in chain[0].types))
        and (not expected.message or _folded(expected.message) in _folded(message))
        and (not expected.output or _folded(expected.output) in _folded(observation.output))
        and (not expected.at or bool(placed))
    )


def _has_frame(frames: Sequence[Frame], name: str) -> bool:
    return any(
        name in (frame.function, PurePath(frame.file).name) or f"::{name}(" in frame.function
        for frame in frames
    )


def _folded(text: str) -> str:
    return " ".join(text.split())
