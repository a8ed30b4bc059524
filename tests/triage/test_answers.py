"""From runs to a status and a sentence. Nothing runs here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.standins.reports import SHA, bisection, cell
from tvm_repro.environments.specs import parse_spec
from tvm_repro.github.server import server_from
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.triage.driver import answers_for
from tvm_repro.triage.model import Entry, Run, Trial
from tvm_repro.verdicts import signature
from tvm_repro.verdicts.observation import Frame, Observation, Raised
from tvm_repro.verdicts.verdict import Judgement, Verdict

STATED, CRASH = 'message = "no such axis"', 'signal = "SIGSEGV"'


def trial(verdicts, stated=STATED, line=1, **found):
    """On 0.25.0, 0.26.0 and so on. A failure is raised at that line of TVM."""
    header = f"# /// script\n# tool.tvm-repro.fails-with.{stated}\n# ///\n" if stated else ""
    case = make_case("7", File.of("case.py", f"{header}import tvm".encode()))
    raised = Raised(("ValueError",), "no such axis", (Frame("tvm/op.py", line, "convert", "tvm"),))
    runs = []
    for minor, verdict in enumerate(map(Verdict, verdicts.split()), 25):
        shown = cell(f"0.{minor}.0", verdict, expected=bool(stated))
        judgement = Judgement(verdict, signature.of_exception(raised) if shown.signature else None)
        observations = (Observation(1, 0, raised=(raised,) if shown.signature else ()),)
        job = Job(case, parse_spec(shown.tvm))
        runs.append(Run(shown, Outcome(job, judgement, None, observations, (judgement,))))
    return Trial(case, runs=tuple(runs), **found)


def answers(*reports):
    entries = [Entry(str(number), trials=tuple(trials)) for number, trials in enumerate(reports, 1)]
    return answers_for(entries, server_from({}))


@pytest.mark.parametrize(
    ("tried", "status", "words"),
    [
        (
            trial("pass bug bug"),
            "live",
            "Live since 0.26.0: it passes on 0.25.0; reproduces on 0.26.0 and 0.27.0",
        ),
        (trial("bug pass bug"), "live", "Live since 0.27.0"),
        (trial("bug bug different"), "live", "Still fails, with another message"),
        (trial("bug pass different"), "needs-info", "Not confirmed"),
        (trial("different different"), "needs-info", "fails in another way on 0.25.0 and 0.26.0"),
        (trial("bug bug incompatible"), "needs-info", "Not known for the newest release"),
        (trial("bug incompatible pass"), "fixed", "Fixed in 0.27.0 or earlier"),
        (trial("bug different pass"), "fixed", "Fixed in 0.27.0:"),
        (trial("different pass"), "not-reproduced", "fails in another way on 0.25.0; passes on 0.26.0"),
        (
            trial("bug different", CRASH),
            "not-reproduced",
            "No longer crashes since 0.26.0, and ends in an error",
        ),
        (trial("different incompatible", CRASH), "needs-info", "Cannot be tested on 0.26.0"),
        (trial("bug pass", stated=None), "needs-info", "the report shows no error"),
        (trial("bug error pass"), "unanswered", "this machine failed on 0.26.0"),
        (trial(""), "unanswered", "the budget ran out"),
        (trial("bug", on_main=bisection(change="fixed")), "fixed", "Fixed on main by 59af03c718"),
        (
            trial("bug", on_main=bisection("likely", "fixed")),
            "live",
            "may have fixed it, which is not proven",
        ),
    ],
)
def test_a_status_says_no_more_than_the_runs_show(tried, status, words):
    (answer,) = answers([tried])
    assert answer.status == status and words in answer.sentence, answer.sentence


@pytest.mark.parametrize(
    ("evidence", "commit", "words"),
    [
        ("transplant", SHA, "broken by 59af03c718 (pull request 5)"),
        ("likely", None, "perhaps by 59af03c718 (pull request 5), which is not proven"),
        ("range", None, "broken by one of 3 commits"),
    ],
)
def test_only_a_proven_commit_is_blamed(evidence, commit, words):
    (answer,) = answers([trial("pass bug", turn=bisection(evidence))])
    assert (answer.commit, answer.release) == (commit, "0.26.0") and words in answer.sentence


@pytest.mark.parametrize(
    ("other", "status"),
    [(trial("bug bug"), "live"), (trial("invalid invalid"), "needs-info"), (trial("invalid", None), "fixed")],
)
def test_a_report_is_fixed_only_if_no_script_that_it_shows_failing_is_left(other, status):
    assert answers([trial("bug pass"), other])[0].status == status


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (trial("bug bug"), trial("bug bug"), True),
        (trial("bug bug"), trial("bug bug", line=2), False),
        (trial("bug bug"), trial("pass bug"), False),
        (trial("pass bug", turn=bisection()), trial("pass bug", line=2, turn=bisection()), True),
        (
            trial("pass bug", turn=bisection()),
            trial("pass bug", turn=replace(bisection(), commits=("a" * 40,))),
            False,
        ),
        (
            trial("pass bug", turn=bisection("likely")),
            trial("pass bug", line=2, turn=bisection("likely")),
            False,
        ),
    ],
    ids=["one failure", "two converters", "two histories", "one commit", "two commits", "an unproven commit"],
)
def test_duplicates_share_a_failure_or_a_commit_and_nothing_tells_them_apart(first, second, same):
    assert [answer.duplicate_of for answer in answers([first], [second])] == [None, "1" if same else None]


@given(st.lists(st.sampled_from(Verdict), max_size=4), st.sampled_from([STATED, CRASH, None]))
def test_live_and_fixed_need_the_reported_failure_and_fixed_a_later_pass(verdicts, stated):
    (answer,) = answers([trial(" ".join(verdicts), stated)])
    answered = [verdict for verdict in verdicts if verdict.answers]
    if answer.status in ("live", "fixed"):
        assert stated and "bug" in verdicts
        assert (answer.status == "fixed") == (answered[-1] == "pass")
