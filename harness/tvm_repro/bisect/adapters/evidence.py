"""Reads what the ranking needs from the clone and from runs of one case."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tvm_repro.bisect.adapters import clues, texts
from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.hosts import Hosts, spec_of
from tvm_repro.bisect.adapters.texts import Files
from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.probes import Target
from tvm_repro.bisect.ranking.hunks import Hunk, parse_hunks
from tvm_repro.bisect.ranking.suspects import Candidate, Clues, EndClues
from tvm_repro.history.paths import module_path
from tvm_repro.process import text
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict

_SMALL_COMMIT = 12
"""All the hunks of a commit with so few files are read. Of a larger one, only those in files that ran."""
_TELLING_LINE = 20
"""A shorter line, such as `return x`, may stand in any function."""


class Evidence:
    """The clues of one case, and the commits of a range as the ranking may see them."""

    def __init__(self, bench: Workbench, graph: CommitGraph, case: Case) -> None:
        self._bench, self._graph, self._case = bench, graph, case
        self._hosts = Hosts(bench, graph)
        self.ran: dict[str, set[bytes]] = defaultdict(set)
        """The text of the lines that the case ran at any end so far, by their files in a Python tree."""

    def gather(self, commits: CommitRange, ends: Sequence[Target]) -> tuple[list[Candidate], Clues]:
        """`ends` are the old one and, if it has run, the new one. With none, nothing runs."""
        runner, history = self._bench.runner, self._graph.history
        modules = {
            module: path for step in commits.steps for path in step.paths if (module := module_path(path))
        }
        native = any(step.units != 0 for step in commits.steps)
        found = []
        for end, point, (own, packed) in zip(
            ends, (0, -1), clues.python_clues(runner, self._case, ends), strict=False
        ):
            paths = {modules[each.path] for each in own.coverage if each.path in modules}
            own = self._placed(own, end, commits.target(point, None), paths, is_old=point == 0)
            if native and not end.submodule:
                files = clues.native_files(runner, history, Job(self._case, spec_of(end)), end.commit, packed)
                own = replace(own, files=files)
            found.append(own)
        covered = {each.path for own in found for each in own.coverage}
        # The commit that fixes an issue is not the one that caused it.
        broke = bool(ends) and runner.one(Job(self._case, spec_of(ends[0]))).verdict is Verdict.PASS
        issue = None if broke else _issue(self._case)
        picks = self._graph.picks(commits, ends[0]) if ends else set()
        return self._candidates(commits, covered, picks), Clues(*_texts(self._case), issue, *found)

    def _placed(self, own: EndClues, end: Target, edge: Target, paths: set[str], is_old: bool) -> EndClues:
        """With the diff between the files that ran and those at the range's edge."""
        there, here = self._hosts.read(end, paths), self._hosts.read(edge, paths)
        lines = {module_path(path): (data or b"").split(b"\n") for path, data in there.items()}
        for function, numbers in own.coverage.items():
            source, particular = (
                lines.get(function.path, []),
                numbers - own.ordinary.get(function, frozenset()),
            )
            ran = (source[number - 1].strip() for number in particular if 0 < number <= len(source))
            if particular:
                self.ran[function.path].update(line for line in ran if len(line) >= _TELLING_LINE)
        known = there.keys() & here.keys()
        old, new = ({path: files[path] for path in known} for files in (there, here))
        return replace(own, offset=self._hunks(old, new) if is_old else self._hunks(new, old))

    def _candidates(self, commits: CommitRange, covered: set[str], picks: set[str]) -> list[Candidate]:
        graph, steps = self._graph, commits.steps
        small = [step for step in steps if len(step.paths) <= _SMALL_COMMIT]
        large = [step for step in steps if len(step.paths) > _SMALL_COMMIT]
        ran = sorted({path for step in large for path in step.paths if module_path(path) in covered})
        hunks = graph.hunks(
            commits, [step.sha for step in small], sorted({p for s in small for p in s.paths})
        )
        hunks |= graph.hunks(commits, [step.sha for step in large], ran)
        bodies = graph.bodies(commits) if _issue(self._case) else {}
        candidates = []
        for number, step in enumerate(steps):
            own = _in_modules(hunks[step.sha])
            if any(not path.startswith("python/tvm/") for path in self.ran) and graph.pins(commits, number):
                own += self._inside_pins(commits, step.sha, covered)
            subject, body = graph.commit(step.sha).subject, bodies.get(step.sha, "")
            candidates.append(Candidate(subject, body, step.paths, own, step.sha in picks))
        return candidates

    def _inside_pins(self, commits: CommitRange, sha: str, covered: set[str]) -> list[Hunk]:
        own = commits.steps[commits.places[sha] - 1].paths

        def wanted(path: str) -> bool:
            return path not in own and (module_path(path) in covered or not module_path(path))

        versions, _ = self._graph.versions(
            commits, sha, lambda p: wanted(p) or self._graph.is_pin(commits, sha, p)
        )
        ran = {path: sides for path, sides in versions.items() if module_path(path)}
        return self._hunks(*({path: sides[n] for path, sides in ran.items()} for n in (0, 1)))

    def _hunks(self, old: Files, new: Files) -> list[Hunk]:
        diff = text(texts.diff(self._graph.history.git, old, new, context=0))
        unprefixed = re.sub(r"(?m)^diff --git a/(.*) b/\1$", r"diff --git \1 \1", diff)
        return _in_modules(parse_hunks(unprefixed.split("\n"))[""])


def _in_modules(hunks: Iterable[Hunk]) -> list[Hunk]:
    """With Python files named as coverage names them."""
    return [replace(hunk, path=module_path(hunk.path) or hunk.path) for hunk in hunks]


def _texts(case: Case) -> tuple[str, str]:
    """What names the case, and what it says."""
    if case.test:
        return case.test.node, case.test.text
    return f"{case.name} {case.metadata.title or ''}", case.source


def _issue(case: Case) -> int | None:
    found = re.match(r"(?:issue[-_]?)?([0-9]{1,9})(?![0-9])", case.repro)
    return int(found[1]) if found else None
