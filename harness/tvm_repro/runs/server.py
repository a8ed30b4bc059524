"""The harness's end of a fork server in a sandbox."""

import os
import posixpath
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tvm_repro.agent.clock import IMPORT_SECONDS, most_seconds
from tvm_repro.data import table
from tvm_repro.environments.interpreters import Installation
from tvm_repro.environments.layers import byte_compile
from tvm_repro.errors import MachineError
from tvm_repro.process import text
from tvm_repro.repros.case import Case
from tvm_repro.runs.channel import Channel, files_mount
from tvm_repro.runs.jobs import Limits, Task
from tvm_repro.runs.parents import ROOT, Parent, Parents, Route
from tvm_repro.runs.records import agent_files, agent_key
from tvm_repro.runs.replies import Reply, observation_from
from tvm_repro.sandbox.lending import lend
from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox
from tvm_repro.settings import GIB, MIB
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of
from tvm_repro.store.stamps import stamp_of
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


@dataclass(frozen=True)
class Stage:
    """One step from a bare interpreter towards a case: a folder to import from, modules, or a pytest file."""

    folder: Path | None = None
    modules: tuple[str, ...] = ()
    tests: Case | None = None
    """The file to collect. Only a last stage has one."""
    batch: str = ""
    """Tells one collection from another. None is used twice, since a file may draw random numbers."""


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
    return Mount(layer, f"/opt/layers/{layer.parent.name}/{layer.name}")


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


def server_launch(sandbox: Sandbox, cache: Cache, housing: Housing) -> Launch:
    """A fork server that is shown no layers yet."""
    agent = Mount(_agent(sandbox, cache), "/opt/agent")
    launcher = f"{sandbox.where(agent)}/{_PACKAGE}/launcher.py"
    arguments = ("-u", launcher, "/dev/shm") if sandbox.isolated else ("-u", launcher)
    return launch_for(sandbox, housing, arguments, (agent,))


def shown_mounts(housing: Housing, layers: Iterable[Path]) -> list[Mount]:
    """A stranger sees these layers alone. Others see all of their kinds, so a new one needs no new server."""
    mounts = set(map(layer_mount, layers))
    if not housing.stranger:
        mounts = {Mount(mount.source.parent, posixpath.dirname(mount.target)) for mount in mounts}
    return sorted(mounts, key=lambda mount: mount.target)


class State(msgspec.Struct):
    """All that a later command must know to take a server over."""

    mounts: dict[str, int]
    """The inode of each folder that it is shown."""
    parents: Parents = msgspec.field(default_factory=Parents)
    stagings: int = 0


class _Answer(msgspec.Struct):
    """The server's reply to anything but a run."""

    error: str | None = None
    ready: bool = False
    same: bool = False
    size: int = 0
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Step:
    """What one parent does: a stage, and the folders that come before it."""

    key: str
    """Covers the steps before it too."""
    folders: tuple[Path, ...]
    stage: Stage


_ReplyT = TypeVar("_ReplyT", Reply, _Answer)


class Server:
    """Runs tasks one at a time, each from the parent that has done its imports."""

    def __init__(
        self, sandbox: Sandbox, housing: Housing, launch: Launch, channel: Channel, state: State
    ) -> None:
        """A state with parents is that of a server that an earlier command has parked."""
        self.usable = True
        self._sandbox, self._housing, self._channel, self._state = sandbox, housing, channel, state
        self._parents = state.parents
        self._agent = next(word for word in launch.argv if _PACKAGE in word).removesuffix("launcher.py")
        self._files = sandbox.where(files_mount(channel.files))
        self._refused: set[str] = set()
        try:
            if self._parents.known:
                self._drop_stale()
            else:
                started = time.time()
                self._receive(_PATIENCE, _Answer)
                self._parents.known[ROOT] = self._watched(Parent(), started)
        except BaseException:
            channel.close()
            raise

    def fits(self, placed: Placed) -> bool:
        shown = (
            str(mount.source) in self._state.mounts for mount in shown_mounts(self._housing, placed.mounts)
        )
        return placed.housing == self._housing and all(shown)

    def steps_done(self, placed: Placed) -> int:
        return sum(step.key in self._parents.known for step in _steps(placed.stages))

    def run(self, placed: Placed, shims: bool = False) -> Observation:
        task = placed.task
        if self._sandbox.isolated and os.geteuid() == 0:
            lend(map(layer_mount, placed.mounts))
        # Shims must be in place before a pytest file is imported.
        steps = [step for step in _steps(placed.stages) if not (shims and step.stage.tests)]
        parent = self._parent_for([] if task.cold else steps, placed)
        staged = parent.collected or self._stage(task.case)
        paths = import_path(self._sandbox, placed)
        request = {
            "op": "run",
            "route": parent.route,
            "script": task.case.script.name,
            "files": f"{self._files}/{staged}",
            "paths": paths,
            "stages": [self._imports(step, placed) for step in steps] if task.cold else [],
            "arguments": task.arguments,
            "limits": task.limits,
            "cold": task.cold,
            "shims": table("renames") if shims else None,
            "tool": task.tool,
            "metadata": task.case.metadata,
            "test": task.case.test and {"node": task.case.test.node},
        }
        reply = self._ask(request, 2 * most_seconds(task.limits.seconds + IMPORT_SECONDS), Reply)
        if not parent.collected:
            self._unstage(staged)
        self.usable = reply.clean and bool(task.case.test or not self._housing.stranger)
        if reply.stopped == "stall":
            raise MachineError("the case was paused, or the machine is too busy to give it its time")
        if reply.disk_full and not self._sandbox.isolated:
            raise MachineError("the disk that holds the temporary folder is full")
        names = {f"{path}/": name for path, name in zip(paths, placed.folders.values(), strict=True)}
        stdlib = Path(self._sandbox.platform().python).parents[1] / "lib"
        names |= {self._agent: "agent/", f"{self._files}/{staged}/": "", f"{stdlib}/": "lib/"}
        return observation_from(reply, names, task.cold)

    def close(self) -> None:
        self._channel.close()

    def park(self) -> None:
        try:
            self._drop_collected()
            self._channel.park(msgspec.json.encode(self._state))
        except MachineError:
            self.close()

    def _parent_for(self, steps: Sequence[_Step], placed: Placed) -> Parent:
        """The one that has done these steps, or as many of them as work."""
        known, keys = self._parents.known, [ROOT]
        for step in steps:
            if step.key not in known:
                if step.key in self._refused or not (pushed := self._push(known[keys[-1]], step, placed)):
                    self._refused.add(step.key)
                    break
                known[step.key] = pushed
            keys.append(step.key)
        self._parents.touch(keys)
        parent = known[keys[-1]]
        while route := self._parents.spare(parent.route):
            self._drop(route)
        return parent

    def _push(self, above: Parent, step: _Step, placed: Placed) -> Parent | None:
        request = {"op": "push", "route": above.route, "name": step.key, **self._imports(step, placed)}
        collected, limits, started = None, placed.task.limits, time.time()
        if tests := step.stage.tests:
            self._drop_collected()
            collected = self._stage(tests)
            request |= {"test": True, "files": f"{self._files}/{collected}", "script": tests.script.name}
        answer = self._ask({**request, "limits": limits}, limits.seconds + _PATIENCE, _Answer)
        if answer.same:
            return Parent(above.route)
        if answer.ready:
            return self._watched(Parent((*above.route, step.key), answer.size, collected=collected), started)
        if collected:
            self._unstage(collected)
        return None

    def _watched(self, parent: Parent, started: float) -> Parent:
        """Layers never change, but the user's own installation may."""
        if not self._housing.installation or parent.collected:
            return parent
        above = (
            each for each in self._parents.known.values() if each.route == parent.route[: len(each.route)]
        )
        older = {file for each in above for file in each.files}
        loaded = self._ask({"op": "files", "route": parent.route}, _PATIENCE, _Answer).files
        files = tuple(file for file in loaded if file not in older)
        return msgspec.structs.replace(parent, files=files, stamp=stamp_of(files, started))

    def _drop_stale(self) -> None:
        for route in self._parents.stale():
            if not route:
                raise MachineError("the interpreter has changed")
            if route[-1] in self._parents.known:
                self._drop(route)

    def _drop_collected(self) -> None:
        for parent in list(self._parents.known.values()):
            if parent.collected:
                self._drop(parent.route)

    def _drop(self, route: Route) -> None:
        self._ask({"op": "drop", "route": route[:-1], "name": route[-1]}, _PATIENCE, _Answer)
        for parent in self._parents.forget(route):
            if parent.collected:
                self._unstage(parent.collected)

    def _imports(self, step: _Step, placed: Placed) -> dict[str, Any]:
        paths = [_inside(self._sandbox, placed, folder) for folder in step.folders]
        return {"paths": paths, "modules": step.stage.modules}

    def _stage(self, case: Case) -> str:
        """Show a case's files to the sandbox, and give the name of their folder."""
        # A new name each time, since Docker on a Mac caches what it saw under an old one.
        self._state.stagings += 1
        name = str(self._state.stagings)
        stage_files(case, self._channel.files / name)
        return name

    def _unstage(self, name: str) -> None:
        shutil.rmtree(self._channel.files / name, ignore_errors=True)

    def _ask(self, request: dict[str, Any], timeout: float, kind: type[_ReplyT]) -> _ReplyT:
        self.usable = False
        self._channel.write(msgspec.json.encode(request) + b"\n")
        reply = self._receive(timeout, kind)
        self.usable = True
        return reply

    def _receive(self, timeout: float, kind: type[_ReplyT]) -> _ReplyT:
        deadline = time.monotonic() + timeout
        data = bytearray()
        failed = f"the fork server in the {self._sandbox.name} sandbox"
        try:
            while not data.endswith(b"\n") and len(data) < _LARGEST_REPLY:
                if not (chunk := self._channel.read(max(deadline - time.monotonic(), 0))):
                    raise MachineError(f"{failed} ended unexpectedly")
                data += chunk
            reply = msgspec.json.decode(data, type=kind)
        except TimeoutError:
            raise MachineError(f"{failed} stopped answering") from None
        except msgspec.DecodeError:
            raise MachineError(f"{failed} did not start: {text(bytes(data[:2000])).strip()}") from None
        if reply.error:
            raise MachineError(f"{failed} failed: {reply.error.splitlines()[-1]}\n{reply.error}")
        return reply


def _steps(stages: Sequence[Stage]) -> list[_Step]:
    """A folder needs no parent of its own. A case adds those that come after the last import itself."""
    steps: list[_Step] = []
    folders: list[Path] = []
    for stage in stages:
        if stage.folder:
            folders.append(stage.folder)
        if stage.modules or stage.tests:
            before = steps[-1].key if steps else ROOT
            key = key_of(before, list(map(os.fsencode, folders)), stage.modules, stage.batch)
            steps.append(_Step(key, tuple(folders), stage))
            folders = []
    return steps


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
