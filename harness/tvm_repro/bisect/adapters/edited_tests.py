"""Tells a test that fails because TVM changed from one that fails because the test did."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.hosts import spec_of
from tvm_repro.bisect.adapters.prober import Subject
from tvm_repro.bisect.core.finding import Finding
from tvm_repro.bisect.core.probes import PASSING, Target
from tvm_repro.errors import UsageError
from tvm_repro.history.repository import Commit
from tvm_repro.reports.model import Bisection, Suspect
from tvm_repro.repros.case import Case
from tvm_repro.repros.suites import Suite
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict


def with_test_history(
    bench: Workbench, graph: CommitGraph, subject: Subject, finding: Finding, found: Bisection
) -> Bisection:
    """The bisection, with what the test's own history adds to it."""
    log, history = subject.log, _TestHistory(bench, graph, subject.case)
    if not subject.case.test or finding.submodule or log.halted_at or log.seconds_left <= 0:
        return found
    if len(finding.commits) == 1 and history.edits(commit := graph.commit(finding.commits[0])):
        return _noting(found, f"{commit.sha[:10]} also edits this test")
    ran = [end for end in subject.ends.all if end in log.results and log.results[end].runs]
    if finding.commits or not ran or any(log.behaviour(end) == PASSING for end in ran):
        return found
    return history.blamed(found, ran[0], ran[-1])


class _TestHistory:
    def __init__(self, bench: Workbench, graph: CommitGraph, case: Case) -> None:
        self._bench, self._graph, self._history, self._case = bench, graph, graph.history, case

    def edits(self, commit: Commit) -> bool:
        assert self._case.test
        if self._case.test.path not in commit.paths:
            return False
        before, after = self._at(commit.parents[0]), self._at(commit.sha)
        return bool(before and after and before.test and after.test and before.test.text != after.test.text)

    def blamed(self, found: Bisection, old: Target, new: Target) -> Bisection:
        """Where the test fails on every TVM, see whether it passes as it was at the old end."""
        if not self._passes(self._at(old.commit), new):
            return found
        said = f"the test itself changed: as it was at {old}, it passes on {new}"
        if not (edit := self._first_failing(old, new)):
            return _noting(found, f"{said}, and so does every version that is committed")
        why = f"on {new}, the test passes as it was before this commit, and not as it is after it"
        lead = Suspect(edit.sha, edit.subject, (why,), self._graph.link(edit.sha, None))
        # That no TVM differs is no answer to why it fails.
        return _noting(
            replace(found, evidence="range", leads=(lead,)), f"{said}, until {edit.sha[:10]} edits it"
        )

    def _first_failing(self, old: Target, new: Target) -> Commit | None:
        assert self._case.test
        tip = self._history.git.commit(self._case.test.rev or new.commit) or new.commit
        seen = {self._case.script.name, *(file.name for file in self._case.files)}
        commits = self._graph.touching(old.commit, tip, seen)
        first = bisect_left(commits, True, key=lambda commit: not self._passes(self._at(commit.sha), new))
        return commits[first] if first < len(commits) else None

    def _at(self, commit: str) -> Case | None:
        """The same test as a commit has it."""
        assert self._case.test
        suite = Suite.at(self._history, commit, not self._history.is_strangers(commit))
        try:
            cases: Sequence[Case] = suite.cases(self._case.test.path, [self._case.test.node])
        except UsageError:
            return None
        return cases[0]

    def _passes(self, case: Case | None, host: Target) -> bool:
        return case is not None and self._bench.runner.one(Job(case, spec_of(host))).verdict is Verdict.PASS


def _noting(found: Bisection, sentence: str) -> Bisection:
    return replace(found, reason="; ".join(filter(None, [sentence, found.reason])))
