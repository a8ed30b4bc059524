"""The tests that wait for their turn: the most relevant first, by names and by what runs have shown."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tvm_repro.environments.change_sets import ChangeSet
from tvm_repro.errors import UsageError
from tvm_repro.repros.case import Case
from tvm_repro.repros.corpus import find_cases
from tvm_repro.repros.suites import Suite
from tvm_repro.review import ranking
from tvm_repro.review.claims import admitted
from tvm_repro.review.edits import Edit
from tvm_repro.review.model import Role
from tvm_repro.review.recorded import Recorded

_OWN, _RECORDED = 1000, 10
"""Scores that no guess from names reaches."""
_BATCH = 12
_OTHER_PARAMETERS = 0.2


@dataclass(frozen=True)
class _Waiting:
    path: str
    """A test file, or the name of a case of the corpus."""
    node: str
    score: float
    role: Role = Role.EXISTING
    case: Case | None = None
    """None until its file has been read and its parameters listed."""

    @property
    def name(self) -> str:
        return f"{self.path}::{self.node}" if self.node else self.path


class Queue:
    """Hands out batches, each from one file, since those share a collection."""

    def __init__(
        self,
        suite: Suite,
        edits: Sequence[Edit],
        recorded: Recorded,
        split: Callable[[Sequence[Case]], list[Case]],
    ) -> None:
        """`split` gives a case for each parameter."""
        self.unaffected = 0
        """How many tests recorded coverage ruled out."""
        self._suite, self._edits, self._recorded, self._split = suite, edits, recorded, split
        self._clues = ranking.clues(edits)
        self._waiting: list[_Waiting] = []
        self._trust: dict[str, float] = defaultdict(lambda: 1)
        self._taken: set[str] = set()
        self._packages: set[str] = set()
        self._dropped: list[str] = []
        self._best = 0.0

    def add_own(self, cases: Sequence[Case]) -> None:
        self._waiting += [_Waiting(case.repro, case.name, _OWN, Role.OWN) for case in cases]

    def add_existing(self, change: ChangeSet, texts: Mapping[str, str], claimed: Sequence[Case]) -> None:
        """`texts` are the test files, and `claimed` the cases that are not to be added."""
        names = set(map(str, claimed))
        corpus = {
            str(case): admitted(case, change)
            for case in find_cases([])
            if not case.metadata.test and not any(each.hang for each in case.metadata.expected)
        }
        guesses = ranking.rank(self._edits, texts, {name: case.source for name, case in corpus.items()})
        self._best = guesses[0].score if guesses else 0
        found = {
            (g.path, g.name): _Waiting(g.path, g.name, g.score, case=corpus.get(g.path)) for g in guesses
        }
        seen = [(path, node) for path in texts for node in self._recorded.reaching(path)]
        for path, node in seen:
            guess = found.get((path, node.partition("[")[0].partition("::")[0]))
            found[path, node] = _Waiting(path, node, _RECORDED + (guess.score if guess else 0))
        for name, case in corpus.items():
            if case.name in self._recorded.reaching(case.repro):
                found[name, ""] = _Waiting(name, "", _RECORDED, case=case)
        self._waiting += [each for each in found.values() if each.name.partition("[")[0] not in names]
        self._taken |= {str(case) for case in claimed if not case.test}

    def mark_run(self, cases: Sequence[Case]) -> None:
        self._taken.update(map(str, cases))

    def put_back(self, cases: Sequence[Case]) -> None:
        """These were handed out, but the time was up."""
        self._taken.difference_update(map(str, cases))
        self._dropped[:0] = map(str, cases)

    def left(self) -> list[str]:
        names = [*(each.name for each in self._sorted()), *self._dropped]
        return [name for name in dict.fromkeys(names) if name not in self._taken]

    def has_strong(self) -> bool:
        """Whether a test waits that is about as likely as the best was."""
        return any(each.score * self._trust[each.path] >= self._best / 2 for each in self._waiting)

    def next(self) -> list[tuple[Case, Role]]:
        """The next batch. It is empty only when nothing is left."""
        while self._waiting:
            first, *_ = ordered = self._sorted()
            alike = [each for each in ordered if each.path == first.path and each.score >= first.score / 2]
            batch = [each for each in alike if bool(each.case) == bool(first.case)][:_BATCH]
            chosen = set(map(id, batch))
            self._waiting = [each for each in self._waiting if id(each) not in chosen]
            if not first.case:
                # In front, so that they run before others of the same score are read.
                self._waiting[:0] = self._read(batch)
            elif cases := [(e.case, e.role) for e in batch if e.case and self._is_worth(e, e.case)]:
                return cases
        return []

    def missed(self, path: str, nearly: bool) -> None:
        """No test of a batch ran the change. `nearly` if some ran the file that it is in."""
        self._trust[path] *= 0.5 if nearly else 0.05

    def _sorted(self) -> list[_Waiting]:
        return sorted(
            self._waiting,
            key=lambda each: -each.score * (self._trust[each.path] if each.score < _RECORDED else 1),
        )

    def _read(self, unread: Sequence[_Waiting]) -> list[_Waiting]:
        functions: dict[str, tuple[_Waiting, Case]] = {}
        for each in unread:
            # Such as a class that only looks like a test, or a recorded test that is gone.
            with suppress(UsageError):
                functions |= {case.name: (each, case) for case in self._suite.cases(each.path, [each.node])}
        wanted = [(each, case) for each, case in functions.values() if self._may_install(each, case)]
        # A recorded test has its parameters already.
        found = [replace(each, node=case.name, case=case) for each, case in wanted if "[" in case.name]
        split = self._split([case for _, case in wanted if "[" not in case.name])
        for each, function in wanted:
            cases = [case for case in split if function.name in (case.name, *_prefixes(case.name))]
            named = {c.name for c in cases if ranking.names_a_clue(c.name.partition("[")[2], self._clues)}
            for place, case in enumerate(cases):
                # One function with a hundred parameters must not use up the budget.
                likely = each.role is Role.OWN or (case.name in named if named else place < _BATCH // 2)
                score = each.score if likely else min(each.score, self._best) * _OTHER_PARAMETERS
                found.append(replace(each, node=case.name, score=score, case=case))
        return found

    def _may_install(self, each: _Waiting, case: Case) -> bool:
        """A weak guess is not worth installing torch for."""
        if each.score >= self._best / 2:
            self._packages.update(case.requirements)
        if not (allowed := self._packages.issuperset(case.requirements)):
            self._dropped.append(each.name)
        return allowed

    def _is_worth(self, each: _Waiting, case: Case) -> bool:
        if str(case) in self._taken or not (case.test or self._may_install(each, case)):
            return False
        self._taken.add(str(case))
        if each.role is Role.EXISTING and self._recorded.misses(case):
            self.unaffected += 1
            return False
        return True


def _prefixes(node: str) -> tuple[str, str]:
    """The function and the class that a node id may have come from."""
    return node.partition("[")[0], node.partition("::")[0]
