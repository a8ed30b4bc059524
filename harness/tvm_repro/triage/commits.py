"""What needs a clone: finding the commit, asking main, and building the version that a report names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from tvm_repro.bisect.driver import bisect
from tvm_repro.bisect.question import Options, Question
from tvm_repro.data import table
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import ReproError
from tvm_repro.reports.model import Bisection, Change, case_name
from tvm_repro.runs.workbench import Workbench
from tvm_repro.triage.budget import Budget
from tvm_repro.triage.model import Run, Trial, reported_version
from tvm_repro.triage.removals import removal_in
from tvm_repro.triage.stories import Kind, story_of
from tvm_repro.triage.wheels import never_failed, runs_on, with_runs

_CHANGES: dict[Kind, Change] = {Kind.LIVE: "broke", Kind.FIXED: "fixed", Kind.CLEAN_ERROR: "changed"}


class CommitFinder:
    """Takes trials further with TVM's history: first all that compiles nothing, and then what builds."""

    def __init__(self, bench: Workbench, budget: Budget) -> None:
        self._bench, self._budget = bench, budget
        self._history = bench.environments.checkouts.history

    def deepen(self, trials: Sequence[Trial], build: bool) -> list[Trial]:
        done = self._round(list(map(self._with_removal, trials)), build=False)
        if build and (missing := self._bench.environments.checkouts.missing_tools()):
            self._bench.progress.say(f"Nothing is built, since this machine lacks {', '.join(missing)}.")
        elif build:
            done = self._round(done, build=True)
        return done

    def _with_removal(self, trial: Trial) -> Trial:
        if story_of(trial).kind is not Kind.UNTESTED:
            return trial
        return replace(trial, removal=removal_in(trial.runs[0], self._history, self._tags))

    def _round(self, trials: Sequence[Trial], build: bool) -> list[Trial]:
        # A turn that is known is surer to give a commit than a version that may not fail at all.
        done = self._turns(list(trials), build)
        named = [self._on_reported(trial, build) for trial in done]
        return self._on_main(self._turns(named, build) if named != done else done, build)

    def _turns(self, trials: list[Trial], build: bool) -> list[Trial]:
        found = self._search(trials, self._about_turn, build)
        for index, bisections in found.items():
            change = _CHANGES[story_of(trials[index]).kind]
            # A search may see several changes, of which the last made the case what it is now.
            if bisections and bisections[-1].change == change:
                trials[index] = replace(trials[index], turn=bisections[-1])
        return trials

    def _on_main(self, trials: list[Trial], build: bool) -> list[Trial]:
        for index, bisections in self._search(trials, self._about_main, build).items():
            if bisections:
                trials[index] = replace(trials[index], on_main=bisections[-1])
        return trials

    def _about_turn(self, trial: Trial) -> Question | None:
        story = story_of(trial)
        if not story.turn or story.commit or not self._has(story.turn[0]):
            return None
        old, new = story.turn
        # A clone that is older than the new end may hold the commit all the same.
        return Question(
            trial.case, parse_spec(old.cell.tvm), parse_spec(new.cell.tvm) if self._has(new) else None
        )

    def _about_main(self, trial: Trial) -> Question | None:
        story = story_of(trial)
        if story.kind is not Kind.LIVE or not story.run or not self._has(story.run):
            return None
        if trial.on_main and trial.on_main.proven:
            return None
        return Question(trial.case, parse_spec(story.run.cell.tvm))

    def _search(
        self, trials: Sequence[Trial], ask: Callable[[Trial], Question | None], build: bool
    ) -> dict[int, list[Bisection]]:
        """The changes that were found, oldest first, by the trial's index."""
        questions = {index: question for index, trial in enumerate(trials) if (question := ask(trial))}
        found = self._bisect(list({str(each.case): each for each in questions.values()}.values()), build)
        return {
            index: [each for each in found if each.name == _name(trials[index]) and each.commits]
            for index in questions
        }

    def _bisect(self, questions: Sequence[Question], build: bool) -> list[Bisection]:
        if not (questions and self._budget.left):
            return []
        try:
            return bisect(self._bench, questions, Options(budget=self._budget.left, build=build))
        except ReproError as error:
            if len(questions) > 1:
                # What ran is stored, so finding the one at fault costs little.
                return [each for question in questions for each in self._bisect([question], build)]
            self._bench.progress.say(f"No bisect for {questions[0].case}: {error}")
            return []

    def _on_reported(self, trial: Trial, build: bool) -> Trial:
        """A case that never failed, on the version that its report names."""
        reported = trial.case.metadata.reported
        if not (reported and never_failed(trial) and all(run.is_wheel for run in trial.runs)):
            return trial
        try:
            if not (revision := self._revision(reported, reported_version(trial.case))):
                return trial
            commit = self._history.resolve(revision)
            seconds = self._bench.executor.costs([commit], None)[0]
            if seconds >= self._budget.left or (seconds and not build):
                return trial
            ((run,),) = runs_on(self._bench, [trial.case], [f"git:{revision}"])
            earlier = [each for each in trial.runs if self._precedes(Version(each.cell.tvm), commit)]
        except ReproError as error:
            self._bench.progress.say(f"{trial.case} was not tried on {reported}: {error}")
            return trial
        return with_runs(trial, [*earlier, replace(run, is_wheel=False), *trial.runs[len(earlier) :]])

    def _revision(self, reported: str, version: Version | None) -> str | None:
        """The commit that a report's version stands for, if it can be built and has no wheel."""
        oldest, wheels = Version(table("issues")["oldest-built"]), self._bench.environments.wheels
        if not version:
            commit = self._history.find(reported)
            if not commit or self._history.is_strangers(commit):
                return None
        else:
            if version in map(Version, wheels.versions()):
                return None
            # A development version that no release has followed yet is main.
            unreleased = version > Version(wheels.releases()[-1]) and version.is_devrelease
            if not (commit := self._history.main_tip() if unreleased else self._tags.get(version)):
                return None
        too_old = oldest in self._tags and not self._history.is_ancestor(self._tags[oldest], commit)
        return None if too_old else commit[:10]

    def _precedes(self, release: Version, commit: str) -> bool:
        """A release lies off main, and counts as being where its branch began."""
        if not (tag := self._tags.get(release)) or self._history.is_ancestor(commit, tag):
            return False
        return self._history.is_ancestor(self._history.merge_base(tag, self._history.main_tip()), commit)

    def _has(self, run: Run) -> bool:
        return not run.is_wheel or Version(run.cell.tvm) in self._tags

    @cached_property
    def _tags(self) -> dict[Version, str]:
        self._history.update()
        return self._bench.environments.checkouts.release_tags()


def _name(trial: Trial) -> str:
    return case_name(trial.case.repro, trial.case.name)
