"""The steps from a bare interpreter to a case: folders to import from, and modules to import."""

from __future__ import annotations

import gc
import importlib
import os
from typing import Any

from . import case

LOADED, BEGAN = ".", "\n"
"""What a case tells its supervisor: that one more stage is loaded, and that all are."""


def load(stage: dict[str, Any]) -> None:
    gc.disable()
    case.add_paths(stage["paths"])
    for module in stage["modules"]:
        importlib.import_module(module)
    gc.enable()


def finish(request: dict[str, Any]) -> None:
    """Load the stages that no parent has, and then tell the supervisor to start the case's clock."""
    for stage in request["stages"]:
        load(stage)
        os.write(request["ready"], LOADED.encode())
    if request["stages"]:
        gc.freeze()
    os.write(request["ready"], BEGAN.encode())
    os.close(request["ready"])
