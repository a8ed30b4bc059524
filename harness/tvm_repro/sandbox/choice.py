"""Opens a sandbox by name. A sandbox counts as available only once it has really launched a command."""

import os
import shutil
from pathlib import Path

from tvm_repro.errors import MachineError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.bubblewrap import Bubblewrap, why_not_launched
from tvm_repro.sandbox.plain import Plain
from tvm_repro.sandbox.protocol import Launch, Sandbox, run
from tvm_repro.store.cache import Cache

NAMES: tuple[str, ...] = ("docker", "bwrap", "none")


def open_sandbox(name: str, base_image: str, cache: Cache, progress: Progress) -> Sandbox:
    if name == "docker":
        # Spares machines without a daemon the SDK's slow import.
        if not _may_have_daemon():
            raise MachineError("no Docker daemon is running. Start one, or set DOCKER_HOST.")
        from tvm_repro.sandbox.containers import Docker

        docker = Docker(base_image, cache, progress)
        docker.platform()
        return docker
    if name == "bwrap":
        if not (program := shutil.which("bwrap")):
            raise MachineError("bubblewrap is not installed. Its package is called bubblewrap.")
        bubblewrap = Bubblewrap(program)
        trial = run(bubblewrap, Launch((bubblewrap.platform().python, "-ISc", ""), processes=64), timeout=60)
        if trial.status:
            raise MachineError(why_not_launched(program, trial.output))
        return bubblewrap
    return Plain()


def first_available(names: tuple[str, ...], base_image: str, cache: Cache, progress: Progress) -> Sandbox:
    for name in names[:-1]:
        try:
            return open_sandbox(name, base_image, cache, progress)
        except MachineError:
            continue
    return open_sandbox(names[-1], base_image, cache, progress)


def _may_have_daemon() -> bool:
    """Whether any of the places that Docker's SDK looks in could name one."""
    contexts = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "contexts/meta")
    return "DOCKER_HOST" in os.environ or any(map(os.path.exists, (Path("/var/run/docker.sock"), contexts)))
