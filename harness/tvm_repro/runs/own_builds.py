"""Orders the imports that lead up to a case on an interpreter of the user's own."""

from collections.abc import Collection

from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.data import table
from tvm_repro.repros.case import Case
from tvm_repro.runs.server import Stage


def own_stages(case: Case, loaded_by_tvm: Collection[str]) -> tuple[Stage, ...]:
    """What `import tvm` loads anyway comes first, so that all cases share it and a rebuild leaves it warm."""
    modules, preload = list(case.preload), table("packages")["preload"]
    first = next((n for n, name in enumerate(modules) if name.partition(".")[0] in TVM_PACKAGES), None)
    if first is None:
        return tuple(Stage(modules=(name,)) for name in modules)
    heavy = [name for name in preload if name in loaded_by_tvm]
    on_first_use = [later for name in heavy if name in modules for later in preload[name]["then"]]
    top = modules[first].partition(".")[0]
    ordered = dict.fromkeys([*heavy, *on_first_use, *modules[:first], top, *modules[first:]])
    return tuple(Stage(modules=(name,)) for name in ordered)
