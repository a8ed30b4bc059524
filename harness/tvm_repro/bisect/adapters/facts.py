"""The real clone and machine, as one case's search sees them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.adapters.evidence import Evidence
from tvm_repro.bisect.adapters.hosts import spec_of
from tvm_repro.bisect.adapters.pairs import Pairs
from tvm_repro.bisect.core.commit_range import CommitRange
from tvm_repro.bisect.core.probes import Experiment, Pair, ProbeLog, Target
from tvm_repro.bisect.core.state import Options, Rates
from tvm_repro.bisect.ranking.suspects import rank
from tvm_repro.builds.profiles import profile_named
from tvm_repro.reports.model import Suspect
from tvm_repro.reports.text import one_line
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Limits
from tvm_repro.runs.workbench import Workbench

_FIRST_RUN_SECONDS, _LINK_SECONDS = 2, 4
_RUNS_TO_RANK = 4
_SUSPECTS_SHOWN = 5


class Prices:
    """What each commit costs to build. Every case asks at every step, and only a build changes it."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._known: dict[Target, float] = {}

    def of(self, targets: Sequence[Target]) -> list[float]:
        new = [target for target in targets if target not in self._known]
        for (profile, submodule), alike in groupby(new, lambda target: (target.profile, target.submodule)):
            group = list(alike)
            commits = [target.commit for target in group]
            if submodule:
                checkouts = self._bench.environments.checkouts
                prices = checkouts.pin_costs(spec_of(group[0]), submodule.path, commits, profile)
            else:
                prices = self._bench.executor.costs(commits, profile)
            self._known.update(zip(group, prices, strict=True))
        return [self._known[target] for target in targets]

    def forget(self) -> None:
        self._known.clear()


class CloneFacts:
    """Answers the search's questions about one case."""

    def __init__(
        self,
        bench: Workbench,
        graph: CommitGraph,
        prices: Prices,
        case: Case,
        options: Options,
        log: Callable[[], ProbeLog],
    ) -> None:
        self._bench, self._graph, self._case, self._log = bench, graph, case, log
        self._evidence = Evidence(bench, graph, case)
        self._odds: dict[tuple[CommitRange, tuple[Target, ...]], list[float]] = {}
        compiles = options.build and not bench.environments.checkouts.missing_tools()
        self.experiments = Pairs(
            bench, graph, lambda host: log().results[host], lambda: self._evidence.ran, compiles
        )
        self.suspects: dict[CommitRange, tuple[Suspect, ...]] = {}
        self.profile = bench.settings.profile
        self.prices, self.between, self.original = prices.of, graph.between, graph.original
        self.twins, self.pins, self.unreachable = graph.twins, graph.pins, graph.unreachable

    def rates(self, profile: str | None) -> Rates:
        settings, metadata = self._bench.settings, self._case.metadata
        run: float = _FIRST_RUN_SECONDS
        if any(expected.hang for expected in metadata.expected):
            run = settings.timeout or metadata.timeout or Limits.seconds
        unit = profile_named(profile or self.profile).unit_seconds / settings.jobs
        return Rates(run, unit, _LINK_SECONDS, settings.jobs)

    def pairs(self, commits: CommitRange, experiment: Experiment) -> Iterable[Pair]:
        return self.experiments.of(commits, experiment)

    def odds(self, commits: CommitRange, ends: Sequence[Target]) -> Sequence[float]:
        key = (commits, tuple(ends))
        if key not in self._odds:
            self._odds[key] = (
                self._rank(commits, ends) if len(commits.steps) > 1 else [1.0] * len(commits.steps)
            )
        return self._odds[key]

    def _rank(self, commits: CommitRange, ends: Sequence[Target]) -> list[float]:
        log, progress, shas = self._log(), self._bench.progress, commits.points[1:]
        slowest = max((log.results[end].run_seconds for end in ends if end in log.results), default=0)
        affordable = _RUNS_TO_RANK * min(slowest, 10) < log.seconds_left
        with progress.step(f"Ranking {len(shas)} commits for {self._case}"):
            ranked = rank(*self._evidence.gather(commits, ends if affordable else ()))
        top = sorted(zip(shas, ranked, strict=True), key=lambda pair: -pair[1].odds)[:_SUSPECTS_SHOWN]
        self.suspects[commits] = suspects = tuple(
            Suspect(
                sha, self._graph.commit(sha).subject, each.reasons, self._graph.link(sha, commits.submodule)
            )
            for sha, each in top
            if each.reasons
        )
        lines = [f"{self._case}: {'suspects' if suspects else 'no suspects'} among {len(shas)} commits"]
        for suspect in suspects:
            lines.append(f"  {suspect.sha[:10]} {one_line(suspect.subject)}")
            lines += [f"      {one_line(reason)}" for reason in suspect.reasons[:2]]
        progress.say("\n".join(lines))
        return [each.odds for each in ranked]
