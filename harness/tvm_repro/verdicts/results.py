"""Judges the numbers of a script that does not check them itself, and runs on llvm in a GPU's place."""

from dataclasses import replace

from tvm_repro.repros.case import Case
from tvm_repro.verdicts import signature
from tvm_repro.verdicts.blame import is_check
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.printed import judge_output, prints_other_values
from tvm_repro.verdicts.verdict import STAND_IN_TARGET, Judgement, Signature, Verdict


def judge_results(case: Case, observation: Observation) -> Judgement | None:
    """For a run that ended well. None if the script's own checks, or its stated failure, are all there is."""
    metadata = case.metadata
    unchecked = metadata.imported and not (case.checks or metadata.expected)
    printed = judge_output(case, observation.output) if metadata.prints or unchecked else None
    compared = _judge_comparisons(observation)
    if compared and compared.signature:
        found = compared
    elif printed and compared and compared.verdict is Verdict.PASS:
        # The runtime has seen all of each result. Only a difference that the script shows overrules it.
        found = printed if printed.signature and printed.signature.place else compared
    else:
        found = printed or compared or Judgement(Verdict.INVALID)
    if found.signature and (metadata.control or metadata.expected):
        return replace(found, verdict=Verdict.DIFFERENT, reason=found.reason or "its result is wrong")
    if found.verdict is Verdict.BUG and prints_other_values(case, observation.output):
        other = Signature("wrong result", "it prints other wrong values than the report shows", "")
        return Judgement(Verdict.DIFFERENT, other, "it is wrong, but not in the stated way", found.check)
    if found.verdict is not Verdict.INVALID:
        return found
    if case.checks or metadata.expected or not (metadata.prints or metadata.compare):
        return None
    if metadata.prints:
        return Judgement(
            Verdict.INVALID, reason="what it prints shows neither the report's result nor a right one"
        )
    return Judgement(
        Verdict.INVALID, reason=found.reason or "it runs no model that could be compared, and checks nothing"
    )


def with_target(case: Case, observation: Observation, judgement: Judgement) -> Judgement:
    """Say which target ran. What fails only because llvm stands in for a GPU is no finding."""
    lent = observation.lent and judgement.verdict is Verdict.PASS
    target = observation.target or (STAND_IN_TARGET if lent else None)
    if target == STAND_IN_TARGET and judgement.signature and not judgement.check:
        wrong = bool(observation.raised) and is_check(signature.primary(observation.raised))
        if not (judgement.verdict is Verdict.BUG and (wrong or case.metadata.expected)):
            reason = (
                f"it needs a GPU: on llvm it fails in a way that no report states ({judgement.signature})"
            )
            return Judgement(Verdict.INVALID, reason=reason, target=target)
    return replace(judgement, target=target) if target else judgement


def _judge_comparisons(observation: Observation) -> Judgement | None:
    runs = observation.compared
    if wrong := next((each for each in runs if each.wrong), None):
        return Judgement(
            Verdict.BUG, Signature("wrong result", str(wrong.wrong), ""), wrong.detail, wrong.check
        )
    if unknown := next((each for each in runs if each.unknown), None):
        return Judgement(
            Verdict.INVALID, reason=f"{unknown.check} cannot check its result: {unknown.unknown}"
        )
    return Judgement(Verdict.PASS, check=runs[0].check) if runs else None
