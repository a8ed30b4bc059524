"""Resolves and installs wheels with uv, for the sandbox's platform.

uv runs on the host, where the user's index settings and credentials are. Installing a wheel runs none
of its code.
"""

import os
import platform as host
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path

from tvm_repro import process
from tvm_repro.credentials import without_passwords
from tvm_repro.environments.index import has_no_index, uv_environment
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Platform

_UNREACHABLE = re.compile(r"Failed to fetch|Request failed|network|could not be queried|\b40[13] ", re.I)
_TORCH = re.compile(r"torch(vision|audio)?(?![\w-])", re.IGNORECASE)


class UnsatisfiableError(UsageError):
    """The index was reached, and has no wheels that meet the requirements."""


class CpuIndexError(MachineError):
    """PyTorch's index of CPU builds is out of reach."""


class Installer:
    """The uv command, with the user's index settings."""

    def __init__(self, platform: Platform, progress: Progress) -> None:
        self.platform = platform
        self._progress = progress

    def resolve(self, requirements: Sequence[str], *options: str, prefer: Sequence[str] = ()) -> list[str]:
        """Exact pins for the requirements and all that they need. Pins in `prefer` are kept if they fit."""
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
            pins.write("\n".join(prefer))
            pins.flush()
            arguments = ["compile", "-", "--no-header", "--no-annotate", "--output-file", pins.name, *options]
            self._uv(arguments, requirements)
            return Path(pins.name).read_text("utf-8").split()

    def resolve_for_cpu(self, requirements: Sequence[str], prefer: Sequence[str]) -> list[str]:
        """As `resolve`, with a CPU build of torch where there is one: PyPI's is for CUDA, and several GB."""
        if family := {found[0].lower() for found in map(_TORCH.match, requirements) if found}:
            # A CUDA build of torchvision does not load beside a CPU build of torch, so all or none are local.
            for pins in product(*map(self._local_cpu_builds, sorted({"torch", *family}))):
                with suppress(UnsatisfiableError):
                    return self.resolve([*requirements, *pins], prefer=prefer)
            try:
                return self.resolve(requirements, "--torch-backend", "cpu", prefer=prefer)
            except UnsatisfiableError:
                pass
            except MachineError as error:
                raise CpuIndexError(str(error)) from None
        return self.resolve(requirements, prefer=prefer)

    def resolve_for_cuda(self, requirements: Sequence[str], prefer: Sequence[str]) -> list[str]:
        """What is left after a CpuIndexError."""
        pins = self.resolve(requirements, prefer=prefer)
        self._progress.say("PyTorch's CPU index is out of reach; using the much larger default build.")
        return pins

    def install(self, requirements: Sequence[str], target: Path) -> None:
        """Install exactly these, without their dependencies."""
        options = ["install", "--no-deps", "--link-mode", "copy", "--target", str(target), "-r", "-"]
        cpu_builds = (pin for pin in requirements if pin.endswith("+cpu"))
        if any(pin not in self._local_cpu_builds(pin.partition("==")[0]) for pin in cpu_builds):
            options += ["--torch-backend", "cpu"]
        target.mkdir(exist_ok=True)
        if requirements:
            self._uv(options, requirements)

    def _local_cpu_builds(self, name: str) -> list[str]:
        folders = filter(None, self._environment.get("UV_FIND_LINKS", "").split(","))
        wheels = (
            wheel
            for folder in folders
            for wheel in Path(folder.removeprefix("file://")).glob(f"{name}-*+cpu-*")
        )
        return [f"{name}=={wheel.name.split('-')[1]}" for wheel in sorted(wheels, reverse=True)]

    @cached_property
    def _environment(self) -> dict[str, str]:
        variables = uv_environment(os.environ)
        if self.platform.wheels.endswith("darwin"):
            # uv would take it for macOS 13. A user's own value is meant for compilers, and is often older.
            variables["MACOSX_DEPLOYMENT_TARGET"] = ".".join(host.mac_ver()[0].split(".")[:2])
        return variables

    def _uv(self, arguments: Sequence[str], requirements: Sequence[str]) -> None:
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", *arguments, "--quiet", "--color", "never", "--only-binary", ":all:"]
        command += ["--python", sys.executable, "--python-version", self.platform.version]
        command += ["--python-platform", self.platform.wheels]
        if has_no_index(os.environ):
            command.append("--no-index")
        # From the root, so that the settings of a project in the current folder stay out of it.
        done = process.run(
            command, cwd=Path("/"), env=self._environment, stdin="\n".join(requirements).encode(), check=False
        )
        if done.returncode:
            detail = " ".join(without_passwords(process.text(done.stderr)).split())
            names = ", ".join(requirements[:6])
            if _UNREACHABLE.search(detail):
                raise MachineError(
                    f"cannot reach the package index to get {names}. Check the network and your pip or uv "
                    f"index settings.\nuv said: {detail}"
                )
            if "No solution found" in detail:
                raise UnsatisfiableError(f"the package index has no wheels for {names}.\nuv said: {detail}")
            raise MachineError(f"cannot install {names}: {detail}")
