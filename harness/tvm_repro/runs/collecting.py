"""Lets the tests of one file share a parent that has collected them all."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from tvm_repro import renames
from tvm_repro.repros.suites import together
from tvm_repro.runs.server import Placed, Stage


def share_collections(items: Mapping[int, Placed]) -> dict[int, Placed]:
    """The same tasks, with one more stage for the tests that can use it."""
    groups: dict[object, list[int]] = defaultdict(list)
    for index, placed in items.items():
        if (test := placed.task.case.test) and test.node and _can_share(placed):
            groups[test.path, test.rev, test.file_digest, placed.housing, placed.stages].append(index)
    shared = dict(items)
    for group in groups.values():
        # Repeats of one test must not share what its file drew at random.
        counts = Counter(items[index].task.case.name for index in group)
        members = [index for index in group if counts[items[index].task.case.name] == 1]
        if len(members) > 1:
            tests = together([items[index].task.case for index in members])
            stage = Stage(tests=tests, batch=uuid.uuid4().hex)
            for index in members:
                shared[index] = replace(items[index], stages=(*items[index].stages, stage))
    return shared


def _can_share(placed: Placed) -> bool:
    """Shims and tools must be in place before the file is imported."""
    task = placed.task
    return not (task.cold or task.tool or (task.shims and renames.unnoticed(task.case.source)))
