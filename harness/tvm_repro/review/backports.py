"""Tries each fix that main has gained since a release's branch on that release."""

import re
import time
from collections.abc import Sequence

from click import style
from msgspec.structs import replace

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.environments.changes import patched
from tvm_repro.environments.specs import Spec
from tvm_repro.errors import ConflictError
from tvm_repro.history.paths import PathKind, kind_of
from tvm_repro.history.repository import Commit, History
from tvm_repro.reports.text import one_line, table_code
from tvm_repro.reports.wording import counted
from tvm_repro.repros.suites import Suite
from tvm_repro.review.claims import Claims, messages_of, named_issues, read_claims
from tvm_repro.review.driver import failure_to_load, first_trials
from tvm_repro.review.model import Backport, Effect, Role
from tvm_repro.review.pairs import Method, Pair, Pairs
from tvm_repro.review.trials import Trial, repeated
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict

_FIX = re.compile(r"\b(bug|hot)?fix(e[sd]|ing)?\b", re.IGNORECASE)
_PULL = re.compile(r"\(#(\d+)\)")
_WORDS = {True: "yes", False: "no", None: "?"}
_HEADINGS = ("commit", "has the bug", "applies", "red, green", "subject")


def backports(bench: Workbench, release: Spec, budget: float | None, build: bool) -> list[Backport]:
    """In the order of main. Those that need no compiler are tried first."""
    checkouts = bench.environments.checkouts
    tip = checkouts.commit_of(release)
    fixes = _fixes(checkouts.history, tip)
    deadline = time.monotonic() + (budget or float("inf"))
    found = {}
    with bench.progress.step(f"Trying {counted(len(fixes), 'commit')} on {release}") as update:
        for commit in sorted(fixes, key=lambda each: PathKind.NATIVE in map(kind_of, each.paths)):
            change = checkouts.change_set(f"git:{commit.sha[:10]}")
            row = Backport(commit.sha, commit.subject)
            try:
                if patched(checkouts.history, tip, change.series).already:
                    row = replace(row, has_bug=False, reason="the release has it already")
                else:
                    row = replace(row, applies=True)
            except ConflictError:
                row = replace(row, applies=False)
            if not row.reason:
                late = time.monotonic() > deadline
                row = (
                    replace(row, reason="the budget ran out")
                    if late
                    else _tried(bench, release, change, row, build)
                )
            found[commit.sha] = row
            update(len(found), len(fixes))
    return [found[commit.sha] for commit in fixes]


def sentence(rows: Sequence[Backport], release: str) -> str:
    if not rows:
        return f"Main has no fix that {release} lacks."
    ready = sum(row.red_green is True for row in rows)
    harder = sum(row.has_bug is True and not row.red_green for row in rows)
    absent = sum(row.has_bug is False for row in rows)
    return (
        f"Fixes on main since {release} branched: {len(rows)}, with {ready} red and green there, {harder} "
        f"needed but not ready, {absent} not needed and {len(rows) - ready - harder - absent} unknown."
    )


def terminal(rows: Sequence[Backport], release: str) -> str:
    lines = [style(sentence(rows, release), bold=True)]
    if rows:
        lines += ["", style("  ".join(heading.ljust(11) for heading in _HEADINGS).rstrip(), bold=True)]
    for row in _best_first(rows):
        lines.append("  ".join(text.ljust(11) for text in _columns(row)) + f"  {one_line(row.subject)}")
        if row.reason:
            lines.append(" " * 54 + style(one_line(row.reason)[:200], dim=True))
    return "\n".join(lines)


def markdown(rows: Sequence[Backport], release: str) -> str:
    table = [[*_HEADINGS, "note"], ["---"] * (len(_HEADINGS) + 1)]
    for row in _best_first(rows):
        table.append([*_columns(row), table_code(row.subject), table_code(row.reason) if row.reason else ""])
    return f"{sentence(rows, release)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in table)


def _columns(row: Backport) -> list[str]:
    return [row.commit[:10], *(_WORDS[each] for each in (row.has_bug, row.applies, row.red_green))]


def _best_first(rows: Sequence[Backport]) -> list[Backport]:
    return sorted(rows, key=lambda row: (not row.red_green, not row.has_bug, row.has_bug is False))


def _fixes(history: History, tip: str) -> list[Commit]:
    """Main's commits that call themselves fixes and change TVM, without those that the release copied."""
    main = history.main_tip()
    copied = {number for each in history.between(main, tip) for number in _PULL.findall(each.subject)}
    naming = history.git.line(
        "rev-list",
        "-i",
        "-E",
        r"--grep=(fix(e[sd])?|close[sd]|resolve[sd]):? \S*(#|issues/)[0-9]",
        main,
        f"^{tip}",
    )
    return [
        commit
        for commit in history.between(tip, main, first_parent=True)
        if (_FIX.search(commit.subject) or commit.sha in naming)
        and copied.isdisjoint(_PULL.findall(commit.subject)[-1:])
        and any(kind_of(path) is not PathKind.INERT for path in commit.paths)
    ]


def _tried(bench: Workbench, release: Spec, change: ChangeSet, row: Backport, build: bool) -> Backport:
    history = bench.environments.checkouts.history
    suite = Suite.at(history, change.head, label=change.head[:10])
    claims = read_claims(history, change, suite, named_issues(messages_of(history, change)))
    if not claims.tests and not claims.repros:
        return replace(row, reason="it has no test and no repro")
    pairs = Pairs(bench, change, build)
    if row.applies and (pair := pairs.transplant(pairs.wheel(release))):
        trials = first_trials(bench, pair, claims)
        if not (loads := failure_to_load(bench, change, pair, trials)):
            return _judged(row, repeated(bench.runner, trials))
        pairs.obstacles.append(f"TVM does not load with it: {loads.detail}")
    return _without_the_fix(bench, release, claims, replace(row, reason=next(iter(pairs.obstacles), None)))


def _judged(row: Backport, trials: Sequence[Trial]) -> Backport:
    def names(effect: Effect) -> tuple[str, ...]:
        return tuple(str(trial.case) for trial in trials if trial.effect is effect)

    row = replace(
        row, fixes=names(Effect.FIXED), breaks=names(Effect.BROKEN), still_failing=names(Effect.FAILS)
    )
    trouble = [trial for trial in trials if trial.effect in (Effect.BROKEN, Effect.FAILS)]
    if trouble:
        reason = f"with it, {trouble[0].case.name} fails: {trouble[0].detail}"
        return replace(row, has_bug=True if row.fixes else _shows_bug(trials), red_green=False, reason=reason)
    if row.fixes:
        return replace(row, has_bug=True, red_green=True)
    return _alone(row, trials)


def _without_the_fix(bench: Workbench, release: Spec, claims: Claims, row: Backport) -> Backport:
    return _alone(row, first_trials(bench, Pair(release, release, Method.ALONE), claims))


def _alone(row: Backport, trials: Sequence[Trial]) -> Backport:
    """What the release shows by itself."""
    if (has_bug := _shows_bug(trials)) is False:
        return replace(row, has_bug=False, reason="its tests pass without it")
    why = next((trial.detail for trial in trials if trial.detail), None)
    return replace(row, has_bug=has_bug, reason="; ".join(filter(None, [row.reason, why])) or None)


def _shows_bug(trials: Sequence[Trial]) -> bool | None:
    """A test from main can fail on a release for other reasons, so only a repro's stated failure is proof."""
    outcomes = [(trial.role, trial.before or trial.after) for trial in trials]
    if any(
        role is Role.NAMED and each.verdict is Verdict.BUG and each.job.case.metadata.states_failure
        for role, each in outcomes
    ):
        return True
    return False if all(each.verdict is Verdict.PASS for _, each in outcomes) else None
