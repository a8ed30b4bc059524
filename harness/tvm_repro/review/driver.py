"""Reviews one change: chooses a pair, runs what the change claims, then what it may break."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from msgspec import structs

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.environments.specs import Release
from tvm_repro.errors import ConflictError
from tvm_repro.history.paths import PathKind, kind_of
from tvm_repro.history.repository import History
from tvm_repro.reports.model import Cell
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.repros.suites import Suite, is_test_file
from tvm_repro.review.blame import Blame
from tvm_repro.review.claims import Claims, admitted, merged_message, messages_of, named_issues, read_claims
from tvm_repro.review.edits import Edit, is_native, lines_not_run, reaches, read_edits
from tvm_repro.review.model import Effect, Finding, Review, Role, Sides
from tvm_repro.review.pairs import Method, Pair, Pairs
from tvm_repro.review.pull_requests import pull_number
from tvm_repro.review.recorded import Recorded
from tvm_repro.review.trials import Side, Trial, functions_of, on_both_sides, side_of, traced
from tvm_repro.review.waiting import Queue
from tvm_repro.runs.coverage import lines_run
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.matrix import command_for, record
from tvm_repro.runs.overlay_rules import was_reached
from tvm_repro.runs.selection import by_parameter
from tvm_repro.runs.workbench import Workbench

_LOADING = b"import tvm\n\nassert tvm.target.Target('llvm').kind.name == 'llvm'\n"
_FIRST_FUNCTIONS, _FIRST_CASES = 6, 30
"""How many of a change's own tests choose the pair."""
_SECOND_OPINIONS = 3
_MOST_TAGS = 10
_LONGEST_TEST = 20


@dataclass(frozen=True)
class Options:
    """What a review may spend, and what it must run."""

    budget: float = 60
    """Seconds for tests, once the pair is chosen."""
    build: bool = True
    exact: bool = False
    issues: tuple[int, ...] = ()
    """Besides those that the change names."""


def review(
    bench: Workbench, name: str, options: Options, describe: Callable[[int], str | None]
) -> tuple[Review, tuple[Cell, ...]]:
    """The review, and the cells that a reader may want to see. Writes their logs.

    `describe` gives the description of a pull request that the clone's main has not merged.
    """
    history = bench.environments.checkouts.history
    try:
        change = _change_set(bench, name)
    except ConflictError as error:
        return Review(name, reason=str(error).partition("\n")[0]), ()
    messages, notes = messages_of(history, change), []
    if number := pull_number(name):
        if said := merged_message(history, change, number) or describe(number):
            messages.insert(0, said)
        else:
            notes.append("GitHub did not give its description. Name the issues that it fixes with --issue.")
    subject = messages[0].partition("\n")[0] if messages else None
    start = Review(name, subject, change.base, change.head)
    suite = Suite.at(history, commit := _tests_commit(history, change), change.trusted, commit[:10])
    claims = read_claims(history, change, suite, [*options.issues, *named_issues(messages)])
    claims = replace(claims, notes=(*notes, *claims.notes))
    if not claims.tests and all(kind_of(path) is PathKind.INERT for path in change.paths):
        return structs.replace(start, runs_nothing=True, notes=claims.notes), ()
    reviewer = _Reviewer(bench, change, suite, claims, options)
    if not (chosen := reviewer.choose()):
        reason = "; ".join(dict.fromkeys(reviewer.pairs.obstacles))
        return structs.replace(start, reason=reason, notes=claims.notes), ()
    return reviewer.finish(start, *chosen)


def _change_set(bench: Workbench, name: str) -> ChangeSet:
    """A patch has no base of its own. If it does not fit the clone, it may have been made for a release."""
    checkouts = bench.environments.checkouts
    try:
        return checkouts.change_set(name)
    except ConflictError:
        for _, commit in sorted(checkouts.release_tags().items(), reverse=True)[:_MOST_TAGS]:
            with suppress(ConflictError):
                return checkouts.change_set(name, commit)
        raise


def first_trials(bench: Workbench, pair: Pair, claims: Claims) -> list[Trial]:
    """The repros that a change names and the first of its own tests, on both sides."""
    tests = by_parameter(bench.runner, claims.tests[:_FIRST_FUNCTIONS], [pair.after])[:_FIRST_CASES]
    cases = [*((case, Role.OWN) for case in tests), *((case, Role.NAMED) for case in claims.repros)]
    return on_both_sides(bench.runner, pair, cases)


def failure_to_load(bench: Workbench, change: ChangeSet, pair: Pair, trials: Sequence[Trial]) -> Trial | None:
    """The trial of `import tvm`, if that fails on a side. `trials` may show that it does not."""
    if any(each.before and each.before.observations and each.after.observations for each in trials):
        return None
    case = admitted(make_case("import-tvm", File.of("import-tvm.py", _LOADING)), change)
    after, before = bench.runner.all([Job(case, pair.after), Job(case, pair.before)])
    trial = Trial(case, Role.EXISTING, after, before)
    return None if trial.effect is Effect.PASSES else trial


class _Reviewer:
    """The steps of one review."""

    def __init__(
        self, bench: Workbench, change: ChangeSet, suite: Suite, claims: Claims, options: Options
    ) -> None:
        self.pairs = Pairs(bench, change, options.build)
        self._bench, self._change, self._suite = bench, change, suite
        self._claims, self._options = claims, options
        self._history = bench.environments.checkouts.history
        self._edits = read_edits(self._history, change)

    def choose(self) -> tuple[Pair, list[Trial]] | None:
        """The first pair on which the change's own tests pass with it, or else the best one."""
        tried: list[tuple[Pair, list[Trial]]] = []
        unloadable: list[tuple[Pair, list[Trial]]] = []
        for pair in self._candidates(tried):
            self._bench.progress.say(f"Trying {pair}")
            trials = first_trials(self._bench, pair, self._claims)
            if loads := failure_to_load(self._bench, self._change, pair, trials):
                self.pairs.obstacles.append(f"TVM does not load on {pair}: {loads.detail}")
                if loads.effect is Effect.BROKEN:
                    unloadable.append((pair, [loads]))
                continue
            tried.append((pair, trials))
            if all(each.settled for each in trials if each.role is Role.OWN):
                return tried[-1]
        exact = [each for each in (*tried, *unloadable) if each[0].method is Method.EXACT]
        return (
            next(iter(exact), None)
            or max(tried, key=lambda each: _merit(each[1]), default=None)
            or next(iter(unloadable), None)
        )

    def finish(self, start: Review, pair: Pair, first: Sequence[Trial]) -> tuple[Review, tuple[Cell, ...]]:
        blame = Blame(self._bench, self._change, pair, cache(lambda: self._second_opinions(pair)))
        trials, notes = blame.confirmed(first), list(self._claims.notes)
        left_out: list[str] = []
        if not first or first[0].role is not Role.EXISTING:
            recorded = Recorded(
                self._bench.cache, str(pair.wheel.spec if pair.wheel else pair.before), self._edits
            )
            queue = self._queue(pair, recorded, [trial.case for trial in first])
            trials += self._rest(pair, queue, recorded, blame, any(t.effect is Effect.BROKEN for t in trials))
            left_out = queue.left()
            if queue.unaffected:
                notes.append(f"Recorded coverage rules out {queue.unaffected} more.")
        if is_native(self._change):
            notes.append("Which lines of C++ ran is not measured.")
        wheel = pair.wheel
        release = wheel.spec.base.version if wheel and isinstance(wheel.spec.base, Release) else None
        found = structs.replace(
            start,
            pair=Sides(str(pair.before), str(pair.after), release, str(pair), wheel.distance if wheel else 0),
            findings=tuple(self._finding(pair, trial) for trial in trials),
            left_out=tuple(left_out),
            uncovered=self._uncovered(pair, trials),
            notes=tuple(notes),
        )
        shown = (each for trial in trials if trial.before for each in (trial.before, trial.after))
        # The page's marks for what a patch changed would take no account of doubts.
        return found, tuple(structs.replace(record(self._bench, each), patches=None) for each in shown)

    def _candidates(self, tried: Sequence[tuple[Pair, list[Trial]]]) -> Iterator[Pair]:
        seen = set()
        for pair in () if self._options.exact else self.pairs.cheap():
            if (pair.before, pair.after) not in seen:
                seen.add((pair.before, pair.after))
                yield pair
        shown = any(p.method in (Method.EXACT, Method.ALONE) or _merit(trials)[0] for p, trials in tried)
        if not shown and (built := self.pairs.built()):
            yield built

    def _second_opinions(self, chosen: Pair) -> list[Pair]:
        others = (pair for pair in self.pairs.cheap() if pair.after != chosen.after)
        return list(islice(others, 1 if is_native(self._change) else _SECOND_OPINIONS))

    def _queue(self, pair: Pair, recorded: Recorded, done: Sequence[Case]) -> Queue:
        runner, claims = self._bench.runner, self._claims
        queue = Queue(
            self._suite, self._edits, recorded, lambda cases: by_parameter(runner, cases, [pair.after])
        )
        queue.mark_run(done)
        begun = _FIRST_FUNCTIONS if sum(bool(case.test) for case in done) < _FIRST_CASES else 0
        queue.add_own(claims.tests[begun:])
        if self._edits:
            commit = _tests_commit(self._history, self._change)
            queue.add_existing(
                self._change, _test_files(self._history, commit), [*claims.tests, *claims.repros]
            )
        return queue

    def _rest(self, pair: Pair, queue: Queue, recorded: Recorded, blame: Blame, broken: bool) -> list[Trial]:
        deadline, trials = time.monotonic() + self._options.budget, []
        files = {edit.module for edit in self._edits}
        with self._bench.progress.step("Running the tests that bear on the change"):
            # After a break the answer is known, and only the likeliest are still worth the wait.
            while (
                time.monotonic() < deadline and (not broken or queue.has_strong()) and (batch := queue.next())
            ):
                done = self._batch(pair, batch, recorded, deadline)
                queue.put_back([case for case, _ in batch if all(case is not each.case for each in done)])
                if done and not is_native(self._change) and not any(self._reached(each) for each in done):
                    nearly = any(function.path in files for each in done for function in each.functions)
                    queue.missed(batch[0][0].repro, nearly)
                trials += (done := blame.confirmed(done))
                broken = broken or any(each.effect is Effect.BROKEN for each in done)
        return trials

    def _batch(
        self, pair: Pair, batch: Sequence[tuple[Case, Role]], recorded: Recorded, deadline: float
    ) -> list[Trial]:
        """A test that passes after the change without running it need not run before."""
        runner, trials = self._bench.runner, {}
        limit = self._bench.settings.timeout or _LONGEST_TEST
        for place, after in runner.each([traced(case, pair, pair.after, limit) for case, _ in batch]):
            trials[place] = Trial(*batch[place], after, functions=functions_of(after))
            # An overlay's outcomes come together, after its control has run.
            if time.monotonic() > deadline and pair.method is not Method.OVERLAY:
                break
        wanted = [
            place
            for place, each in trials.items()
            if each.role is Role.OWN
            or self._reached(each)
            or pair.before.profile
            or each.after.refusal
            or side_of(each.after) is Side.FAILS
        ]
        outcomes = runner.all([traced(trials[place].case, pair, pair.before, limit) for place in wanted])
        for place, before in zip(wanted, outcomes, strict=True):
            trials[place] = replace(trials[place], before=before)
        # Coverage without the change serves the next review too. A failed run shows only a part.
        plain = ((each.case, each.before or each.after) for each in trials.values())
        recorded.add(
            (case, functions_of(run)) for case, run in plain if pair.in_python and side_of(run) is Side.PASSES
        )
        return [trials[place] for place in sorted(trials)]

    def _reached(self, trial: Trial) -> bool:
        entered = any(each and was_reached(each) for each in (trial.after, trial.before))
        return entered or reaches(self._edits, trial.functions)

    def _finding(self, pair: Pair, trial: Trial) -> Finding:
        command = command_for(
            self._bench.settings,
            trial.case,
            [replace(each, profile=None) for each in (pair.before, pair.after)],
        )
        reached = self._reached(trial) or trial.effect in (Effect.FIXED, Effect.BROKEN)
        return Finding(str(trial.case), trial.role, trial.effect, trial.detail, reached, command)

    def _uncovered(self, pair: Pair, trials: Sequence[Trial]) -> dict[str, tuple[int, ...]]:
        ran = lines_run(function for trial in trials for function in trial.functions)
        found = {}
        for edit in self._edits:
            if edit.module and (
                lines := lines_not_run(edit, self._text(pair, edit, ran), ran.get(edit.module, set()))
            ):
                found[edit.path] = lines
        return found

    def _text(self, pair: Pair, edit: Edit, ran: dict[str, set[int]]) -> str:
        """The file as it ran."""
        if not edit.module or edit.module not in ran or not pair.wheel:
            return edit.text
        folder = self._bench.environments.prepare(self._bench.runner.recipe(pair.after))
        return (folder / edit.module).read_text("utf-8", "replace")


def _tests_commit(history: History, change: ChangeSet) -> str:
    """Where the tests are read. A commit that was made for a patch would mean nothing in a command."""
    if change.submodule:
        return history.main_tip()
    return change.head if any(path.startswith("tests/") for path in change.paths) else change.base


def _merit(trials: Sequence[Trial]) -> tuple[int, int]:
    effects = [trial.effect for trial in trials]
    return effects.count(Effect.FIXED), effects.count(Effect.PASSES)


def _test_files(history: History, commit: str) -> dict[str, str]:
    found = {
        path: file for path, file in history.git.files(commit, "tests/python").items() if is_test_file(path)
    }
    blobs = history.git.blobs(file.id for file in found.values())
    return {path: blob.decode(errors="replace") for path, blob in zip(found, blobs, strict=True)}
