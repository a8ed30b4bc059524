import pytest
from click import unstyle

from tests.standins.reports import SHA, bisection, cell
from tvm_repro.reports import markdown, terminal
from tvm_repro.reports.model import Probe, Report, Shift, Suspect
from tvm_repro.verdicts.verdict import Verdict

LINK = "(https://github.com/apache/tvm/pull/5)"
LEAD = Suspect("b" * 40, "Fold more", ("it stops passing here",))


def shown(report):
    return unstyle(terminal.render(report))


@pytest.mark.parametrize(
    ("found", "sentence"),
    [
        (
            bisection("transplant"),
            f'broken by 59af03c718 "Tidy up" {LINK}, proven by applying and by reverting it.',
        ),
        (bisection("likely", "fixed"), 'fixed, likely by 59af03c718 "Tidy up", which is not proven.'),
        (
            bisection("range", leads=(LEAD,)),
            'broken within a range of 3 commits; the best lead is bbbbbbbbbb "Fold more".',
        ),
        (bisection("range", "none", reason="main did not run"), 'no answer ("main did not run").'),
        (bisection("exact", "none"), "no change between 0.25.0 and 0.26.0."),
    ],
)
def test_a_bisection_opens_with_its_answer(found, sentence):
    report = Report(bisections=(found,))
    assert shown(report).splitlines()[0] == f"7/case: {sentence}"
    assert markdown.render(report).splitlines()[0].replace("`", "") == f"7/case: {sentence}".replace('"', "")


def test_the_commit_at_which_a_case_stopped_passing_comes_first():
    later = bisection(change="changed", before="KeyError", subject="Later")
    first = shown(Report(bisections=(later, bisection(change="changed", subject="Earlier")))).splitlines()[0]
    assert first.index("stops passing at 59af03c718 Earlier") < first.index("fails in a new way at")


def test_conflicts_are_counted_and_a_third_failure_is_no_plain_bug():
    probes = (
        Probe("apply", "0.25.0+conflicting", Verdict.CONFLICT, "unknown"),
        Probe("commit", "git:third", Verdict.BUG, "other", (SHA,)),
    )
    report = Report(bisections=(bisection(probes=probes, conflicts=2),))
    text = markdown.render(report)
    assert "| `git:third` | fails in a third way |" in text and "conflicting" not in text
    assert "1 probe, 3 experiments that did not apply" in shown(report) and "git:third" not in shown(report)


@pytest.mark.parametrize(
    ("report", "sentence"),
    [
        (
            Report(cells=(cell("0.25.0", "pass", expected=False), cell("0.26.0", "bug", expected=False))),
            "Fails on 0.26.0; passes on 0.25.0.",
        ),
        (
            Report(
                cells=(
                    cell("0.26.0", "different", repro="1"),
                    cell("0.9.0", "pass", repro="1"),
                    cell("0.26.0", "pass", repro="2"),
                    cell("0.26.0", "timeout", repro="3"),
                    cell("0.26.0", "pass", "control", repro="3", control=True),
                    cell("0.26.0+fix", "pass", repro="1", patches="fix"),
                )
            ),
            "Of 3 cases on 0.26.0, 1 fails, 1 passes and 1 has no answer; 0.26.0+fix fixes 1 and breaks 0.",
        ),
        (
            Report(shifts=(Shift("7", "case", "broke", "a", "b", "pass", "bug"),)),
            "Since the baseline, 1 case changed: broke (1).",
        ),
    ],
)
def test_every_report_opens_with_a_sentence(report, sentence):
    assert shown(report).splitlines()[0] == sentence
