"""Turns an experiment into the pairs of TVMs that can do it. A diff that does not apply costs no probe."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from copy import copy
from dataclasses import replace
from itertools import islice, tee

from tvm_repro.bisect.adapters import texts, transplants
from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.hosts import Hosts, spec_of
from tvm_repro.bisect.adapters.imports import imports_missing
from tvm_repro.bisect.adapters.texts import Files, Passage
from tvm_repro.bisect.adapters.transplants import Change, Transplant
from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.probes import Experiment, Method, Pair, Result, Target
from tvm_repro.environments.recipe import OVERLAY
from tvm_repro.environments.series import Diff, Series
from tvm_repro.environments.specs import Spec
from tvm_repro.history.paths import PathKind, kind_of, module_path
from tvm_repro.runs.workbench import Workbench
from tvm_repro.store.keys import key_of

_MOST_FILES = 40
"""Of a larger commit, only the files that the case runs are carried."""
_MOST_PAIRS = 4
"""For one commit on one host."""
_MOST_COMPILED_PAIRS = 2


class Pairs:
    """The pairs of one case's experiments, and the patches behind them."""

    def __init__(
        self,
        bench: Workbench,
        graph: CommitGraph,
        result: Callable[[Target], Result],
        ran: Callable[[], Mapping[str, Set[bytes]]],
        compiles: bool,
    ) -> None:
        """`ran` gives the text of the lines that the case runs, by their files in a Python tree."""
        self._bench, self._graph, self._hosts = bench, graph, Hosts(bench, graph)
        self._result, self._ran, self._compiles = result, ran, compiles
        self._git = graph.history.git
        self._specs: dict[Target, Spec] = {}
        self._known: dict[Experiment, Iterator[Pair]] = {}
        self.conflicts: set[tuple[Target, str]] = set()
        """The hosts and commits of the diffs that did not apply."""

    def of(self, commits: CommitRange, experiment: Experiment) -> Iterator[Pair]:
        """Each is worked out once, and only when it is asked for."""
        if experiment not in self._known:
            alone = len(experiment.commits) == 1
            (self._known[experiment],) = tee((self._alone if alone else self._group)(commits, experiment), 1)
        return copy(self._known[experiment])

    def spec(self, target: Target) -> Spec:
        return self._specs[target] if target.patch else spec_of(target)

    def _alone(self, commits: CommitRange, experiment: Experiment) -> Iterator[Pair]:
        prepared, applied = self._stacked(commits, experiment, experiment.after)
        if len(applied) < len(experiment.after):
            return
        (sha,) = experiment.commits
        change, complete = self._change(commits, experiment, sha, prepared)
        python = {path: file for path, file in change.items() if kind_of(path) is PathKind.PYTHON}
        only_python = complete and python == change
        found = self._ladder(experiment, prepared, python, only_python)
        if only_python:
            yield from islice(found, _MOST_PAIRS)
        else:
            # Whole passages of such a commit nearly always need its C++.
            yield from (pair for pair in islice(found, 1) if pair.start == experiment.host)
        if python != change and complete and self._compiles:
            found = self._ladder(experiment, prepared, change, whole=True)
            yield from islice(found, _MOST_COMPILED_PAIRS)

    def _ladder(self, experiment: Experiment, prepared: Files, change: Change, whole: bool) -> Iterator[Pair]:
        covered = self._ran()
        ran = {
            path: covered[module] for path in change if (module := module_path(path)) and module in covered
        }
        seen: set[tuple[Target, Target]] = set()
        fits = not change
        for each in transplants.ladder(self._git, change, ran) if change else ():
            fits = fits or each.method in (Method.DIFF, Method.RENAMED)
            if not fits:
                self.conflicts.add((experiment.host, experiment.commits[0]))
            if self._lacks(experiment.host, each):
                continue
            pair = self._pair(
                experiment, experiment.commits, prepared, each._replace(whole=whole and each.whole)
            )
            if pair and (pair.start, pair.end) not in seen:
                seen.add((pair.start, pair.end))
                yield pair
            elif not pair and each.start != each.end:
                # What cannot be compiled as a diff cannot be as a pair either.
                return

    def _lacks(self, host: Target, moved: Transplant) -> bool:
        """Whether it imports something of TVM's that the host does not have."""

        def read(paths: Iterable[str]) -> Files:
            return {**self._hosts.read(host, paths), **moved.end}

        own = self._hosts.read(host, moved.end)
        return any(imports_missing(path, text, own[path], read) for path, text in moved.end.items())

    def _group(self, commits: CommitRange, experiment: Experiment) -> Iterator[Pair]:
        files, applied = self._stacked(commits, experiment, experiment.commits)
        host = self._hosts.read(experiment.host, files)
        if pair := self._pair(experiment, applied, {}, Transplant(Method.DIFF, host, files)):
            yield pair

    def _stacked(
        self, commits: CommitRange, experiment: Experiment, shas: tuple[str, ...]
    ) -> tuple[Files, tuple[str, ...]]:
        """The files that some commits change, one after the other, and the commits that went in whole."""
        files: dict[str, bytes | None] = {}
        applied = set()
        for sha in reversed(shas) if experiment.revert else shas:
            change, complete = self._change(commits, experiment, sha, files)
            after = transplants.whole_diff(self._git, change) if complete else None
            if after is None:
                self.conflicts.add((experiment.host, sha))
            elif any(after[path] != file.host for path, file in change.items()):
                files |= after
                applied.add(sha)
        return files, tuple(sha for sha in shas if sha in applied)

    def _change(
        self, commits: CommitRange, experiment: Experiment, sha: str, prepared: Files
    ) -> tuple[Change, bool]:
        """What a commit does to the files that a run can see, and whether that is all of it."""
        versions, complete = self._graph.versions(commits, sha, self._wanted(commits, sha))
        host = {**self._hosts.read(experiment.host, versions.keys() - prepared.keys()), **prepared}
        change = {
            path: Passage(host[path], *(reversed(texts) if experiment.revert else texts))
            for path, texts in versions.items()
            if path in host
        }
        return change, complete and len(change) == len(versions)

    def _wanted(self, commits: CommitRange, sha: str) -> Callable[[str], bool]:
        step = commits.steps[commits.places[sha] - 1]
        covered = self._ran()
        if len(step.paths) > _MOST_FILES:
            return lambda path: module_path(path) in covered
        # A submodule's history is fetched only if the case runs its Python.
        elsewhere = any(not path.startswith("python/tvm/") for path in covered)
        return lambda path: elsewhere or not self._graph.is_pin(commits, sha, path)

    def _pair(
        self, experiment: Experiment, commits: tuple[str, ...], prepared: Files, moved: Transplant
    ) -> Pair | None:
        """None if the two do not differ, or cannot be compiled."""
        if moved.start == moved.end:
            return None
        start, end = (
            self._patched(experiment.host, {**prepared, **files}) for files in (moved.start, moved.end)
        )
        price = self._price(self.spec(end)) if _has_native([*prepared, *moved.end]) else 0
        return (
            Pair(start, end, commits, experiment, moved.method, moved.whole, price)
            if price < math.inf
            else None
        )

    def _patched(self, host: Target, files: Files) -> Target:
        if not (diff := texts.diff(self._git, self._hosts.read(host, files), files)):
            return host
        target = host._replace(patch=key_of(diff)[:10])
        spec, result = spec_of(host), self._result(host)
        # The profile is fixed, so that the diff can move it neither onto a wheel nor into a build.
        profile = result.native
        if result.on_wheel:
            profile = OVERLAY if _has_native(files) else None
        patch = Series(f"{target.patch}.patch", (Diff(f"{target.patch}.patch", diff),))
        self._specs[target] = replace(spec, profile=profile).patched(patch)
        return target

    def _price(self, spec: Spec) -> float:
        environments = self._bench.environments
        if spec.profile == OVERLAY:
            return environments.overlays.estimate(spec).seconds
        return environments.checkouts.cost(spec).seconds


def _has_native(paths: Iterable[str]) -> bool:
    return any(kind_of(path) is PathKind.NATIVE for path in paths)
