"""A simulated history and machine, on which the real search runs with no git, compiler or TVM.

A commit sets named switches, and a rule turns the switches of a tree into an outcome.
"""

import math
import random
from dataclasses import dataclass, field, replace

from tvm_repro.bisect import wording
from tvm_repro.bisect.core.changes import Ends, next_step
from tvm_repro.bisect.core.commit_range import Step, range_of
from tvm_repro.bisect.core.finding import NeedProbes
from tvm_repro.bisect.core.probes import PASSING, Behaviour, Pair, ProbeLog, Result, Run, Target
from tvm_repro.bisect.core.schedule import Width, choose
from tvm_repro.bisect.core.state import Options, Rates, Twin
from tvm_repro.verdicts.verdict import Verdict

PATHS = {"inert": "docs/a.md", "python": "python/tvm/a.py", "cc": "src/a.cc", "header": "include/a.h"}
RATES = Rates(run=1.5, unit=1, link=4)
_UNITS = {PATHS["python"]: 0, PATHS["cc"]: 1}


@dataclass
class Change:
    paths: tuple
    sets: dict = field(default_factory=dict)


def changes_of(kinds):
    return [Change((PATHS[kind],)) for kind in kinds]


def usual_rule(switches):
    """A verdict, or the name of a failure."""
    if switches.get("unbuildable"):
        return Verdict.UNBUILDABLE
    if switches.get("incompatible"):
        return Verdict.INCOMPATIBLE
    return "crash" if switches.get("crash") else "bug" if switches.get("bug") else Verdict.PASS


class Compiler:
    """A build costs the units that changed since the nearest earlier one."""

    def __init__(self, commits, whole=20):
        self.whole, self.built, self.units, self.builds = whole, set(), 0, 0
        self._distance = [0]
        for step in commits.steps:
            self._distance.append(self._distance[-1] + (whole // 2 if step.units is None else step.units))

    def missing(self, points):
        near = [self._distance[point] for point in self.built]
        return [min([self.whole, *(abs(self._distance[p] - other) for other in near)]) for p in points]

    def build(self, point):
        (units,) = self.missing([point])
        self.built.add(point)
        self.spend(units)

    def patch(self, steps):
        return sum(self.whole // 2 if step.units is None else step.units for step in steps)

    def spend(self, units):
        self.units += units
        self.builds += bool(units)


class World:
    """Commit `n` is named `str(n)`. The first is the base, and wheels stand for it and for the last."""

    profile = "fast"

    def __init__(self, changes, rule=usual_rule, rate=1, applies=0.6, seed=0, rates=RATES):
        self.changes, self.rule, self.rate, self.applies, self.seed = changes, rule, rate, applies, seed
        self.steps = [_step(number, change) for number, change in enumerate(changes)]
        self.trees = []
        for change in changes:
            self.trees.append((self.trees[-1] if self.trees else {}) | change.sets)
        self.whole = range_of("0", self.steps[1:])
        self.compiler = Compiler(self.whole)
        self.suspicion, self.slow = {}, {}
        self.probes, self.seconds, self.rounds = [], 0, 0
        self.watch = lambda target, result: None
        self._random, self._rates, self._ranges, self._patched = random.Random(seed), rates, {}, {}

    def bisect(self, options=None, rules=None, width=1, wheels=True, ends=None, log=None):
        """The findings for each rule, which is a case of its own."""
        options, rules = options or Options(), rules or [self.rule]
        outer = (0, len(self.changes) - 1)
        ends = ends or Ends(tuple(wheel(n) if wheels else Target(str(n)) for n in outer))
        self.logs, steps = [log or ProbeLog() for _ in rules], {}
        while True:
            left = (options.budget or math.inf) - self.seconds
            for number, log in enumerate(self.logs):
                if number not in steps or isinstance(steps[number], NeedProbes):
                    steps[number] = next_step(replace(log, seconds_left=left), ends, self, options)
            needs = {number: step.offers for number, step in steps.items() if isinstance(step, NeedProbes)}
            if not needs:
                return [step.findings for step in steps.values()]
            self.rounds += 1
            for number, offer in choose(needs, Width(width, 1)):
                self.logs[number] = self._probe(self.logs[number], offer, rules[number])

    def reason(self, found):
        return "; ".join(wording.reason(found, self.logs[0]))

    def outcome(self, number):
        return self.rule(self.trees[number])

    def rates(self, profile):
        return self._rates

    def prices(self, targets):
        units = self.compiler.missing([self.whole.places[target.commit] for target in targets])
        return list(map(self._seconds, units))

    def between(self, old, new, submodule=None):
        if (old, new) not in self._ranges:
            self._ranges[old, new] = range_of(old, self.steps[int(old) + 1 : int(new) + 1])
        return self._ranges[old, new]

    def odds(self, commits, ends):
        return [self.suspicion.get(int(step.sha), 1) for step in commits.steps]

    def pairs(self, commits, experiment):
        host = experiment.host
        start, before = self._moved(host, self.trees[int(host.commit)], experiment.after, experiment.revert)
        end, applied = self._moved(host, start, experiment.commits, experiment.revert)
        units = self.compiler.patch([self.steps[int(sha)] for sha in (*before, *applied)])
        # C++ goes only onto a build.
        if applied and before == experiment.after and not (units and host.release):
            first, second = (
                host._replace(patch=f"{experiment.revert} {shas}") if shas else host
                for shas in (before, (*before, *applied))
            )
            self._patched |= {first: (start, 0), second: (end, units)}
            yield Pair(first, second, applied, experiment, price=self._seconds(units))

    def twins(self, commits, step):
        own = self.changes[int(commits.steps[step].sha)].sets
        others = (self.changes[int(each.sha)].sets for each in commits.steps)
        return [
            Twin(n, sets[name] != own[name])
            for n, sets in enumerate(others)
            for name in own.keys() & sets.keys()
            if n != step
        ]

    def original(self, commit):
        return None

    def pins(self, commits, step):
        return ()

    def _seconds(self, units):
        return units and units * self._rates.unit + self._rates.link

    def _moved(self, host, switches, shas, revert):
        switches, applied = dict(switches), set()
        for sha in reversed(shas) if revert else shas:
            after = self.changes[int(sha)].sets
            before = {name: self.trees[int(sha) - 1].get(name, 0) for name in after}
            start, end = (after, before) if revert else (before, after)
            fits = all(switches.get(name, 0) == value for name, value in start.items())
            if fits and random.Random(f"{self.seed} {sha} {host.commit}").random() < self.applies:
                switches |= end
                applied.add(sha)
        return switches, tuple(sha for sha in shas if sha in applied)

    def _probe(self, log, offer, rule):
        earlier = log.results.get(offer.target)
        new_pair = offer.pair and offer.pair not in log.pairs
        assert not earlier or offer.fresh > earlier.fresh or new_pair, f"{offer.target} is repeated"
        if not earlier or offer.fresh:
            log = log.with_result(offer.target, self._result(offer, earlier, rule))
            self.watch(offer.target, log.results[offer.target])
        return log.with_pair(offer.pair) if offer.pair else log

    def _result(self, offer, earlier, rule):
        target = offer.target
        native = "wheel" if target.release else target.profile or self.profile
        switches, units = self._patched[target] if target.patch else (self.trees[int(target.commit)], 0)
        if target.newer:
            switches = switches | {"newer": 1}
        if not earlier:
            self.probes.append(target)
            self.seconds += offer.price
            if target.patch:
                self.compiler.spend(units)
            elif not target.release:
                self.compiler.build(self.whole.places[target.commit])
        outcome = rule(switches | {"native": native})
        if isinstance(outcome, Verdict) and outcome not in (Verdict.PASS, Verdict.BUG):
            return Result((), outcome, native, build_seconds=offer.price)
        seconds = self.slow.get(outcome, self._rates.run)
        result = earlier or Result((), Verdict.PASS, native, None, offer.price, seconds)
        runs = []
        for _ in range(offer.fresh - result.fresh if offer.fresh else 1):
            fails = outcome != Verdict.PASS and (outcome != "bug" or self._random.random() < self.rate)
            runs.append(Run(Behaviour(outcome, outcome) if fails else PASSING, bool(offer.fresh)))
        self.seconds += seconds * len(runs)
        return replace(result, runs=(*result.runs, *runs))


def wheel(number):
    return Target(str(number), f"v{number}")


def _step(number, change):
    paths = tuple(path for path in change.paths if path != PATHS["inert"])
    return Step(str(number), (str(number - 1),), paths, _UNITS.get(change.paths[0]), True)
