"""Opens the cache, the sandbox and the runner for one command."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from tvm_repro.environments.provider import Environments
from tvm_repro.environments.specs import Interpreter, Spec, with_clone_for
from tvm_repro.errors import UsageError
from tvm_repro.progress import Progress, Silent
from tvm_repro.runs.jobs import Executor
from tvm_repro.runs.machine import Machine, open_machine
from tvm_repro.runs.runner import Runner
from tvm_repro.sandbox.choice import NAMES
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache


@dataclass(frozen=True)
class Workbench:
    """All that a command needs to run cases."""

    settings: Settings
    progress: Progress
    cache: Cache
    sandbox: Sandbox
    environments: Environments
    executor: Executor
    runner: Runner

    def expand(self, specs: Sequence[Spec]) -> list[Spec]:
        """The specs with `latest` and `releases` replaced by versions, each once."""
        return list(dict.fromkeys(each for spec in specs for each in self.environments.expand(spec)))

    def single(self, spec: Spec) -> Spec:
        first, *more = self.expand([spec])
        if more:
            raise UsageError(f"{spec} names several TVMs, and one is needed here, such as {more[-1]}")
        return first


@contextmanager
def open_workbench(
    settings: Settings, progress: Progress | None = None, specs: Sequence[Spec] = ()
) -> Iterator[Workbench]:
    """`specs` matter only for the choice of sandbox: Docker cannot run the user's own interpreter."""
    settings, progress = with_clone_for(specs, settings), progress or Silent()
    names = NAMES if settings.sandbox == "auto" else (settings.sandbox,)
    if any(isinstance(spec.base, Interpreter) for spec in specs):
        if settings.sandbox == "docker":
            raise UsageError("env: specs cannot run in Docker. Use --sandbox bwrap or none.")
        if settings.scheduler:
            raise UsageError("env: specs run only on this machine. Leave out --scheduler.")
        names = tuple(name for name in names if name != "docker")
    with open_machine(settings, progress, names) as machine, ExitStack() as stack:
        executor: Executor = machine.executor
        if settings.scheduler:
            executor = stack.enter_context(closing(_cluster(settings, machine)))
        runner = Runner(settings, machine.sandbox, machine.environments, machine.records, executor)
        yield Workbench(
            settings, progress, machine.cache, machine.sandbox, machine.environments, executor, runner
        )


def _cluster(settings: Settings, machine: Machine) -> Executor:
    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask. Install tvm-repro with its `cluster` extra.")
    from tvm_repro.runs.cluster.executor import ClusterExecutor

    return ClusterExecutor(settings, machine.sandbox.name, machine.records)
