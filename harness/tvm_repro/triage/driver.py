"""Triages a backlog: imports, runs, bisects, and compares the reports with each other."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from tvm_repro.errors import MachineError
from tvm_repro.github.issues import Issue
from tvm_repro.github.server import Server
from tvm_repro.reports.model import Cell, Report
from tvm_repro.reports.versions import releases_among
from tvm_repro.runs.workbench import Workbench
from tvm_repro.triage import intake, wording
from tvm_repro.triage.budget import Budget
from tvm_repro.triage.commits import CommitFinder
from tvm_repro.triage.duplicates import originals
from tvm_repro.triage.model import Answer, Entry, Status
from tvm_repro.triage.stories import Story, deciding
from tvm_repro.triage.wheels import on_wheels


def triage(
    bench: Workbench, server: Server, reports: Sequence[Issue | Entry], budget: Budget, build: bool
) -> tuple[list[Answer], Report]:
    """The answers, in the order of the reports, and the matrix behind them."""
    finder = _finder(bench, budget)
    entries = intake.import_all(bench, server, reports)
    trials = [trial for entry in entries for trial in entry.trials]
    trials = on_wheels(bench, trials, budget) if trials else []
    if finder:
        trials = finder.deepen(trials, build)
    remaining = iter(trials)
    entries = [replace(entry, trials=tuple(next(remaining) for _ in entry.trials)) for entry in entries]
    # Two reports may name one test.
    cells = {(run.cell.name, run.cell.tvm): run.cell for trial in trials for run in trial.runs}
    found = dict.fromkeys(each for trial in trials for each in (trial.turn, trial.on_main) if each)
    report = Report(cells=_oldest_first(list(cells.values())), bisections=tuple(found))
    return answers_for(entries, server), report


def answers_for(entries: Sequence[Entry], server: Server) -> list[Answer]:
    stories = {entry.name: deciding(entry.trials) for entry in entries if entry.trials}
    repeated, by_name = originals(stories), {entry.name: entry for entry in entries}
    answers = []
    for entry in entries:
        answer = _told(entry, stories[entry.name]) if entry.trials else _untested(entry)
        if original := repeated.get(entry.name):
            answer = _as_duplicate(answer, entry, by_name[original])
        url = server.url(entry.reference) if entry.reference else None
        answers.append(changed(answer, title=entry.title, url=url))
    return answers


def _finder(bench: Workbench, budget: Budget) -> CommitFinder | None:
    """Cloning TVM takes minutes, so only a clone that the user named is used."""
    try:
        return CommitFinder(bench, budget) if bench.settings.repo else None
    except MachineError as error:
        bench.progress.say(f"No commit will be named: {error}")
        return None


def _told(entry: Entry, story: Story) -> Answer:
    sentence, question = wording.about_story(story)
    if len(entry.trials) > 1:
        sentence += f" That is {wording.quoted(story.trial.case.name)}, of {len(entry.trials)} cases."
    return Answer(
        entry.name,
        wording.STATUSES[story.kind],
        sentence,
        commit=story.commit,
        release=wording.first_release(story),
        stage=story.run.cell.stage if story.run else None,
        question=question,
        cases=tuple(trial.runs[0].cell.name for trial in entry.trials if trial.runs),
    )


def _untested(entry: Entry) -> Answer:
    if entry.need:
        sentence, question = wording.about_need(entry.need)
        return Answer(entry.name, Status.NEEDS_INFO, sentence, question=question)
    return Answer(entry.name, Status.UNANSWERED, f"No answer: {wording.quoted(entry.error or '')}.")


def _as_duplicate(answer: Answer, entry: Entry, original: Entry) -> Answer:
    """A fixed report stays fixed, since that is what its reporter needs to know."""
    here, there = entry.reference, original.reference
    name = wording.quoted(original.name)
    if there:
        name = f"#{there.number}" if here and here.repository == there.repository else str(there)
    if answer.status is Status.FIXED:
        return changed(
            answer, duplicate_of=original.name, sentence=f"{answer.sentence} It is a duplicate of {name}."
        )
    sentence = f"Duplicate of {name}. {answer.sentence}"
    return changed(answer, status=Status.DUPLICATE, duplicate_of=original.name, sentence=sentence)


def _oldest_first(cells: list[Cell]) -> tuple[Cell, ...]:
    """A report's columns come in the order in which its cells first name them."""
    releases = releases_among(cell.tvm for cell in cells)
    return tuple(
        sorted(cells, key=lambda cell: releases.index(cell.tvm) if cell.tvm in releases else len(releases))
    )
