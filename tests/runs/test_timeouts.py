"""A busy or paused machine is no finding."""

from hypothesis import given
from hypothesis import strategies as st

from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.tally import Run, Tally, standing
from tvm_repro.verdicts.observation import Observation

WORKS = "import tvm\nassert tvm.runtime.ShapeTuple([2])[0] == 2\n"
HUNG, ENDED = Observation(-9, 1, stopped="time"), Observation(0, 1)


def job(source, timeout, **changes):
    return Job(
        make_case("case", File.of("case.py", source.encode())),
        parse_spec("0.26.0"),
        timeout=timeout,
        **changes,
    )


def hangs_while(path):
    return f"{WORKS}import os, time\nif os.path.exists({str(path)!r}):\n"


def test_a_case_that_is_stopped_past_its_limit_keeps_its_verdict(workbench, tmp_path):
    # Both of its first two runs are stopped: one goes on later, and the other never does.
    runs = tmp_path / "runs"
    source = f"""{WORKS}import os, signal, subprocess
with open({str(runs)!r}, "a") as runs:
    runs.write(".")
if os.path.getsize({str(runs)!r}) == 1:
    os.kill(os.getpid(), signal.SIGSTOP)
subprocess.Popen(["sh", "-c", "sleep 2; while kill -CONT $PPID; do sleep 0.1; done"])
os.kill(os.getpid(), signal.SIGSTOP)
"""
    outcome = workbench().runner.one(job(source, 1.5))
    assert (outcome.verdict, runs.read_text()) == ("pass", "..")
    assert outcome.observations[0].seconds < 1.5 < outcome.observations[0].waited


def test_one_slow_run_is_neither_believed_nor_stored(workbench, tmp_path):
    (slow := tmp_path / "slow").touch()
    once = job(f"{hangs_while(slow)}    os.remove({str(slow)!r})\n    time.sleep(99)", 1)
    assert workbench().runner.one(once).verdict == "pass"
    assert [each.stopped for each in workbench().runner.recall(once).observations] == [None]


def test_a_later_complete_run_overrules_a_confirmed_timeout(workbench, tmp_path):
    (slow := tmp_path / "slow").touch()
    twice = job(f"{hangs_while(slow)}    time.sleep(99)", 1)
    assert workbench().runner.one(twice).verdict == "timeout"
    assert workbench().runner.recall(twice).verdict == "timeout"
    slow.unlink()
    assert workbench(fresh=True).runner.one(twice).verdict == "pass"
    assert workbench().runner.recall(twice).verdict == "pass"


def test_a_new_interpreters_imports_do_not_count_against_the_limit(workbench):
    # The time limit is less than it takes to import TVM.
    assert workbench().runner.one(job(WORKS, 0.3, cold=True)).verdict == "pass"


@given(st.integers(1, 4), st.lists(st.booleans(), max_size=12))
def test_no_timeout_counts_alone_and_what_is_stored_gives_the_same_runs(wanted, hangs):
    tally, stored, made, coming = Tally(wanted, []), [], [], iter(hangs)
    while tally.missing:
        for _ in range(tally.missing):
            made.append(HUNG if next(coming, False) else ENDED)
            stored += tally.add(Run(made[-1], made[-1]))
        stored += tally.end_round()
    assert standing(run.stored for run in stored) == tally.observations
    assert HUNG not in tally.observations or made.count(HUNG) > 1
    assert tally.observations.count(ENDED) == made.count(ENDED)
