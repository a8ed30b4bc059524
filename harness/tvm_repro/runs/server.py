"""The harness's end of a fork server in a sandbox."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from tvm_repro.agent.clock import IMPORT_SECONDS, most_seconds
from tvm_repro.data import table
from tvm_repro.environments.interpreters import Installation
from tvm_repro.environments.layers import byte_compile
from tvm_repro.errors import MachineError
from tvm_repro.process import text
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Limits, Task
from tvm_repro.runs.records import agent_files, agent_key
from tvm_repro.runs.replies import Reply, observation_from
from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox
from tvm_repro.settings import GIB, MIB
from tvm_repro.store.cache import Cache
from tvm_repro.verdicts.observation import Observation

CASE_ENVIRONMENT = {
    # Without it, TVM's excepthook hides TVMScript errors.
    "TVM_BACKTRACE": "1",
    # The same thread pools on every machine.
    "TVM_NUM_THREADS": "2",
    "TVM_BIND_THREADS": "0",
    "OMP_NUM_THREADS": "2",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_PACKAGE = "_tvm_repro_agent"
_LARGEST_REPLY = 128 * MIB
_PATIENCE = 300
_GRACE = 30


@dataclass(frozen=True)
class Stage:
    """One step from a bare interpreter towards a case: a folder to import from, modules, or a pytest file."""

    folder: Path | None = None
    modules: tuple[str, ...] = ()
    tests: Case | None = None
    """The file to collect. Only a last stage has one."""


@dataclass(frozen=True)
class Housing:
    """What tasks must have in common to share a sandbox."""

    installation: Installation | None
    toolchain: bool
    memory: int
    stranger: str | None = None
    """Set for a stranger's code, which shares a sandbox with nothing but the other tests of its file."""


@dataclass(frozen=True)
class Placed:
    """A task, with its layers on this machine."""

    task: Task
    housing: Housing
    folders: Mapping[Path, str] = field(default_factory=dict)
    """Folders to import from, the least preferred first, and the prefix that stands for each in logs."""
    stages: tuple[Stage, ...] = ()
    mounts: frozenset[Path] = frozenset()


def layer_mount(layer: Path) -> Mount:
    return Mount(layer, f"/opt/layers/{layer.name}")


def import_path(sandbox: Sandbox, placed: Placed) -> list[str]:
    """A task's folders as the sandbox shows them, the least preferred first."""
    return [_inside(sandbox, placed, folder) for folder in placed.folders]


def stage_files(case: Case, folder: Path) -> None:
    for file in (case.script, *case.files):
        (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / file.name).write_bytes(file.data)
        (folder / file.name).chmod(0o444)
    # Root's cases run as another user, whatever the umask.
    for parent, _, _ in os.walk(folder):
        Path(parent).chmod(0o755)


def launch_for(
    sandbox: Sandbox, housing: Housing, arguments: tuple[str, ...], mounts: tuple[Mount, ...]
) -> Launch:
    """Python with these arguments, confined as a case is."""
    python, env = sandbox.platform().python, dict(CASE_ENVIRONMENT)
    if installation := housing.installation:
        python = installation.python
        env.update(installation.env)
        mounts += tuple(Mount(path, str(path)) for path in installation.visible)
    limits = Limits()
    return Launch(
        (python, *(() if installation else ("-S",)), *arguments),
        mounts,
        env,
        housing.toolchain,
        # Hard limits behind the supervisor's own, with room for the parents, for files and for threads.
        memory=housing.memory + limits.disk + GIB,
        processes=8 * limits.processes,
        disk=limits.disk,
        talks=True,
    )


class Server:
    def __init__(self, sandbox: Sandbox, cache: Cache, housing: Housing, layers: frozenset[Path]) -> None:
        self.housing, self.layers = housing, layers
        self.stages: list[Stage] = []
        self.usable = True
        self._sandbox = sandbox
        self._refused: set[tuple[Stage, ...]] = set()
        self._stagings = 0
        self._collected = ""
        with ExitStack() as stack:
            self._files = Mount(stack.enter_context(cache.scratch()), "/opt/files")
            agent = Mount(_agent(sandbox, cache), "/opt/agent")
            self._agent = f"{sandbox.where(agent)}/{_PACKAGE}/"
            arguments = ("-u", f"{self._agent}launcher.py", *["/dev/shm"] * sandbox.isolated)
            mounts = (agent, self._files, *map(layer_mount, sorted(layers)))
            self._process = sandbox.start(launch_for(sandbox, housing, arguments, mounts))
            stack.callback(self._process.close)
            self._receive(_PATIENCE)
            self._cleanup = stack.pop_all()

    def run(self, placed: Placed, depth: int, shims: bool = False) -> Observation:
        """Run a task. Its first `depth` stages are worth keeping for the tasks that follow."""
        task = placed.task
        refused = not self._stand_on(placed, depth)
        rest = () if refused else placed.stages[len(self.stages) :]
        collected = bool(self.stages and self.stages[-1].tests)
        staged = self._collected if collected else self._stage(task.case)
        files = f"{self._sandbox.where(self._files)}/{staged}"
        paths = import_path(self._sandbox, placed)
        request = {
            "op": "run",
            "script": task.case.script.name,
            "files": files,
            "paths": paths,
            "stages": [self._imports(stage, placed) for stage in rest if not stage.tests],
            "arguments": task.arguments,
            "limits": task.limits,
            "cold": task.cold,
            "shims": table("renames") if shims else None,
            "tool": task.tool,
            "metadata": task.case.metadata,
            "test": task.case.test and {"node": task.case.test.node},
        }
        reply = self._ask(request, 2 * most_seconds(task.limits.seconds + IMPORT_SECONDS))
        if not collected:
            self._unstage(staged)
        # Without a home, the reply is that of the parent of a server that the case has killed.
        self.usable = reply.clean and bool(reply.home) and bool(task.case.test or not self.housing.stranger)
        if not reply.home:
            raise MachineError(f"the fork server in the {self._sandbox.name} sandbox ended unexpectedly")
        if reply.stopped == "stall":
            raise MachineError("the case was paused, or the machine is too busy to give it its time")
        if reply.disk_full and not self._sandbox.isolated:
            raise MachineError("the disk that holds the temporary folder is full")
        names = {f"{path}/": name for path, name in zip(paths, placed.folders.values(), strict=True)}
        stdlib = Path(self._sandbox.platform().python).parents[1] / "lib"
        names |= {self._agent: "agent/", f"{files}/": "", f"{stdlib}/": "lib/"}
        return observation_from(reply, names, task.cold)

    def close(self) -> None:
        self._cleanup.close()

    def _stand_on(self, placed: Placed, depth: int) -> bool:
        """False if a stage fails."""
        stages = () if placed.task.cold else placed.stages
        while tuple(self.stages) != stages[: len(self.stages)]:
            self._ask({"op": "pop"}, _GRACE)
            if self.stages.pop().tests:
                self._unstage(self._collected)
        for stage in stages[len(self.stages) : depth]:
            wanted = (*self.stages, stage)
            if wanted in self._refused or not self._push(stage, placed):
                self._refused.add(wanted)
                return False
            self.stages.append(stage)
        return True

    def _imports(self, stage: Stage, placed: Placed) -> dict[str, Any]:
        paths = [_inside(self._sandbox, placed, stage.folder)] if stage.folder else []
        return {"paths": paths, "modules": stage.modules}

    def _push(self, stage: Stage, placed: Placed) -> bool:
        request = {"op": "push", **self._imports(stage, placed)}
        if not stage.tests:
            return self._ask(request, _PATIENCE).ready
        self._collected, limits = self._stage(stage.tests), placed.task.limits
        files = f"{self._sandbox.where(self._files)}/{self._collected}"
        request |= {"test": True, "files": files, "script": stage.tests.script.name, "limits": limits}
        if not (ready := self._ask(request, limits.seconds + _PATIENCE).ready):
            self._unstage(self._collected)
        return ready

    def _stage(self, case: Case) -> str:
        """Show a case's files to the sandbox, and give the name of their folder."""
        # A new name each time, since Docker on a Mac caches what it saw under an old one.
        self._stagings += 1
        stage_files(case, self._files.source / str(self._stagings))
        return str(self._stagings)

    def _unstage(self, name: str) -> None:
        shutil.rmtree(self._files.source / name, ignore_errors=True)

    def _ask(self, request: dict[str, Any], timeout: float) -> Reply:
        self.usable = False
        self._process.write(msgspec.json.encode(request) + b"\n")
        reply = self._receive(timeout)
        self.usable = True
        return reply

    def _receive(self, timeout: float) -> Reply:
        deadline = time.monotonic() + timeout
        data = bytearray()
        failed = f"the fork server in the {self._sandbox.name} sandbox"
        try:
            while not data.endswith(b"\n") and len(data) < _LARGEST_REPLY:
                if not (chunk := self._process.read(max(deadline - time.monotonic(), 0))):
                    raise MachineError(f"{failed} ended unexpectedly")
                data += chunk
            reply = msgspec.json.decode(data, type=Reply)
        except TimeoutError:
            raise MachineError(f"{failed} stopped answering") from None
        except msgspec.DecodeError:
            raise MachineError(f"{failed} did not start: {text(bytes(data[:2000])).strip()}") from None
        if reply.error:
            raise MachineError(f"{failed} failed: {reply.error.splitlines()[-1]}\n{reply.error}")
        return reply


def _inside(sandbox: Sandbox, placed: Placed, folder: Path) -> str:
    layer = folder if folder in placed.mounts else folder.parent
    return str(sandbox.where(layer_mount(layer)) / folder.relative_to(layer))


def _agent(sandbox: Sandbox, cache: Cache) -> Path:
    def make(folder: Path) -> None:
        (folder / _PACKAGE).mkdir()
        for name, data in agent_files().items():
            (folder / _PACKAGE / name).write_bytes(data)
        byte_compile(sandbox, folder)

    return cache.entry("agent", f"{agent_key()}-{sandbox.platform().version}", "the agent", make)
