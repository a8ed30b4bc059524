"""Decides whether a case's outcome on an overlay counts. Pure."""

from dataclasses import dataclass

import msgspec

from tvm_repro.overlays.refusal import Refusal
from tvm_repro.runs.jobs import Outcome
from tvm_repro.verdicts.verdict import Verdict


@dataclass(frozen=True)
class Objection:
    """Why an outcome does not count."""

    refusal: Refusal
    reason: str
    detail: str = ""


class _Account(msgspec.Struct):
    """What `agent/overlay_watch.py` notes of one library."""

    reached: bool
    sealed: bool
    """No other unit could hold a way into the changed code, so the wheel's copy of that cannot run."""
    registrations: list[str]


def objection_to_run(overlay: Outcome, wheel: Outcome) -> Objection | None:
    """What can be said before the control has run."""
    if unusable := _unusable(overlay):
        return unusable
    if any(run.signal or run.stopped for run in overlay.observations):
        ending = overlay.signature or overlay.reason or overlay.verdict
        return Objection(Refusal.CRASHED, f"the case did not run to its end on the overlay: {ending}")
    if was_reached(overlay):
        return None
    accounts = _accounts(overlay)
    sealed = bool(accounts) and all(account.sealed for account in accounts)
    # Unless it is sealed, the case may have run the wheel's copy of the changed code.
    if sealed or (overlay.verdict is Verdict.PASS and wheel.verdict is not Verdict.PASS):
        return None
    return Objection(Refusal.UNREACHED, "the case never entered a changed function")


def objection_from_control(overlay: Outcome, control: Outcome, wheel: Outcome) -> Objection | None:
    if unusable := _unusable(control):
        return Objection(Refusal.CONTROL, f"without the change, {unusable.reason}", unusable.detail)
    if (control.verdict, control.signature) != (wheel.verdict, wheel.signature):
        return Objection(
            Refusal.CONTROL,
            f"the unchanged units give {_describe(control)}, where the wheel gives {_describe(wheel)}",
        )
    if not (_accounts(control) and _accounts(overlay)):
        return Objection(Refusal.CONTROL, "the run left no account of what the overlay replaced")
    if added := _entries(control, "added"):
        return Objection(Refusal.CONTROL, f"the wheel lacks the {min(added)}, which its source registers")
    before, after = _entries(control, "replaced"), _entries(overlay, "replaced")
    if before - after:
        return Objection(Refusal.IMPOSSIBLE, f"it removes the {min(before - after)}, which the wheel keeps")
    if after - before:
        return Objection(Refusal.IMPOSSIBLE, f"it registers the {min(after - before)} a second time")
    return None


def was_reached(overlay: Outcome) -> bool:
    return any(account.reached for account in _accounts(overlay))


def _unusable(outcome: Outcome) -> Objection | None:
    if outcome.verdict is not Verdict.UNBUILDABLE:
        return None
    # Without a refusal of its own, it was made, and failed the health check.
    return Objection(outcome.refusal or Refusal.FAILED, outcome.reason or "", outcome.detail)


def _accounts(outcome: Outcome) -> list[_Account]:
    try:
        return [
            account
            for run in outcome.observations
            for account in msgspec.convert(run.notes.get("overlay", []), list[_Account])
        ]
    except msgspec.ValidationError:
        return []


def _entries(outcome: Outcome, how: str) -> set[str]:
    lines = (line.partition(" ") for account in _accounts(outcome) for line in account.registrations)
    return {entry for word, _, entry in lines if word == how}


def _describe(outcome: Outcome) -> str:
    return f"{outcome.verdict} ({outcome.signature})" if outcome.signature else str(outcome.verdict)
