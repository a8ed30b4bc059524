"""Which outcomes on an overlay count."""

import pytest

from tvm_repro.overlays.refusal import Refusal
from tvm_repro.runs.jobs import Outcome
from tvm_repro.runs.overlay_rules import objection_from_control, objection_to_run
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Judgement, Verdict

PASS, BUG = Verdict.PASS, Verdict.BUG


def outcome(verdict, reached=True, sealed=False, registrations=(), **observed):
    notes = {"overlay": [{"reached": reached, "sealed": sealed, "registrations": list(registrations)}]}
    run = Observation(**{"status": int(verdict is not PASS), "seconds": 1, "notes": notes, **observed})
    return Outcome(None, Judgement(verdict), observations=(run,))


@pytest.mark.parametrize(
    ("wheel", "overlay", "sealed", "counts"),
    [
        (BUG, BUG, False, False),
        (BUG, BUG, True, True),
        (BUG, PASS, False, True),
        (PASS, PASS, False, False),
        (PASS, PASS, True, True),
        (PASS, BUG, False, False),
        (PASS, BUG, True, True),
    ],
)
def test_a_run_that_never_enters_the_change_counts_only_if_nothing_could_hide(wheel, overlay, sealed, counts):
    objection = objection_to_run(outcome(overlay, reached=False, sealed=sealed), outcome(wheel))
    assert (objection is None) == counts


@pytest.mark.parametrize("ending", [{"status": -11}, {"stopped": "time"}, {"stopped": "memory"}])
def test_a_crash_or_a_limit_never_counts_even_if_the_wheel_has_it_too(ending):
    assert objection_to_run(outcome(BUG, **ending), outcome(BUG, **ending)).refusal is Refusal.CRASHED


def test_an_account_that_the_case_has_spoilt_shows_nothing():
    spoilt = outcome(BUG, notes={"overlay": "reached"})
    assert objection_to_run(spoilt, outcome(BUG)).refusal is Refusal.UNREACHED


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (["replaced function f"], [], "it removes the function f"),
        ([], ["replaced function f"], "it registers the function f a second time"),
        (["added function f"], ["added function f"], "the wheel lacks the function f"),
        (["replaced function f"], ["replaced function f", "added function g"], None),
    ],
)
def test_an_overlay_may_add_to_the_registries_and_nothing_else(before, after, reason):
    overlay, control = outcome(PASS, registrations=after), outcome(BUG, registrations=before)
    objection = objection_from_control(overlay, control, outcome(BUG))
    assert objection.reason.startswith(reason) if reason else objection is None
