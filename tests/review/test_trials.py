import pytest

from tvm_repro.environments.specs import parse_spec
from tvm_repro.overlays.refusal import Refusal
from tvm_repro.repros.case import File, make_case
from tvm_repro.review.model import Role
from tvm_repro.review.trials import Trial
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.verdicts.verdict import Judgement, Verdict

CASE = make_case("case", File.of("case.py", b"import tvm"))


def outcome(word):
    job = Job(CASE, parse_spec("0.26.0"))
    if word in list(Verdict):
        return Outcome(job, Judgement(Verdict(word)))
    return Outcome(job, Judgement(Verdict.UNBUILDABLE), refusal=Refusal(word))


@pytest.mark.parametrize(
    ("before", "after", "effect", "settled"),
    [
        ("incompatible", "pass", "fixed", True),
        ("pass", "timeout", "broken", False),
        ("bug", "bug", "fails", False),
        ("incompatible", "incompatible", "no-answer", False),
        ("invalid", "invalid", "no-answer", True),
        ("pass", "error", "no-answer", True),
        ("pass", "unreached", "passes", True),
        ("bug", "unreached", "no-answer", False),
        ("pass", "crashed", "unclear", False),
        ("control", "pass", "no-answer", False),
    ],
)
def test_what_two_outcomes_say_of_a_change(before, after, effect, settled):
    trial = Trial(CASE, Role.OWN, outcome(after), outcome(before))
    assert (trial.effect, trial.settled) == (effect, settled)
