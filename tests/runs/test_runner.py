import sqlite3
from collections import deque
from contextlib import closing
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tvm_repro.environments.installer import Installer
from tvm_repro.environments.layers import link_tree
from tvm_repro.environments.specs import parse_spec
from tvm_repro.errors import MachineError
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs import shimming
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.lanes import Lane, Lanes
from tvm_repro.verdicts.verdict import Judgement, Verdict

JOB = Job(
    make_case("case", File.of("case.py", b"import tvm\nassert tvm.runtime.ShapeTuple([2])[0] == 2")),
    parse_spec("0.26.0"),
)


def test_a_job_is_tried_again_once_the_index_is_back(workbench, settings, monkeypatch):
    def unreachable(*_, **__):
        raise MachineError("cannot reach the package index")

    for fact in settings.cache.glob("facts/pins-*"):
        fact.unlink()
    bench = workbench()
    for owner, step in ((bench.environments, "resolve"), (Installer, "resolve")):
        with monkeypatch.context() as outage:
            outage.setattr(owner, step, unreachable)
            assert bench.runner.one(JOB).verdict == "error"
    assert bench.runner.one(JOB).verdict == "pass"


def test_a_wheel_beside_the_wrong_tvm_ffi_fails_the_health_check(workbench, monkeypatch, tmp_path):
    bench = workbench()
    old, new = (
        bench.environments.prepare(bench.runner.recipe(parse_spec(spec)))
        for spec in ("0.25.0.post1", "0.27.0.post1")
    )
    (tmp_path / "python").mkdir()
    for name, layer in (("tvm", old), ("tvm_ffi", new)):
        link_tree(layer / "python" / name, tmp_path / "python" / name)
    monkeypatch.setattr(bench.environments, "prepare", lambda recipe: tmp_path)
    outcome = bench.runner.one(JOB)
    assert (outcome.verdict, "fails the health check" in outcome.reason) == ("error", True)


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 12)), max_size=4), st.randoms())
def test_lanes_hand_out_every_task_once(shapes, random):
    tasks = [[(lane, n) for n in range(size)] for lane, (size, _) in enumerate(shapes)]
    lanes = Lanes(Lane(deque(items), cost) for items, (_, cost) in zip(tasks, shapes, strict=True))
    workers, done = [0, 1, 2], []
    while workers:
        if taken := lanes.next(worker := random.choice(workers)):
            done.append(taken)
        else:
            workers.remove(worker)
    assert sorted(done) == [task for items in tasks for task in items]


def test_a_stored_result_follows_a_classifier_that_changes_its_mind_about_shims(workbench, monkeypatch):
    source = b"import tvm\nassert tvm.tir.IntImm('int32', 1).value == 1"
    job = Job(make_case("case", File.of("case.py", source)), parse_spec("0.26.0"))

    def blind(patch):
        patch.setattr(shimming, "judge", lambda case, observation: Judgement(Verdict.BUG))

    with monkeypatch.context() as earlier:
        blind(earlier)
        assert not workbench().runner.one(job).shims
    runner = workbench().runner
    assert not runner.recall(job)
    assert runner.one(job).shims
    blind(monkeypatch)
    assert not runner.recall(job).shims


def test_a_server_is_left_alone_once_it_is_back_in_the_pool(workbench, monkeypatch):
    class TakenAtOnce(list):
        """As if another thread had begun to use it."""

        def append(self, server):
            super().append(server)
            server.usable = False

        def __iadd__(self, servers):
            for server in servers:
                self.append(server)
            return self

    bench, started = workbench(jobs=1), []
    bench.executor._pool._idle = TakenAtOnce()
    start = bench.sandbox.start
    bench.runner.one(JOB)
    monkeypatch.setattr(bench.sandbox, "start", lambda launch: started.append(launch) or start(launch))
    assert (bench.runner.one(replace(JOB, stored=False)).verdict, started) == ("pass", [])


def test_a_damaged_row_is_run_again(workbench, settings):
    runner = workbench().runner
    runner.one(JOB)
    for damage in ("x'ff00'", "'{\"status\": '", "7"):
        with closing(sqlite3.connect(settings.cache / "results.sqlite")) as database, database:
            database.execute(f"UPDATE observations SET json = {damage}")
        outcome = runner.one(JOB)
        assert (outcome.verdict, outcome.recalled) == ("pass", False)
    assert runner.one(JOB).recalled


def test_a_script_too_large_to_parse_here_still_has_its_syntax_error_found(judge):
    outcome = judge(f"import tvm\n# {'x' * (200 << 10)}\ndef (")
    assert (outcome.verdict, "SyntaxError" in outcome.reason) == ("invalid", True)
