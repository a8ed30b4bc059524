"""Named histories, searched in simulation under every kind of hint."""

import random
from dataclasses import dataclass, field

import pytest

from tests.bisect.world import PATHS, Change, World, changes_of, usual_rule, wheel
from tvm_repro.bisect.core.changes import Ends
from tvm_repro.bisect.core.finding import Stop
from tvm_repro.bisect.core.probes import ProbeLog, Result, Target
from tvm_repro.bisect.core.state import Options
from tvm_repro.verdicts.verdict import Verdict


def failing_if(condition):
    return lambda switches: usual_rule(switches | {"bug": condition(switches.get)})


@dataclass
class Scenario:
    planted: dict
    """The switches that some of the 60 commits set. Those commits are all of one kind."""
    commits: list
    evidence: tuple = ("exact", "transplant")
    note: str = ""
    world: dict = field(default_factory=dict)


BUG, FIX = {"bug": 1}, {"bug": 0}
NO_TRANSPLANTS = {"applies": 0}
SCENARIOS = {
    "a break": Scenario({20: BUG}, [20]),
    "a fix": Scenario({0: BUG, 41: FIX}, [41]),
    "the first commit": Scenario({1: BUG}, [1]),
    "the last commit": Scenario({59: BUG}, [59]),
    "one signature becomes another": Scenario({0: BUG, 33: {"crash": 1}}, [33]),
    "an unrelated crash before the culprit": Scenario({10: {"crash": 1}, 35: {"crash": 0}, 44: BUG}, [44]),
    "an unrelated crash after the culprit": Scenario({8: BUG, 15: {"crash": 1}, 50: {"crash": 0}}, [8]),
    "an unrelated crash hides the culprit": Scenario(
        {20: {"crash": 1}, 22: BUG, 25: {"crash": 0}},
        [20, 21, 22, 23, 24, 25],
        ("range",),
        "from 20 to 24 it gives crash, which may be another bug",
        NO_TRANSPLANTS,
    ),
    "the culprit inside an unbuildable stretch": Scenario(
        {30: {"unbuildable": 1}, 32: BUG, 34: {"unbuildable": 0}},
        [30, 31, 32, 33, 34],
        ("range",),
        "from 30 to 33 it is unbuildable",
        NO_TRANSPLANTS,
    ),
    "a transplant reaches into an unbuildable stretch": Scenario(
        {30: {"unbuildable": 1}, 32: BUG, 34: {"unbuildable": 0}}, [32], ("transplant",), world={"applies": 1}
    ),
    "the culprit on an island between unbuildable stretches": Scenario(
        {
            10: {"unbuildable": 1},
            24: {"unbuildable": 0},
            25: BUG,
            26: {"unbuildable": 1},
            45: {"unbuildable": 0},
        },
        [25],
        ("exact",),
        world=NO_TRANSPLANTS,
    ),
    "the script's API is missing for a while": Scenario(
        {5: {"incompatible": 1}, 40: {"incompatible": 0}, 41: BUG}, [41]
    ),
    "a bug that needs two commits": Scenario(
        {12: {"a": 1}, 37: {"b": 1}},
        [37],
        world={"rule": failing_if(lambda on: on("a") and on("b")), "applies": 1},
    ),
    "a bug fixed twice": Scenario(
        {12: {"a": 1}, 37: {"b": 1}},
        [12],
        world={"rule": failing_if(lambda on: not (on("a") or on("b"))), "applies": 1},
    ),
    "a revert and re-land": Scenario(
        {14: BUG, 40: FIX, 42: BUG}, [42], note="also made or undone by 14, 40", world={"applies": 1}
    ),
    "a second cause that outlasts the first": Scenario(
        {10: {"a": 1}, 30: {"b": 1}},
        [10],
        world={"rule": failing_if(lambda on: on("a") or on("b")), "applies": 1},
    ),
    "a 30% flaky repro": Scenario({23: BUG}, [23], note="it is flaky", world={"rate": 0.3}),
    "a 30% flaky repro is fixed": Scenario({0: BUG, 23: FIX}, [23], note="it is flaky", world={"rate": 0.3}),
    "ends that both pass": Scenario({20: BUG, 21: FIX}, [], ("exact",), "all give pass"),
    "ends that both fail": Scenario({0: BUG}, [], ("exact",), "all give bug"),
    "an end that cannot tell": Scenario({50: {"incompatible": 1}}, [], ("range",), "v59 is incompatible"),
    "fast builds hide the bug": Scenario(
        {27: {"a": 1}},
        [27],
        ("exact",),
        "so release builds were used",
        {"rule": failing_if(lambda on: on("a") and on("native") != "fast"), **NO_TRANSPLANTS},
    ),
    "only the wheel has the bug": Scenario(
        {27: {"a": 1}},
        list(range(1, 60)),
        ("range",),
        "outside TVM's source",
        {"rule": failing_if(lambda on: on("a") and on("native") == "wheel"), **NO_TRANSPLANTS},
    ),
}


def history(planted, kind="cc", length=60, seed=1):
    changes = changes_of(random.Random(seed).choices(["python", "cc", "header"], k=length))
    for number, sets in planted.items():
        changes[number] = Change((PATHS[kind],), sets)
    return changes


@pytest.mark.parametrize("hint", ["none", "right", "misleading"])
@pytest.mark.parametrize("kind", ["python", "cc", "header"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, kind, hint):
    scenario = SCENARIOS[name]
    world = World(history(scenario.planted, kind), **scenario.world)
    decoys = {3, 55, *scenario.planted} - set(scenario.commits)
    world.suspicion = dict.fromkeys({"none": (), "right": scenario.commits, "misleading": decoys}[hint], 500)
    [[found]] = world.bisect()
    assert list(map(int, found.commits)) == scenario.commits
    assert found.evidence in scenario.evidence
    assert scenario.note in world.reason(found)
    assert found.confidence >= 0.99


def test_commits_that_no_run_can_see_are_never_probed_or_listed():
    changes = changes_of(["cc", "inert"] * 20)
    changes[20].sets, changes[22].sets, changes[24].sets = {"unbuildable": 1}, BUG, {"unbuildable": 0}
    world = World(changes, applies=0)
    [[found]] = world.bisect()
    assert found.commits == ("20", "22", "24")
    assert not [target for target in world.probes if int(target.commit) % 2 and not target.release]


def test_a_python_culprit_is_proven_on_wheels_with_no_build():
    world = World(history({20: BUG}, "python"), applies=1)
    world.compiler.whole = 500
    [[found]] = world.bisect()
    assert (found.evidence, found.commits, world.compiler.builds) == ("transplant", ("20",), 0)


def test_exact_goes_past_a_transplant_with_one_build():
    world = World(history({20: BUG}, "python"), applies=1)
    world.compiler.whole = 500
    [[found]] = world.bisect(Options(exact=True))
    assert (found.evidence, found.commits, world.compiler.builds) == ("exact", ("20",), 1)


def test_one_direction_is_only_likely_and_final_only_without_builds():
    rule = failing_if(lambda on: on("a") and on("b"))
    changes = history({37: {"b": 1}}, "python")
    changes[12] = Change((PATHS["cc"],), {"a": 1})
    [[found]] = World(changes, rule, applies=1).bisect(Options(build=False))
    assert (found.evidence, found.commits) == ("likely", ("37",))
    [[found]] = World(changes, rule, applies=1).bisect()
    assert found.proven


def test_of_two_commits_that_are_both_needed_the_later_is_proven_on_a_wheel_that_has_the_earlier():
    scenario = SCENARIOS["a bug that needs two commits"]
    world = World(history(scenario.planted, "python"), **scenario.world)
    [[found]] = world.bisect(Options(build=False))
    assert (found.evidence, found.commits, world.compiler.builds) == ("transplant", ("37",), 0)
    assert "it needs 12 too" in world.reason(found)


def test_two_leads_that_cannot_be_told_apart_open_a_range():
    changes = history({12: {"a": 1}, 37: {"b": 1}}, "python")
    changes[50] = Change((PATHS["cc"],), {"c": 1})
    world = World(changes, failing_if(lambda on: on("a") and on("b") and on("c")), applies=1)
    world.suspicion = {12: 500, 37: 500}
    [[found]] = world.bisect(Options(build=False))
    assert (found.evidence, [lead.commit for lead in found.leads]) == ("range", ["37", "12"])


def test_a_budget_stops_with_a_range_that_holds_the_culprit():
    world = World(history({20: BUG}, "header"), applies=0)
    [[found]] = world.bisect(Options(budget=70))
    assert found.evidence == "range"
    assert "20" in found.commits
    assert len(found.commits) < 59
    assert "budget" in world.reason(found)


def test_a_failure_too_rare_to_measure_names_no_commit():
    def rule(switches):
        return "bug" if switches.get("bug") else Verdict.PASS

    world = World(history({20: BUG}), rule)
    world.watch = lambda target, result: setattr(world, "rate", 0) if target.commit == "59" else None
    [[found]] = world.bisect()
    assert found.evidence == "range"
    assert found.stop is Stop.TOO_RARE


def test_ten_regressions_share_their_builds():
    planted = {number: {f"bug{number}": 1} for number in range(13, 290, 30)}
    rules = [failing_if(lambda on, name=f"bug{number}": on(name)) for number in planted]
    together = World(history(planted, length=300), applies=0)
    found = together.bisect(rules=rules)
    assert [int(each.commits[0]) for [each] in found] == list(planted)
    apart = [World(history(planted, length=300), rule, applies=0) for rule in rules]
    for world in apart:
        world.bisect()
    assert together.compiler.units < 0.7 * sum(world.compiler.units for world in apart)


def test_more_machines_need_fewer_rounds():
    worlds = [World(history({200: BUG}, "header", 300), applies=0) for _ in range(2)]
    for world, width in zip(worlds, (1, 3), strict=True):
        [[found]] = world.bisect(width=width)
        assert found.commits == ("200",)
    assert worlds[1].rounds < worlds[0].rounds


@pytest.mark.parametrize("suspect", [10, 42])
def test_a_bug_that_was_fixed_and_came_back_another_way_is_blamed_on_its_return(suspect):
    rule = failing_if(lambda on: (on("a") and not on("fix")) or on("b"))
    world = World(history({10: {"a": 1}, 40: {"fix": 1}, 42: {"b": 1}}, "python"), rule, applies=1)
    world.suspicion = {suspect: 500}
    [[found]] = world.bisect()
    assert (found.proven, found.commits) == (True, ("42",))


def test_a_commit_whose_revert_changes_nothing_at_the_new_end_is_named_with_that_doubt():
    scenario = SCENARIOS["a second cause that outlasts the first"]
    world = World(history(scenario.planted, "python"), **scenario.world)
    [[found]] = world.bisect(Options(exact=True))
    assert "a later commit may do the same" in world.reason(found)


@pytest.mark.parametrize("rate", [1, 0.5])
@pytest.mark.parametrize("kind", ["python", "cc", "header"])
def test_three_releases_with_two_changes_give_two_commits(kind, rate):
    world = World(history({0: BUG, 29: FIX, 31: BUG}, kind), rate=rate)
    [found] = world.bisect(ends=Ends((wheel(0), wheel(30), wheel(59))))
    assert [(each.commits, each.proven) for each in found] == [(("29",), True), (("31",), True)]


def test_a_budget_that_ends_before_the_check_that_a_change_lasts_says_so():
    def searched(budget):
        world = World(history({20: BUG}, "cc"), applies=1)
        [[found]] = world.bisect(Options(budget=budget, exact=True), wheels=False)
        return world, found

    whole, _ = searched(None)
    assert whole.probes[-1].patch
    world, found = searched(whole.seconds - 1)
    assert (found.evidence, found.commits) == ("exact", ("20",))
    assert "was not checked" in world.reason(found)


@pytest.mark.parametrize("budget", [45, 100, 200])
def test_a_slow_failure_is_priced_at_its_own_time(budget):
    world = World(history({20: BUG}, "python"), applies=1)
    world.slow = {"bug": 30}
    world.bisect(Options(budget=budget, build=False))
    assert world.seconds <= budget


def test_a_clear_python_suspect_is_proven_in_four_probes():
    world = World(history({20: BUG}, "python"), applies=1)
    world.suspicion = {20: 500}
    [[found]] = world.bisect()
    assert (found.evidence, len(world.probes)) == ("transplant", 4)


def test_the_first_build_is_beside_the_best_suspect():
    world = World(history({50: BUG}, "header"), applies=0)
    world.suspicion = {50: 30}
    world.bisect()
    assert {target.commit for target in world.probes[2:]} == {"49", "50"}


def test_where_a_case_passes_then_fails_in_two_ways_the_range_opens_where_it_stopped_passing():
    scenario = SCENARIOS["an unrelated crash hides the culprit"]
    [[found]] = World(history(scenario.planted), **scenario.world).bisect()
    assert found.leads[0].commit == "20"


def test_a_build_that_the_machine_fails_leaves_a_change_that_needs_none_its_answer():
    changes = history({45: FIX}, "python")
    changes[20] = Change((PATHS["header"],), BUG)
    world = World(changes, applies=1)
    world.suspicion = {45: 500}
    failed = ProbeLog({Target("10"): Result((), Verdict.ERROR, build_seconds=24)}, halted_at=Target("10"))
    [[broke, fixed]] = world.bisect(ends=Ends((wheel(0), wheel(30), wheel(59))), log=failed)
    assert (broke.evidence, broke.stop, world.compiler.builds) == ("range", Stop.HALTED, 0)
    assert (fixed.evidence, fixed.commits) == ("transplant", ("45",))


def up_to_main(world, options, newer=False):
    later = (Target("59", "v60", newer=True),) if newer else ()
    [[found]] = world.bisect(options, ends=Ends((wheel(0), wheel(10)), Target("59"), later, True))
    return found


def test_a_python_fix_on_a_main_that_cannot_run_is_found_on_the_last_wheel():
    world = World(history({0: BUG, 30: FIX}, "python"), applies=1)
    found = up_to_main(world, Options(build=False))
    assert (found.evidence, found.commits, world.compiler.builds) == ("likely", ("30",), 0)
    assert up_to_main(world, Options()).proven


@pytest.mark.parametrize("planted", [{}, {0: BUG}, {0: BUG, 30: FIX}])
def test_the_answer_is_open_while_main_has_not_run(planted):
    world = World(history(planted, "header"))
    found = up_to_main(world, Options(build=False))
    assert (found.proven, found.commits) == (False, ())
    assert "main did not run: --no-build" in world.reason(found)


def test_a_release_that_the_clone_lacks_is_the_new_end():
    world = World(history({0: BUG, 30: FIX}, "python"), applies=1)
    found = up_to_main(world, Options(), newer=True)
    assert (found.evidence, found.commits, world.compiler.builds) == ("transplant", ("30",), 0)


def test_a_main_that_is_older_than_a_release_which_still_fails_is_not_searched_for_a_fix():
    changes = history({30: FIX}, "python")
    changes[0].sets = BUG
    world = World(changes, failing_if(lambda on: on("bug") or on("newer")), applies=1)
    newer = (Target("59", "v60", newer=True),)
    [[found]] = world.bisect(ends=Ends((wheel(0), wheel(10)), Target("59"), newer, True, stale=True))
    assert (found.proven, found.commits, world.compiler.builds) == (False, (), 0)
    assert "the clone is older" in world.reason(found)


def test_a_change_after_the_clones_main_is_blamed_on_none_of_its_commits():
    world = World(history({}), failing_if(lambda on: not on("newer")))
    found = up_to_main(world, Options(), newer=True)
    assert (found.proven, found.commits) == (False, ())
    assert "a commit that the clone lacks" in world.reason(found)
