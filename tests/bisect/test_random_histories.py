"""The search's promises, on seeded random histories with every kind of fault. A simulation."""

import random
from itertools import pairwise

from tests.bisect.world import PATHS, Change, World, changes_of, usual_rule
from tvm_repro.bisect.core.state import Options
from tvm_repro.verdicts.verdict import Verdict

SIDES = (Verdict.PASS, "bug")
CAUSES = {
    "one commit": (["a"], lambda on: on("a")),
    "two commits needed": (["a", "b"], lambda on: on("a") and on("b")),
    "either of two": (["a", "b"], lambda on: on("a") or on("b")),
    "landed again": (["a", "a", "a"], lambda on: on("a")),
}


def random_world(seed, rates=(1,)):
    """Also gives the commits at which the change comes, whether or not it can be seen there."""
    rng = random.Random(seed)
    length = rng.randint(8, 50)
    changes = changes_of(rng.choices(list(PATHS), k=length))

    def plant(number, name, value):
        kind = rng.choice(["python", "cc", "header"])
        changes[number] = Change((PATHS[kind],), changes[number].sets | {name: value})

    names, changed = CAUSES[rng.choice(list(CAUSES))]
    values = {}
    for number, name in zip(sorted(rng.sample(range(1, length), len(names))), names, strict=True):
        values[name] = 1 - values.get(name, 0)
        plant(number, name, values[name])
    for fault in ("unbuildable", "crash", "incompatible"):
        if rng.random() < 0.4:
            start = rng.randint(1, length - 2)
            plant(start, fault, 1)
            plant(min(start + rng.randint(1, 10), length - 1), fault, 0)
    fixed = rng.random() < 0.5

    def rule(switches):
        return usual_rule(switches | {"bug": bool(changed(switches.get)) != fixed})

    world = World(changes, rule, rng.choice(rates), rng.choice([0, 0.6, 1]), seed)
    world.suspicion = {rng.randrange(length): rng.choice([5, 500]) for _ in range(rng.randint(0, 3))}
    truth = [bool(changed(tree.get)) for tree in world.trees]
    causes = [number for number in range(1, length) if truth[number] and not truth[number - 1]]
    return world, causes, Options(exact=rng.random() < 0.2), rng.random() < 0.7


def smallest_ranges(world):
    """Each run of commits that leads from the old side to the new with no runnable commit inside."""
    points = [int(sha) for sha in world.whole.points]
    runnable = [number for number in points if world.outcome(number) in SIDES]
    return [
        [number for number in points if low < number <= high]
        for low, high in pairwise(runnable)
        if world.outcome(low) == world.outcome(0) != world.outcome(high)
    ]


def test_deterministic_runs_never_blame_a_wrong_commit_and_ranges_are_the_smallest():
    evidence = set()
    for seed in range(1000):
        world, causes, options, wheels = random_world(seed)
        [[found]] = world.bisect(options, wheels=wheels)
        named, ranges = list(map(int, found.commits)), smallest_ranges(world)
        evidence.add(found.evidence)
        assert set(named) & set(causes), seed
        if found.evidence == "range":
            assert named in ranges, seed
            assert len(named) > 1, seed
        else:
            assert found.proven, seed
            assert found.evidence == "transplant" or named in ranges, seed
    assert evidence == {"exact", "transplant", "range"}


def test_the_stated_confidence_holds_when_runs_are_flaky():
    wrong, named = [], 0
    for seed in range(1000):
        world, causes, options, wheels = random_world(seed, rates=(0.3, 0.3, 0.5, 0.7, 0.9))
        found, *more = world.bisect(options, wheels=wheels)[0]
        assert found.confidence >= 0.99, seed
        named += found.proven and bool(found.commits)
        if more or not set(map(int, found.commits)) & set(causes):
            wrong.append(seed)
    assert len(wrong) <= 10, wrong
    assert named > 600
