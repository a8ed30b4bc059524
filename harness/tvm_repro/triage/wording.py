"""A story as a status, a sentence and a question. Text of others goes only into code spans."""

import re
from collections.abc import Sequence
from itertools import groupby

from packaging.version import Version

from tvm_repro.reports.model import Bisection
from tvm_repro.reports.text import code_span
from tvm_repro.repros.extraction.needs import Lack, Need
from tvm_repro.runs.matrix import NOTHING_OF_THE_GPU
from tvm_repro.triage.model import Run, Status, reported_version
from tvm_repro.triage.stories import Kind, Story, reproduces
from tvm_repro.verdicts.verdict import Verdict

STATUSES = {
    Kind.LIVE: Status.LIVE,
    Kind.REWORDED: Status.LIVE,
    Kind.NOT_RUN: Status.UNANSWERED,
    Kind.NOT_ON_NEWEST: Status.NEEDS_INFO,
    Kind.OTHER_FAILURE: Status.NEEDS_INFO,
    Kind.UNSTATED: Status.NEEDS_INFO,
    Kind.UNTESTED: Status.NEEDS_INFO,
    Kind.FIXED_ON_MAIN: Status.FIXED,
    Kind.FIXED: Status.FIXED,
    Kind.CLEAN_ERROR: Status.NOT_REPRODUCED,
    Kind.PASSES: Status.NOT_REPRODUCED,
    Kind.REMOVED: Status.NOT_REPRODUCED,
}
# What is missing, and what to ask. A lack that the reporter cannot mend has no question.
_LACKS: dict[Lack, tuple[str, str | None]] = {
    Lack.SCRIPT: (
        "the report holds no script",
        "Could you add a short script that shows this, or attach the model? A small model that the script "
        "builds itself is best.",
    ),
    Lack.SYNTAX: (
        "its script cannot be read: {}",
        "Could you paste the script again, in a fenced code block?",
    ),
    Lack.NAMES: ("its code never defines {}", "Could you add the whole script, with the code that makes {}?"),
    Lack.PARTS: ("its script leaves parts out", "Could you add the whole script, with nothing left out?"),
    Lack.FILES: (
        "its script needs {}, which is not attached",
        "Could you attach {} in a zip file, or have the script make it?",
    ),
    Lack.ATTACHMENT: (
        "its attachment cannot be used: {}",
        "Could you attach the files here as a zip file of at most 25 MB, or have the script make them?",
    ),
    Lack.DOWNLOAD: ("its attachment could not be had: {}", None),
    Lack.CLONE: ("it names TVM's test {}; add --repo with a clone to run that", None),
    Lack.TEST: ("main has no test {}", "Which test of main fails for you now, and on which commit?"),
    Lack.PACKAGES: ("its script imports {}; add that with --with", "Could you show this without {}?"),
    Lack.FAILURE: (
        "its script checks nothing, and the report shows no error",
        "What does the script print for you, and what should it print? An assertion that fails is best.",
    ),
}
_LONGEST_QUOTE = 200


def quoted(text: str) -> str:
    return code_span(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")


def about_need(need: Need) -> tuple[str, str | None]:
    """The sentence and the question for a report that lacks something."""
    what, question = _LACKS[need.lack]
    names = ", ".join(map(quoted, need.names))
    return f"Cannot be tested: {what.format(names)}.", question and question.format(names)


def about_story(story: Story) -> tuple[str, str | None]:
    """The sentence and the question."""
    run = story.run
    if not run:
        return "No answer yet: the budget ran out. Run the command again to go on.", None
    cell, history = run.cell, _history(story.trial.runs)
    failure, newest = _failure(run), _name(story.trial.runs[-1])
    again = f"Does it still happen for you on {newest}? If so, which platform, target and LLVM do you use?"
    same = "Is that the failure that you saw? If not, could you paste the whole output?"
    match story.kind:
        case Kind.LIVE:
            since = f" since {_name(story.turn[1])}{_cause(story, 'broken')}" if story.turn else ""
            return f"Live{since}: {history}.{failure}{_lead_on_main(story)}", None
        case Kind.REWORDED:
            return f"Still fails, with another message: {history}.{failure}", None
        case Kind.FIXED:
            return f"Fixed {_fixed_in(story)}{_cause(story, '')}: {history}.{failure}", None
        case Kind.FIXED_ON_MAIN:
            return f"Fixed on main{_cause(story, '')}, and in no release yet: {history}.{failure}", None
        case Kind.CLEAN_ERROR:
            since = f" since {_name(story.turn[1])}{_cause(story, 'changed')}" if story.turn else ""
            return (
                f"No longer crashes{since}, and ends in an error: {history}.{failure}",
                "Is that error what you expect?",
            )
        case Kind.PASSES:
            return f"Not reproduced: {history}.{_how(run)}{_untried(story)}", again
        case Kind.REMOVED:
            question = f"Does it also happen with the API of {newest}?"
            why = quoted(cell.reason or "")
            if gone := story.trial.removal:
                why = f"TVM {gone.release} was the last to have {quoted(gone.name)}"
            return f"Not reproduced, since it uses an API that is gone: {why}.", question
        case Kind.OTHER_FAILURE:
            return f"Not confirmed: {history}.{failure}{_untried(story)}", same
        case Kind.UNSTATED:
            failed = [each for each in story.trial.runs if each.cell.signature][-1]
            return f"Not confirmed, since the report shows no error: {history}.{_failure(failed)}", same
        case Kind.NOT_ON_NEWEST:
            return (
                f"Not known for the newest release: {history} ({quoted(cell.reason or cell.verdict)}).",
                again,
            )
        case Kind.NOT_RUN:
            return f"No answer: this machine failed on {cell.tvm} ({quoted(cell.reason or '')}).", None
        case Kind.UNTESTED:
            return _untested(story, run)


def first_release(story: Story) -> str | None:
    """The release in which it turned, if the wheel before that shows that this was the first."""
    if not story.turn:
        return None
    runs, (old, new) = story.trial.runs, story.turn
    return new.cell.tvm if old.is_wheel and new.is_wheel and runs[runs.index(new) - 1] == old else None


def _fixed_in(story: Story) -> str:
    assert story.turn
    name = _name(story.turn[1])
    return f"in {name}" if first_release(story) else f"in {name} or earlier"


def _untested(story: Story, run: Run) -> tuple[str, str | None]:
    cell = run.cell
    if cell.reason == NOTHING_OF_THE_GPU:
        question = (
            f"Does it still happen on {cell.tvm}? If so, on which GPU, and does it with the target llvm?"
        )
        passes = f"with llvm in its place it passes on {_span(story.trial.runs)}"
        return f"Needs a GPU: {passes}, which says nothing of the GPU.", question
    reason = quoted(cell.reason or cell.verdict)
    if cell.verdict in (Verdict.INVALID, Verdict.PASS) and story.trial.needs:
        sentence, asked = about_need(story.trial.needs[0])
        return f"{sentence} On {cell.tvm}: {reason}.", asked
    # More time or memory is for whoever runs this to give.
    ours = cell.verdict not in (Verdict.INVALID, Verdict.INCOMPATIBLE)
    question = (
        f"Could you make the script run by itself on {cell.tvm}, and end it with an assertion that fails?"
    )
    return f"Cannot be tested on {cell.tvm}: {reason}.", None if ours else question


def _history(runs: Sequence[Run]) -> str:
    """Such as `reproduces on 0.25.0 to 0.26.0; passes on 0.27.0`."""
    return "it " + "; ".join(f"{deed} on {_span(list(group))}" for deed, group in groupby(runs, _deed))


def _deed(run: Run) -> str:
    verdict = run.cell.verdict
    if reproduces(run):
        return "sometimes reproduces" if verdict is Verdict.FLAKY else "reproduces"
    deeds = {Verdict.PASS: "passes", Verdict.DIFFERENT: "fails in another way"}
    return deeds.get(verdict, "fails" if verdict.answers else "cannot be tested")


def _span(runs: Sequence[Run]) -> str:
    if len(runs) > 2:
        return f"{_name(runs[0])} to {_name(runs[-1])}"
    return " and ".join(map(_name, runs))


def _name(run: Run) -> str:
    return run.cell.tvm if run.is_wheel else f"commit {run.cell.tvm.removeprefix('git:')}"


def _failure(run: Run) -> str:
    cell = run.cell
    if not cell.signature:
        return ""
    stage = f" (stage: {quoted(cell.stage)})" if cell.stage else ""
    return f" On {_name(run)}: {quoted(cell.signature)}{stage}.{_how(run)}"


def _how(run: Run) -> str:
    """The check and the target, where they are not the script's own."""
    notes = run.outcome.judgement.notes if run.outcome else ()
    return f" It was {', and '.join(notes)}." if notes else ""


def _cause(story: Story, verb: str) -> str:
    """Only a proven commit is blamed."""
    found = story.bisection
    if not found or not found.commits:
        return ""
    by = f", {verb} by" if verb else " by"
    if found.proven:
        return f"{by} {_commit(found)}"
    if found.evidence == "likely":
        return f", perhaps by {_commit(found)}, which is not proven"
    return f"{by} one of {len(found.commits)} commits" if len(found.commits) > 1 else ""


def _commit(found: Bisection) -> str:
    pull = re.search(r"/pull/(\d+)$", found.details[0].pull_request or "") if found.details else None
    if found.submodule:
        return f"{found.commits[0][:10]} of {quoted(found.submodule)}"
    return f"{found.commits[0][:10]} (pull request {pull[1]})" if pull else found.commits[0][:10]


def _lead_on_main(story: Story) -> str:
    found = story.trial.on_main
    if found and found.change == "fixed":
        return f" On main, {_commit(found)} may have fixed it, which is not proven."
    return ""


def _untried(story: Story) -> str:
    reported, version = story.trial.case.metadata.reported, reported_version(story.trial.case)
    if not reported or any(not run.is_wheel or Version(run.cell.tvm) == version for run in story.trial.runs):
        return ""
    return f" The report names {quoted(reported)}, which was not tried."
