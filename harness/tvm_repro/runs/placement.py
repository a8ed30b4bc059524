"""Prepares a task's layers on this machine, and orders the imports that lead up to it."""

from pathlib import Path

from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.data import table
from tvm_repro.environments.packages import Pins, layers_of, name_of
from tvm_repro.environments.provider import Environments
from tvm_repro.environments.specs import Interpreter
from tvm_repro.runs.jobs import Task
from tvm_repro.runs.own_builds import own_stages
from tvm_repro.runs.server import Housing, Placed, Stage


class Placer:
    """Turns tasks into folders of this machine, preparing each layer once."""

    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self._tvms: dict[str, Path] = {}
        self._packages: dict[Pins, Path] = {}

    def place(self, task: Task) -> Placed:
        recipe, base = task.recipe, task.recipe.spec.base
        stranger = None if recipe.trusted and task.case.trusted else f"{recipe.key}-{task.case.script.digest}"
        if isinstance(base, Interpreter):
            installation = self._environments.installation(base)
            housing = Housing(installation, False, task.limits.memory, stranger)
            return Placed(task, housing, stages=own_stages(task.case, installation.loads))
        if recipe.key not in self._tvms:
            self._tvms[recipe.key] = self._environments.prepare(recipe)
        tvm = self._tvms[recipe.key]
        shared, own = layers_of(task.packages)
        packages = [self._folder(pins) for pins in (shared, own, task.tvm_packages) if pins]
        before, after = _split(task)
        early = [modules for modules in before if modules[0] in _modules(shared)]
        stages = (
            Stage(packages[0]),
            *(Stage(modules=modules) for modules in early),
            Stage(packages[1]),
            *(Stage(modules=modules) for modules in before if modules not in early),
            *map(Stage, [*packages[2:], tvm / "python"]),
            *(Stage(modules=(name,)) for name in after),
        )
        folders = {**dict.fromkeys(packages, "site-packages/"), tvm / "python": ""}
        housing = Housing(None, recipe.toolchain, task.limits.memory, stranger)
        return Placed(task, housing, folders, stages, frozenset([*packages, tvm]))

    def _folder(self, pins: Pins) -> Path:
        if pins not in self._packages:
            self._packages[pins] = self._environments.packages.folder(pins)
        return self._packages[pins]


def _modules(pins: Pins) -> set[str]:
    return {name_of(pin).replace("-", "_") for pin in pins}


def _split(task: Task) -> tuple[list[tuple[str, ...]], list[str]]:
    """The imports that need no TVM, and so can be shared by all TVMs, and those from TVM's on."""
    modules = list(task.case.preload)
    first = next((n for n, name in enumerate(modules) if name.partition(".")[0] in TVM_PACKAGES), None)
    preload = table("packages")["preload"]
    installed = _modules(task.packages)
    heavy = [name for name in preload if name in installed and (first is not None or name in modules)]
    rest = [name for name in modules if name not in heavy]
    before = [name for name in modules[:first] if name not in heavy]
    after = rest[len(before) :]
    if after and after[0].startswith("tvm."):
        after = ["tvm", *(name for name in after if name != "tvm")]
    return [*((name, *preload[name]["then"]) for name in heavy), *((name,) for name in before)], after
