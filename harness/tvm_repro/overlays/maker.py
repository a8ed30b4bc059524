"""Makes the libraries of an overlay from a wheel and the clone, and says beforehand what they cost."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from tvm_repro import process
from tvm_repro.builds.profiles import profile_named
from tvm_repro.builds.toolchain import Toolchains
from tvm_repro.data import table
from tvm_repro.history.git import SUBMODULE, SYMLINK, File, Git
from tvm_repro.history.inputs import native_files
from tvm_repro.overlays import usage
from tvm_repro.overlays.compiler import OWN_FOLDER, Base, Compiler, Edits
from tvm_repro.overlays.plan import Planner, Side, check_units
from tvm_repro.overlays.refusal import NoOverlayError, OverlayFailedError, Refusal
from tvm_repro.overlays.sources import Sources, is_unit, library_of
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import MIB, Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

_PROFILE = "fast"
"""The profile whose compiler and linker an overlay uses."""
_SUFFIXES = (".cc", ".h")
_LARGEST_EDITS = 8 * MIB
_CLAIM = b'#include <string>\nextern "C" bool overlay_claim(const std::string&, bool);\n#line 1\n'


@dataclass(frozen=True)
class Order:
    """An overlay to make."""

    version: str
    wheel_key: str
    commit: str
    """The one that the wheel was built from."""
    changed: Mapping[str, File | None]
    """The native inputs that differ from it."""
    strangers: tuple[str, ...]

    def key(self, control: bool) -> str:
        return key_of(_method_key(), self, control)


def changed_inputs(git: Git, commit: str, tree: str) -> dict[str, File | None]:
    old, new = native_files(git.files(commit)), native_files(git.files(tree))
    paths = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
    return {process.text(os.fsencode(path)): new.get(path) for path in paths}


class Maker:
    """Compiles overlays, and keeps them, or the reason why there is none."""

    def __init__(
        self, settings: Settings, cache: Cache, sandbox: Sandbox, git: Git, progress: Progress
    ) -> None:
        self._settings, self._cache, self._sandbox, self._git = settings, cache, sandbox, git
        self._progress = progress
        self._toolchains = Toolchains(sandbox, cache)
        self._released: dict[str, Sources] = {}
        self._attempted: set[str] = set()
        # One overlay uses every core.
        self._turn = threading.Lock()
        self.units_compiled = 0

    def missing_tools(self) -> list[str]:
        return self._toolchains.missing(profile_named(_PROFILE))

    def seconds(self, order: Order) -> float:
        """Roughly the CPU time of an overlay and its control. Raises NoOverlayError if there is none."""
        if all(self._cache.find("overlays", self._key(order, control)) for control in (False, True)):
            return 0
        self._check_earlier(self._key(order, False))
        old, new, _ = self._sides(order)
        rows = table("overlay")["seconds"]
        touched = _touched(old, new, order)
        callers = {caller for unit in touched for caller in usage.likely_callers(old, new, unit)}
        units = len(touched) * (2 + rows["companions"]) + len(callers.difference(touched))
        first = not self._cache.recall(_used_fact(order), bool)
        return float(units * rows["unit"] + rows["linking"] + (rows["first-use"] if first else 0))

    def make(self, order: Order, wheel: Path, control: bool) -> Path:
        """A folder with a library for each of the wheel's that it covers."""
        key = self._key(order, control)

        def make(folder: Path) -> None:
            self._check_earlier(key)
            self._attempted.add(key)
            try:
                with self._turn:
                    self._compile(order, wheel, control, folder)
            except NoOverlayError as error:
                self._cache.remember(f"no-overlay-{key}", (error.refusal, str(error)))
                raise

        label = f"{'Control overlay' if control else 'Overlay'} on TVM {order.version}"
        return self._cache.entry("overlays", key, label, make)

    def _key(self, order: Order, control: bool) -> str:
        return key_of(order.key(control), self._sandbox.name == "docker", self._sandbox.identity())

    def _check_earlier(self, key: str) -> None:
        earlier = self._cache.recall(f"no-overlay-{key}", tuple[Refusal, str])
        if earlier and (key in self._attempted or not self._settings.fresh):
            refusal, message = earlier
            raise OverlayFailedError(message) if refusal is Refusal.FAILED else NoOverlayError(message)

    def _compile(self, order: Order, wheel: Path, control: bool, folder: Path) -> None:
        old, new, edits = self._sides(order)
        units = _touched(old, new, order)
        only_units = all(map(is_unit, order.changed))
        base = Base(
            order.version, key_of(order.wheel_key, self._source_key(order)), wheel, self._source(order)
        )
        toolchain = self._toolchains.of(profile_named(_PROFILE))
        compiler = Compiler(base, toolchain, self._cache, self._sandbox, self._progress, self._settings.jobs)
        before = Side(old, partial(compiler.modules, old, Edits({})), released=True)
        after = Side(new, partial(compiler.modules, new, edits), released=False)
        side, other = (before, after) if control else (after, before)
        try:
            for library in sorted(set(map(library_of, units))):
                own = [unit for unit in units if library_of(unit) == library]
                planned = Planner(side, library, compiler.exports(library), only_units).plan(own, other)
                with self._progress.step(f"Overlay on {order.version}: linking {library}"):
                    compiler.link(planned, library, folder / library)
        finally:
            self.units_compiled += compiler.units_compiled
        self._cache.remember(_used_fact(order), True)

    def _sides(self, order: Order) -> tuple[Sources, Sources, Edits]:
        """The source before and after the change, and what differs."""
        files = {}
        for path, file in order.changed.items():
            if not _is_source(path) or (file and file.mode in (SUBMODULE, SYMLINK)):
                raise NoOverlayError(f"it changes {path}, which is no C++ source of TVM's own")
            if not file:
                raise NoOverlayError(f"it removes {path}")
            files[path] = file
        edited = self._read(files)
        if sum(map(len, edited.values())) > _LARGEST_EDITS:
            raise NoOverlayError(f"the files that it changes hold more than {_LARGEST_EDITS // MIB} MiB")
        if order.commit not in self._released:
            self._released[order.commit] = Sources(_texts(self._released_files(order.commit)))
        old = self._released[order.commit]
        return old, Sources({**old.texts, **_texts(edited)}), Edits(edited, order.strangers)

    def _source(self, order: Order) -> Path:
        def make(folder: Path) -> None:
            for path, text in self._released[order.commit].texts.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(os.fsencode(text))

        return self._cache.entry(
            "overlay-sources", self._source_key(order), f"TVM {order.version}'s C++", make
        )

    def _source_key(self, order: Order) -> str:
        rows = table("overlay")
        return key_of(order.commit, rows["folders"], rows["rewordings"])

    def _released_files(self, commit: str) -> dict[str, bytes]:
        files = self._git.files(commit, *table("overlay")["folders"])
        return self._read({path: file for path, file in files.items() if _is_source(path)})

    def _read(self, files: Mapping[str, File]) -> dict[str, bytes]:
        read = dict(zip(files, self._git.blobs(file.id for file in files.values()), strict=True))
        for row in table("overlay")["rewordings"]:
            if row["path"] in read:
                read[row["path"]] = _CLAIM + read[row["path"]].replace(
                    row["old"].encode(), row["new"].encode()
                )
        return read


def _touched(old: Sources, new: Sources, order: Order) -> list[str]:
    """The units that may compile differently."""
    units = set(filter(is_unit, order.changed))
    check_units(new, units, "it changes")
    for header in sorted(order.changed.keys() - units):
        units |= usage.users_of_change(old, new, header)
        check_units(new, units, f"its change to {header} may reach")
    if not units:
        raise NoOverlayError("no unit uses what it changes")
    return sorted(units)


def _is_source(path: str) -> bool:
    folders = tuple(f"{folder}/" for folder in table("overlay")["folders"])
    plain = path.isascii() and ".." not in path.split("/")
    return plain and path.startswith(folders) and path.endswith(_SUFFIXES)


def _texts(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: os.fsdecode(data) for path, data in files.items()}


def _used_fact(order: Order) -> str:
    return f"overlaid-{order.wheel_key}"


@cache
def _method_key() -> str:
    """Changes with the way that overlays are made."""
    files = sorted([*Path(__file__).parent.glob("*.py"), *OWN_FOLDER.iterdir()])
    return key_of([path.read_bytes() for path in files], table("overlay"))
