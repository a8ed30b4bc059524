"""From observations of a case to its verdict."""

import re
import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from tvm_repro.repros.case import Case
from tvm_repro.verdicts import guards, signature
from tvm_repro.verdicts.blame import excuse_for, excuse_for_crash, is_check
from tvm_repro.verdicts.matching import is_expected
from tvm_repro.verdicts.observation import Caught, Chain, Intent, Observation
from tvm_repro.verdicts.results import judge_results, with_target
from tvm_repro.verdicts.verdict import Judgement, Signature, Verdict

_CHILD_FAILED = re.compile(r"^Process \S+:\nTraceback ", re.MULTILINE)
_CHECKS_STATUS = re.compile(
    r"\bassert\b.*\b(returncode|exitcode)\b|\b(returncode|exitcode)\b.*:\s+(raise|sys\.exit)\b"
)
_NAMES_TVM = re.compile(rb"^[^#\n]*\btvm", re.MULTILINE)
_LIMITS = {
    "memory": "it passed the memory limit; raise it with --memory",
    "processes": "it started too many processes",
    "disk": "it filled its temporary folder",
}
_ASKED_FOR = (Intent.REQUIRED, Intent.ANY)
_ALLOWED = (*_ASKED_FOR, Intent.NARROW)


def judge(case: Case, observation: Observation) -> Judgement:
    """What one run says about TVM."""
    return with_target(case, observation, _judge_run(case, observation))


def _judge_run(case: Case, observation: Observation) -> Judgement:
    if observation.stopped == "time":
        if is_expected(case, observation):
            return Judgement(Verdict.BUG, signature.of_hang())
        # A pool waits for ever for a worker that has crashed.
        crashed = _best(_crashed_children(case, observation))
        return crashed or Judgement(
            Verdict.TIMEOUT, reason=f"it was stopped after {observation.seconds:.0f} s"
        )
    if observation.stopped:
        return Judgement(Verdict.LIMIT, reason=_LIMITS[observation.stopped])
    if case.test:
        return _judge_test(case, observation)
    if tested := _judge_suite(case, observation):
        return tested
    return (
        _judge_failed_run(case, observation) if observation.status else _judge_clean_exit(case, observation)
    )


def combine(judgements: Sequence[Judgement]) -> Judgement:
    """One verdict for repeated runs."""
    counts = Counter(judgement.verdict for judgement in judgements)
    if len(counts) == 1:
        return judgements[-1]
    if not counts.keys() & {Verdict.PASS, Verdict.BUG, Verdict.DIFFERENT}:
        return judgements[-1]
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    failed = next((judgement for judgement in judgements if judgement.signature), judgements[-1])
    return replace(failed, verdict=Verdict.FLAKY, reason=f"{len(judgements)} runs disagree: {tally}")


def _judge_test(case: Case, observation: Observation) -> Judgement:
    """pytest decides, so a test may catch what it likes."""
    if not observation.status:
        unrun = observation.notes.get("not run")
        if unrun or not observation.tests:
            return _invalid(str(unrun or "it ended before pytest had judged it"))
        return Judgement(Verdict.PASS)
    judgement = _judge_failed_run(case, observation)
    if observation.notes.get("collecting") and not judgement.verdict.answers:
        return replace(judgement, reason=f"it does not collect: {judgement.reason}")
    return judgement


def _judge_suite(case: Case, observation: Observation) -> Judgement | None:
    """Of the tests that failed under pytest or unittest, the one that says most about TVM decides."""
    exited = "SystemExit" in observation.raised[0].types if observation.raised else not observation.status
    if not exited:
        return None
    failed = [_judge_chain(case, observation, each.chain) for each in _caught(observation, Intent.TEST)]
    if not failed and observation.tests == 0:
        return _invalid("it runs no test: none was found, or all were skipped")
    return _best(failed)


def _judge_failed_run(case: Case, observation: Observation) -> Judgement:
    chain = observation.raised
    own = _judge_chain(case, observation, chain) if chain else _judge_crash(case, observation)
    frames = signature.primary(chain).frames if chain else observation.exit
    if observation.signal or any(frame.owner in ("tvm", "native") for frame in frames[-1:]):
        return own
    # The script may fail only because of what it caught earlier, or of what befell a child.
    if child := _judge_children(case, observation):
        stated = own.verdict is Verdict.BUG and child.verdict is Verdict.DIFFERENT
        return replace(child, verdict=Verdict.BUG, reason=None) if stated else child
    hidden = _swallowed(case, observation)
    chose = own.verdict.answers and all(frame.owner == "script" for frame in frames[-1:])
    return hidden if hidden and (chose or hidden.verdict is Verdict.BUG) else own


def _judge_chain(case: Case, observation: Observation, chain: Chain) -> Judgement:
    if excuse := excuse_for(chain, case.source, _states_crash(case)):
        return excuse
    raised = signature.primary(chain)
    if is_check(raised) and (reason := guards.setup_reason(case, observation, raised.frames)):
        return _missing_module(case, observation) or _invalid(reason)
    return _failure(case, observation, signature.of_exception(raised), chain)


def _judge_crash(case: Case, observation: Observation) -> Judgement:
    """For a run that ended in a signal or in `os._exit`."""
    if excuse := excuse_for_crash(observation, is_expected(case, observation)):
        return excuse
    if not observation.signal and (reason := guards.setup_reason(case, observation, observation.exit)):
        return _invalid(reason)
    return _failure(case, observation, signature.of_crash(observation, case))


def _judge_children(case: Case, observation: Observation) -> Judgement | None:
    """What the failures of the script's processes come to, were they its own."""
    failed = [_judge_chain(case, observation, each.chain) for each in _caught(observation, Intent.CHILD)]
    if not observation.status and _CHECKS_STATUS.search(case.source):
        # The script has looked at how they ended, and is content.
        stated = [each for each in failed if each.verdict is Verdict.BUG and case.metadata.expected]
        failed = stated + [each for each in failed if not each.verdict.answers]
    if (
        observation.unfinished
        and not observation.crashes
        and any(each.hang for each in case.metadata.expected)
    ):
        return Judgement(Verdict.BUG, signature.of_hang())
    return _best([*_crashed_children(case, observation), *failed])


def _crashed_children(case: Case, observation: Observation) -> list[Judgement]:
    runs = (
        msgspec.structs.replace(
            observation, status=-signal.Signals[each.signal], stack=each.stack, stopped=None
        )
        for each in observation.crashes
    )
    return [_judge_crash(case, run) for run in runs]


def _judge_clean_exit(case: Case, observation: Observation) -> Judgement:
    hidden = [_swallowed(case, observation), _judge_children(case, observation)]
    for expected in case.metadata.expected:
        if expected.output and is_expected(case, observation, only=expected):
            hidden.append(
                Judgement(Verdict.BUG, Signature("output", signature.normalise(expected.output), ""))
            )
    if found := _best(filter(None, hidden)):
        return found
    for caught in observation.caught:
        if caught.intent not in (*_ALLOWED, Intent.CHILD) and not excuse_for(caught.chain, case.source):
            failure = signature.of_exception(signature.primary(caught.chain))
            return _invalid(f"it swallows a failure{_at(caught)} ({failure})")
    results = judge_results(case, observation)
    if results and results.signature:
        return results
    if reason := guards.skip_reason(case, observation):
        return _missing_module(case, observation) or _invalid(reason)
    if reason := _why_unearned(case, observation):
        return _invalid(reason)
    if not results and case.metadata.imported and not (case.checks or case.metadata.expected):
        return _invalid("the script checks nothing; add an assertion or `fails-with`")
    return results or Judgement(Verdict.PASS)


def _why_unearned(case: Case, observation: Observation) -> str | None:
    metadata = case.metadata
    if observation.missed is None and _CHILD_FAILED.search(observation.output):
        return "a process that it started fails, and it ignores that"
    if observation.truncated and any(expected.output for expected in metadata.expected):
        return "it prints too much to look for the expected output"
    if observation.skipped and metadata.states_failure:
        return f"it skips {observation.skipped[0]}, which may be the test that fails"
    scripts = [file.data for file in (case.script, *case.files) if file.name.endswith(".py")]
    if metadata.states_failure and not any(map(_NAMES_TVM.search, scripts)):
        return "it does not use TVM"
    return None


def _swallowed(case: Case, observation: Observation) -> Judgement | None:
    """The verdict that a caught exception decides: it is the bug, or it kept the script from testing."""
    excuses = []
    for caught in observation.caught:
        if excuse := excuse_for(caught.chain, case.source):
            if _hinders(case, observation, caught, excuse):
                excuses.append(replace(excuse, reason=f"caught{_at(caught)}: {excuse.reason}"))
        elif is_expected(case, observation, caught.chain) and not _is_wanted(case, caught):
            return Judgement(Verdict.BUG, signature.of_exception(signature.primary(caught.chain)))
    return excuses[0] if excuses else None


def _is_wanted(case: Case, caught: Caught) -> bool:
    """Whether TVM should raise this. A reporter may well demand the bug's own message."""
    reported = case.metadata.imported and all(each.message for each in case.metadata.expected)
    return caught.intent in _ASKED_FOR and not reported


def _hinders(case: Case, observation: Observation, caught: Caught, excuse: Judgement) -> bool:
    """Whether a caught exception that is no bug has cut the script's use of TVM short."""
    if excuse.verdict is Verdict.LIMIT or caught.intent in (Intent.BROAD, Intent.XFAIL):
        return True
    raised = signature.primary(caught.chain)
    if caught.intent is Intent.ASIDE:
        # It may have been given a function that uses TVM.
        return excuse.verdict is Verdict.INCOMPATIBLE or sum(f.owner != "library" for f in raised.frames) > 1
    if caught.intent is Intent.NARROW:
        return excuse.verdict is Verdict.INCOMPATIBLE and guards.was_last_use(
            case, observation, raised.frames
        )
    return caught.intent is Intent.ANY


def _missing_module(case: Case, observation: Observation) -> Judgement | None:
    """A failure that the script put up with, and that may be why it did not come to its test."""
    for caught in _caught(observation, Intent.IMPORT, Intent.NARROW, Intent.ASIDE, Intent.FALLBACK):
        if excuse := excuse_for(caught.chain, case.source):
            return replace(excuse, reason=f"caught{_at(caught)}: {excuse.reason}")
    return None


def _failure(case: Case, observation: Observation, seen: Signature, chain: Chain = ()) -> Judgement:
    metadata = case.metadata
    if metadata.control:
        return Judgement(Verdict.DIFFERENT, seen, "this control should pass")
    # A report of wrong numbers is confirmed by the script's own check of them too.
    checked = not metadata.expected and bool(chain) and is_check(signature.primary(chain))
    if not metadata.states_failure or checked or is_expected(case, observation, chain):
        return Judgement(Verdict.BUG, seen)
    if chain and _states_crash(case) and not is_check(signature.primary(chain)):
        return Judgement(
            Verdict.DIFFERENT, seen, f"it no longer crashes, and ends in an error: {seen.message or seen}"
        )
    return Judgement(Verdict.DIFFERENT, seen, "it fails, but not in the stated way")


def _states_crash(case: Case) -> bool:
    return bool(case.metadata.expected) and all(each.signal for each in case.metadata.expected)


def _best(judgements: Iterable[Judgement]) -> Judgement | None:
    """The one that says most about TVM."""
    return min(judgements, key=lambda j: (j.verdict is not Verdict.BUG, not j.verdict.answers), default=None)


def _caught(observation: Observation, *intents: Intent) -> list[Caught]:
    return [caught for caught in observation.caught if caught.intent in intents]


def _at(caught: Caught) -> str:
    return f" at line {caught.line}" if caught.line else ""


def _invalid(reason: str) -> Judgement:
    return Judgement(Verdict.INVALID, reason=reason)
