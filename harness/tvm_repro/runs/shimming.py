"""Decides whether a case needs a second run with shims, and which of the two runs counts.

Both runs are stored, so that a later classifier can decide otherwise.
"""

from tvm_repro import renames
from tvm_repro.runs.jobs import Task
from tvm_repro.verdicts.judge import judge
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Verdict


def wants_shims(task: Task, plain: Observation) -> bool:
    case = task.case
    return task.shims and (
        renames.unnoticed(case.source) or judge(case, plain).verdict is Verdict.INCOMPATIBLE
    )


def counted_run(task: Task, plain: Observation) -> Observation | None:
    """None if a run with shims is due, and none was made."""
    if not wants_shims(task, plain):
        return plain
    if plain.shimmed and not plain.shimmed.shims:
        return plain
    return plain.shimmed
