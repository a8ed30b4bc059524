"""Keeps observations under a key that covers all that can change them."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from tvm_repro import agent
from tvm_repro.data import table
from tvm_repro.runs.jobs import Task
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.store.keys import key_of
from tvm_repro.store.results import Results
from tvm_repro.verdicts.observation import Observation


@cache
def agent_files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(agent.__file__).parent.glob("*.py")}


@cache
def agent_key() -> str:
    return key_of(agent_files())


@cache
def _renames_key() -> str:
    return key_of(table("renames"))


class Records:
    """The stored observations of one sandbox."""

    def __init__(self, results: Results, sandbox: Sandbox) -> None:
        self._results, self._sandbox = results, sandbox

    def key(self, task: Task) -> str:
        case = task.case
        # The other tests of a stranger's file share its sandbox, and must not speak for another file's copy.
        origin = (case.test.rev, case.test.file_digest) if case.test and not case.trusted else None
        return key_of(
            # A script's metadata is in its text, and a test's comes from elsewhere.
            (case.digests, origin, case.metadata if case.test else None),
            (task.recipe.key, task.packages, task.tvm_packages),
            (self._sandbox.name, self._sandbox.identity(task.recipe.toolchain), agent_key()),
            (task.limits, task.shims and _renames_key(), task.tool, task.arguments),
        )

    def recall(self, key: str) -> list[Observation]:
        """Oldest first. A damaged row is passed over, so its run is made again."""
        found = []
        for json in self._results.recall(key):
            with suppress(msgspec.DecodeError, UnicodeError):
                found.append(msgspec.json.decode(json, type=Observation))
        return found

    def add(self, key: str, observation: Observation) -> None:
        self._results.add(key, msgspec.json.encode(observation))
