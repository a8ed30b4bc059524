"""Compiles one group with clang, under the plugin that guards it."""

import os
import re
import shlex
import subprocess
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .groups import Group, Member
from .job import Job
from .launcher import SOURCE, portable
from .objects import ObjectFile
from .store import GroupStore, name_of
from .units import Unit

_PLUGIN = Path(__file__).with_name("plugin")
_REPORT = re.compile(r"^tvm-repro (leave|tied|exposed) ([0-9]+) (.*)", re.MULTILINE)
_DEPENDENCY = re.compile(r"(?:\\.|[^\s\\])+")


@dataclass(frozen=True)
class Rejection:
    """A group that gave no object."""

    leavers: dict[Unit, str]
    """The units to blame, with the reasons. Empty if none can be."""


class GroupCompiler:
    """Works in a project's build folder, and puts what it compiles in the store."""

    def __init__(self, job: Job, folder: Path, store: GroupStore) -> None:
        self._job, self._folder, self._store = job, folder, store
        self._plugin_name = name_of([path.read_text() for path in sorted(_PLUGIN.iterdir())]) + ".so"
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = threading.Event()
        self.plugin = store.find(self._plugin_name)

    def build_plugin(self) -> str | None:
        """Says what went wrong, if it does not compile."""
        tools, output = self._job.tools, self._folder / "group-plugin.so"
        flags = shlex.split(self._run([tools["llvm-config"], "--cxxflags"])[1])
        flags += ["-shared", "-fPIC", "-DNDEBUG", "-w", f"--ld-path={tools['ld.lld']}"]
        status, said = self._run([tools["clang++"], *flags, str(_PLUGIN / "plugin.cc"), "-o", str(output)])
        if not status:
            status, said = self._run(
                [tools["clang++"], *_loading(output, 0), "-fsyntax-only", "-xc++", os.devnull]
            )
        if status:
            return _first_error(said)
        self.plugin = self._store.keep(output, self._plugin_name)
        return None

    def flags(self, unit: Unit) -> list[str]:
        """All that groups must have in common to stand in for each other."""
        return [*portable(unit.flags, self._job.source, self._job.build), self._plugin_name]

    def compile(self, units: Sequence[Unit]) -> Group | Rejection:
        assert self.plugin
        stem = f"group-{uuid.uuid4().hex}"
        (self._folder / f"{stem}.cc").write_bytes(os.fsencode("".join(map(_inclusion, units))))
        command = portable(units[0].flags, self._job.source, self._job.build)
        command += [f"-fmacro-prefix-map=./{SOURCE}=/project", *_loading(self.plugin, len(units))]
        command += ["-ferror-limit=0", "-fno-crash-diagnostics"]
        command += ["-MD", "-MF", f"{stem}.d", "-o", f"{stem}.o", "-c", f"{stem}.cc"]
        try:
            status, said = self._run(command)
            if status:
                return Rejection(_leavers(units, said))
            return self._keep(units, self._folder / stem, said)
        finally:
            for path in self._folder.glob(f"{stem}*"):
                path.unlink()

    def stop(self) -> None:
        self._stopped.set()
        for child in list(self._running):
            child.kill()

    def _keep(self, units: Sequence[Unit], stem: Path, said: str) -> Group:
        tied = {int(place) for kind, place, _ in _REPORT.findall(said) if kind == "tied"}
        members = [
            Member(unit.source, unit.fingerprint, sorted(unit.outline.names), place in tied)
            for place, unit in enumerate(units)
        ]
        _, _, *read = _DEPENDENCY.findall(os.fsdecode(stem.with_suffix(".d").read_bytes()))
        paths = {os.path.normpath(re.sub(r"\\(.)", r"\1", path)) for path in read}
        paths -= {f"{SOURCE}/{unit.source}" for unit in units}
        inputs = {path: self._store.digest(self._folder / path) for path in sorted(paths)}
        file = ObjectFile(output := stem.with_suffix(".o"))
        for kind, place, _ in _REPORT.findall(said):
            if kind == "exposed":
                file.expose(int(place))
        file.strengthen()
        file.save(output)
        return self._store.add(self.flags(units[0]), Group(str(output), members, inputs))

    def _run(self, command: list[str]) -> tuple[int, str]:
        with subprocess.Popen(
            command, cwd=self._folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as child:
            self._running.add(child)
            if self._stopped.is_set():
                child.kill()
            said = os.fsdecode(child.communicate()[0])
            self._running.remove(child)
        return child.returncode, said


def _loading(plugin: Path, units: int) -> list[str]:
    return [f"-fplugin={plugin}", f"-fplugin-arg-groups-{units}"]


def _inclusion(unit: Unit) -> str:
    """A unit's macros end with it."""
    lines = [f'#pragma push_macro("{name}")' for name in unit.outline.macros]
    lines += [f'#include "{SOURCE}/{unit.source}"', 'static_assert(true, "");']
    lines += [f'#pragma pop_macro("{name}")' for name in unit.outline.macros]
    return "".join(f"{line}\n" for line in lines)


def _leavers(units: Sequence[Unit], said: str) -> dict[Unit, str]:
    leavers, start = {}, 0
    for report in _REPORT.finditer(said):
        if report[1] == "leave":
            leavers[units[int(report[2])]] = _first_error(said[start : report.start()]) or report[3]
            start = report.end()
    # An error in an instance of a template comes after the last unit, and its notes say who asked for it.
    return leavers or {unit: _first_error(said) for unit in units if f"{SOURCE}/{unit.source}:" in said}


def _first_error(said: str) -> str:
    return next((line.partition("error: ")[2][:200] for line in said.splitlines() if "error: " in line), "")
