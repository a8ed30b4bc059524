"""From coverage, hunks and messages to suspects."""

import difflib

from hypothesis import given
from hypothesis import strategies as st

from tests.standins.repository import Repository
from tvm_repro.bisect.adapters.clues import native_files, python_clues
from tvm_repro.bisect.core.probes import Target
from tvm_repro.bisect.ranking.hunks import parse_hunks, repeats
from tvm_repro.bisect.ranking.lines import Bearing, Function, touches
from tvm_repro.bisect.ranking.suspects import Candidate, Clues, EndClues, Sign, rank
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.corpus import find_cases
from tvm_repro.runs.jobs import Job

LINES = st.lists(
    st.sampled_from(["a", "b", "-- c", "++ d", "@@ e", "commit f", "diff --git g g"]), max_size=8
)


def hunks_between(old, new, path="f"):
    diff = ["commit 1", f"diff --git {path} {path}", *difflib.unified_diff(old, new, n=0, lineterm="")]
    return parse_hunks(diff)["1"]


@given(LINES, LINES)
def test_hunks_give_the_new_lines_from_the_old_whatever_the_lines_look_like(old, new):
    patched = list(old)
    for hunk in reversed(hunks_between(old, new)):
        assert (hunk.path, hunk.removed) == ("f", [old[number - 1] for number in hunk.old.numbers])
        patched[hunk.old.first - 1 : hunk.old.numbers.stop - 1] = hunk.added
    assert patched == new


def test_a_revert_inside_a_larger_commit_undoes_a_change_and_a_rewrite_does_not():
    change = hunks_between(["a", "b"], ["a", "x"])
    assert repeats(change, change)
    assert not repeats(change, change, undone=True)
    assert repeats(change, hunks_between(["a", "x"], ["z", "b", "y"]), undone=True)
    assert not repeats(change, hunks_between(["a", "x"], ["a", "y"]), undone=True)


@given(st.randoms(use_true_random=False), st.booleans())
def test_a_line_that_ran_is_followed_through_any_edits_around_it(rng, backwards):
    versions = [[f"line{number}" for number in range(12)]]
    for number in range(5):
        lines, place = list(versions[-1]), rng.randrange(len(versions[-1]) + 1)
        lines[place:place] = [f"new{number}_{count}" for count in range(rng.randint(1, 3))]
        if (gone := rng.choice(lines)) != "line5":
            lines.remove(gone)
        versions.append(lines)
    versions.append([line.replace("line5", "edited") for line in versions[-1]])
    pairs = zip(versions, versions[1:], strict=False)  # noqa: RUF007
    diffs = [hunks_between(*(pair[::-1] if backwards else pair)) for pair in pairs]
    *_, last = touches({Function("f", "g"): frozenset([6])}, {}, diffs, backwards)
    assert [touch.bearing for touch in last.values()] == [Bearing.RAN]


SOURCE = [f"statement_{number}" for number in range(1, 41)]
RARE, USUAL = Function("a.py", "Sign.convert"), Function("a.py", "tensor")


def editing(*numbers, subject="Tidy", more=(), body=""):
    edited = [f"edited_{n}" if n in numbers else line for n, line in enumerate(SOURCE, 1)]
    return Candidate(subject, body, ["a.py", *more], hunks_between(SOURCE, edited, "a.py"))


def ranked(commits, title="case", issue=None, **end):
    coverage = {RARE: frozenset([1, 2, 3, 10]), USUAL: frozenset([20, 21, 22])}
    return rank(
        commits, Clues(title, "", issue, EndClues(coverage, ordinary={USUAL: coverage[USUAL]}, **end))
    )


def test_a_line_that_ran_outranks_one_that_did_not_and_that_one_a_line_that_any_script_runs():
    ran, skipped, usual, elsewhere = ranked([editing(2), editing(7), editing(21), editing(35)])
    assert ran.odds > skipped.odds > usual.odds > elsewhere.odds >= 1
    assert ran.reasons == ("changes Sign.convert in a.py, which the case runs",)
    assert usual.reasons == elsewhere.reasons == ()


def test_a_refactor_of_300_files_does_not_lead_a_small_commit():
    refactor, small = ranked([editing(2, 21, more=[f"{number}.py" for number in range(300)]), editing(3)])
    assert small.odds > 3 * refactor.odds


def test_a_message_that_names_the_issue_leads_and_a_mere_mention_does_not():
    bodies = ["", "Fixes #2006", "See #20066", "Fixes https://github.com/apache/tvm/issues/20066."]
    found = ranked([editing(35, body=body) for body in bodies], issue=20066)
    assert [each.reasons for each in found] == [(), (), (), ("its message says that it fixes #20066",)]


def test_only_a_telling_word_is_given_as_a_reason():
    subjects = ["Fix the import with a test", "Support unbind", *(f"Tidy part {n}" for n in range(30))]
    common, telling, *_ = ranked(
        [editing(35, subject=each) for each in subjects], "unbind fails with the import"
    )
    assert (common.reasons, telling.reasons) == ((), ("its subject and the case both speak of 'unbind'",))


def test_a_real_failure_points_to_its_traceback_its_pass_and_the_cpp_that_it_calls(workbench, tmp_path):
    repository = Repository(tmp_path / "tvm")
    sources = {
        "fold.cc": '"relax.transform.FoldConstant"',
        "op.cc": '"relax.op.reshape"',
        "idle.cc": '"Idle"',
    }
    sha = repository.commit("Add", {f"src/{name}": text for name, text in sources.items()})
    bench = workbench(repo=str(repository.save()))
    (case,) = find_cases(["20260/fold_constant"])
    ((clues, packed),) = python_clues(bench.runner, case, [Target(sha, "0.26.0")])
    legalize = "python/tvm/relax/transform/legalize_ops/manipulate.py"
    assert {function.path for function in clues.traceback} >= {legalize}
    assert (
        Function("python/tvm/relax/op/manipulate.py", "reshape")
        in clues.coverage.keys() - clues.ordinary.keys()
    )
    assert Function("python/tvm/relax/block_builder.py", "BlockBuilder.emit") in clues.ordinary
    history = bench.environments.checkouts.history
    files = native_files(bench.runner, history, Job(case, parse_spec("0.26.0")), sha, packed)
    assert (files[Sign.FAILING_PASS], files[Sign.NATIVE]) == ({"src/fold.cc"}, {"src/fold.cc", "src/op.cc"})
