"""Runs the health check on an environment before any of its verdicts count."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from tvm_repro.errors import MachineError, UnbuildableError
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.runs.jobs import Limits, Task
from tvm_repro.runs.placement import Placer
from tvm_repro.runs.records import Records, agent_files
from tvm_repro.runs.server import Placed
from tvm_repro.verdicts.judge import judge
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Verdict

_SECONDS = 300
_MACHINE = (Verdict.TIMEOUT, Verdict.LIMIT, Verdict.ERROR)


@cache
def _script() -> Case:
    return make_case("health", File.of("health_check.py", agent_files()["health_check.py"]))


class Health:
    """Checks each environment once, and stores the checks that pass."""

    def __init__(self, placer: Placer, records: Records) -> None:
        self._placer, self._records = placer, records
        self._seen: dict[str, Observation] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def require(self, placed: Placed, run: Callable[[Placed], Observation]) -> None:
        for check in _checks(placed.task):
            key = self._records.key(check)
            with self._locks[key]:
                if key not in self._seen:
                    stored = self._records.recall(key)
                    self._seen[key] = stored[0] if stored else run(self._place(check, placed))
                    if not (stored or self._seen[key].status or check.recipe.native == "env"):
                        self._records.add(key, self._seen[key])
                if self._seen[key].status:
                    raise _failure(check, self._seen[key])

    def forget_outages(self) -> None:
        """Check again whatever the machine, and not TVM, made fail."""
        for key, seen in list(self._seen.items()):
            if seen.status and judge(_script(), seen).verdict in _MACHINE:
                with self._locks[key]:
                    self._seen.pop(key, None)

    def _place(self, check: Task, like: Placed) -> Placed:
        placed = self._placer.place(check)
        return replace(placed, housing=replace(placed.housing, memory=like.housing.memory))


def _checks(task: Task) -> list[Task]:
    """A tree on a release's libraries need only load: a compile that it breaks is a finding."""
    check = Task(
        _script(), task.recipe, task.packages, task.tvm_packages, Limits(_SECONDS), arguments=("full",)
    )
    if task.recipe.borrows:
        return [replace(check, recipe=task.recipe.borrows), replace(check, arguments=("load",))]
    return [check]


def _failure(check: Task, observation: Observation) -> Exception:
    judgement = judge(check.case, observation)
    what = judgement.signature or judgement.reason
    message = f"{check.recipe.spec} fails the health check: {what}\n{observation.output}"
    ours = check.recipe.native in ("wheel", "env") and not check.recipe.borrows
    return MachineError(message) if ours or judgement.verdict in _MACHINE else UnbuildableError(message)
