"""From observations of a case to its verdict."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from tvm_repro.repros.case import Case
from tvm_repro.repros.metadata import Expected
from tvm_repro.verdicts import signature
from tvm_repro.verdicts.blame import excuse_for, excuse_for_crash
from tvm_repro.verdicts.observation import Chain, Frame, Observation
from tvm_repro.verdicts.verdict import Judgement, Signature, Verdict

_CHILD_FAILED = re.compile(r"^Process \S+:\nTraceback ", re.MULTILINE)
_LIMITS = {
    "memory": "it passed the memory limit; raise it with --memory",
    "processes": "it started too many processes",
    "disk": "it filled its temporary folder",
}


def judge(case: Case, observation: Observation) -> Judgement:
    if observation.stopped == "time":
        if _is_expected(case, observation):
            return Judgement(Verdict.BUG, signature.of_hang())
        return Judgement(Verdict.TIMEOUT, reason=f"it was stopped after {observation.seconds:.0f} s")
    if observation.stopped:
        return Judgement(Verdict.LIMIT, reason=_LIMITS[observation.stopped])
    if case.test:
        return _judge_test(case, observation)
    return _judge_ending(case, observation)


def _judge_test(case: Case, observation: Observation) -> Judgement:
    """pytest decides, so a test may catch what it likes."""
    if not observation.status:
        unrun = observation.notes.get("not run")
        if unrun or not observation.tests:
            return Judgement(Verdict.INVALID, reason=str(unrun or "it ended before pytest had judged it"))
        return Judgement(Verdict.PASS)
    judgement = _judge_ending(case, observation)
    if observation.notes.get("collecting") and not judgement.verdict.answers:
        return replace(judgement, reason=f"it does not collect: {judgement.reason}")
    return judgement


def _judge_ending(case: Case, observation: Observation) -> Judgement:
    if tested := _judge_tests(case, observation):
        return tested
    if observation.raised:
        return _judge_exception(case, observation)
    if observation.status:
        crash = signature.of_crash(observation, case)
        return excuse_for_crash(observation) or _failure(case, observation, crash)
    return _judge_clean_exit(case, observation)


def combine(judgements: Sequence[Judgement]) -> Judgement:
    """One verdict for repeated runs."""
    counts = Counter(judgement.verdict for judgement in judgements)
    if len(counts) == 1:
        return judgements[-1]
    if not counts.keys() & {Verdict.PASS, Verdict.BUG, Verdict.DIFFERENT}:
        return judgements[-1]
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    failure = next((judgement.signature for judgement in judgements if judgement.signature), None)
    return Judgement(Verdict.FLAKY, failure, f"{len(judgements)} runs disagree: {tally}")


def _judge_tests(case: Case, observation: Observation) -> Judgement | None:
    """Of the tests that failed under pytest or unittest, the one that says most about TVM decides."""
    exited = "SystemExit" in observation.raised[0].types if observation.raised else not observation.status
    if not exited:
        return None
    judgements = [
        excuse_for(chain, case.source)
        or _failure(case, observation, signature.of_exception(signature.primary(chain)), chain)
        for chain in (caught.chain for caught in observation.caught if caught.intent == "test")
    ]
    if not judgements and observation.tests == 0:
        return Judgement(Verdict.INVALID, reason="it runs no test: none was found, or all were skipped")
    return min(judgements, key=lambda j: (j.verdict is not Verdict.BUG, not j.verdict.answers), default=None)


def _judge_exception(case: Case, observation: Observation) -> Judgement:
    chain = observation.raised
    if excuse := excuse_for(chain, case.source):
        return excuse
    raised = signature.primary(chain)
    if raised.frames and raised.frames[-1].owner == "script" and (hidden := _swallowed(case, observation)):
        # The script's own check may fail only because of what it caught earlier.
        return hidden
    return _failure(case, observation, signature.of_exception(raised), chain)


def _judge_clean_exit(case: Case, observation: Observation) -> Judgement:
    if hidden := _swallowed(case, observation):
        return hidden
    for expected in case.metadata.expected:
        if expected.output and _matches(expected, observation, ()):
            return Judgement(Verdict.BUG, Signature("output", signature.normalise(expected.output), ""))
    for caught in observation.caught:
        allowed = caught.intent == "required" or (caught.intent == "narrow" and case.metadata.expected)
        if not allowed and not excuse_for(caught.chain, case.source):
            failure = signature.of_exception(signature.primary(caught.chain))
            return Judgement(
                Verdict.INVALID, reason=f"it swallows a failure at line {caught.line} ({failure})"
            )
    if _CHILD_FAILED.search(observation.output):
        return Judgement(Verdict.INVALID, reason="a process that it started fails, and it ignores that")
    if observation.truncated and any(expected.output for expected in case.metadata.expected):
        return Judgement(Verdict.INVALID, reason="it prints too much to look for the expected output")
    if case.uncalled:
        return Judgement(Verdict.INVALID, reason=f"it defines {case.uncalled}, but never calls it")
    if case.metadata.imported and not (case.checks or case.metadata.expected):
        return Judgement(
            Verdict.INVALID, reason="the script checks nothing; add an assertion or `fails-with`"
        )
    return Judgement(Verdict.PASS)


def _swallowed(case: Case, observation: Observation) -> Judgement | None:
    """The verdict that a caught exception decides: it is the bug, or it kept the script from testing."""
    excuses = []
    for caught in observation.caught:
        excuse = excuse_for(caught.chain, case.source)
        if not excuse and caught.intent != "required" and _is_expected(case, observation, caught.chain):
            return Judgement(Verdict.BUG, signature.of_exception(signature.primary(caught.chain)))
        if excuse and (caught.intent == "broad" or excuse.verdict is Verdict.LIMIT):
            excuses.append(Judgement(excuse.verdict, reason=f"caught at line {caught.line}: {excuse.reason}"))
    return excuses[0] if excuses else None


def _failure(case: Case, observation: Observation, seen: Signature, chain: Chain = ()) -> Judgement:
    if case.metadata.control:
        return Judgement(Verdict.DIFFERENT, seen, "this control should pass")
    if not case.metadata.expected or _is_expected(case, observation, chain):
        return Judgement(Verdict.BUG, seen)
    return Judgement(Verdict.DIFFERENT, seen, "it fails, but not in the stated way")


def _is_expected(case: Case, observation: Observation, chain: Chain = ()) -> bool:
    return any(
        _matches(expected, observation, chain[start:])
        for expected in case.metadata.expected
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
