"""A fork server's stage that has collected a pytest file, so that its tests need only be forked.

A test must behave as it would alone. Where the file's import does what a fork cannot inherit, the stage
is given up, and each test collects for itself.
"""

from __future__ import annotations

import importlib
import os
import pickle
import random
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import processes, supervisor
from .pytest_case import Session


def collect(request: dict[str, Any], scratch: str, serve: Callable[[Session], None]) -> None:
    """Returns only if the file cannot be shared."""
    session = Session(Path(request["files"]), request["script"])
    os.chdir(scratch)
    supervisor.restrict(request["limits"])
    importlib.import_module("numpy.random").seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    before, threads = _random_states(), processes.threads()

    def collected() -> None:
        signal.alarm(0)
        # The scratch folder is emptied after each test.
        if processes.threads() > threads or processes.descendants() or any(Path(scratch).iterdir()):
            return
        # A case reseeds these, which would undo a seed that the file has set.
        seeded = [(put, state) for put, state in _random_states().items() if state != before.get(put)]

        def restore() -> None:
            for put, state in seeded:
                put(pickle.loads(state))

        session.after_fork = restore
        serve(session)

    signal.alarm(int(request["limits"]["seconds"]) + 1)
    session.collect(collected)


def _random_states() -> dict[Callable[[Any], object], bytes]:
    """The state of each global generator, by the function that puts it back."""
    numpy_random = sys.modules["numpy.random"]
    states = {random.setstate: random.getstate(), numpy_random.set_state: numpy_random.get_state()}
    if "torch" in sys.modules:
        states[_set_torch_state] = sys.modules["torch"].get_rng_state().tolist()
    return {put: pickle.dumps(state) for put, state in states.items()}


def _set_torch_state(state: list[int]) -> None:
    torch = sys.modules["torch"]
    torch.set_rng_state(torch.tensor(state, dtype=torch.uint8))
