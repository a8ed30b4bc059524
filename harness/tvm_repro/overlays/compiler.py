"""Runs clang in the sandbox for the overlays of one wheel, and keeps what it makes in the cache."""

import json
import re
import shutil
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tvm_repro.builds.toolchain import Toolchain
from tvm_repro.data import table
from tvm_repro.errors import MachineError
from tvm_repro.overlays import ORIGINALS
from tvm_repro.overlays.ir import Module
from tvm_repro.overlays.plan import OWN, Plan
from tvm_repro.overlays.program import Exports
from tvm_repro.overlays.refusal import NoOverlayError, OverlayFailedError
from tvm_repro.overlays.sources import Sources
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox, run
from tvm_repro.settings import GIB, MIB
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

T = TypeVar("T")
LIBRARIES = "python/tvm/lib"
OWN_FOLDER = Path(__file__).with_name("cpp")

_FFI_LIBRARY = "python/tvm_ffi/lib/libtvm_ffi.so"
_RUNTIME = "libtvm_runtime.so"
_LONGEST_SECONDS = 1800
_LARGEST_OUTPUT = 256 * MIB
_KILLED = re.compile(r"Killed|No space left on device|[Oo]ut of memory")


@dataclass(frozen=True)
class Base:
    """A wheel, and the source that it was built from."""

    version: str
    key: str
    wheel: Path
    source: Path


@dataclass(frozen=True)
class Edits:
    """The files that differ from a wheel's source."""

    files: Mapping[str, bytes]
    strangers: tuple[str, ...] = ()


class Compiler:
    """Each command has a sandbox of its own, which can write only that command's output."""

    def __init__(
        self, base: Base, toolchain: Toolchain, cache: Cache, sandbox: Sandbox, progress: Progress, jobs: int
    ) -> None:
        self._base, self._toolchain, self._cache, self._sandbox = base, toolchain, cache, sandbox
        self._progress, self._jobs = progress, jobs
        self._mounts = (Mount(base.source, "/work/source"), Mount(base.wheel, "/work/wheel"))
        self._source, self._wheel = map(sandbox.where, self._mounts)
        rows = table("overlay")
        self._flags = (
            *rows["flags"],
            f'-DTVM_VERSION="{base.version}"',
            f"-fmacro-prefix-map={self._source}={rows['project']}",
            *(f"-I{self._source}/{folder}" for folder in rows["folders"] if folder != "src"),
            f"-I{self._wheel}/python/tvm_ffi/include",
        )
        self._key = key_of(base.key, toolchain.key, self._flags, rows["precompiled"])
        self._modules: dict[Path, Module] = {}
        self.units_compiled = 0

    def modules(self, sources: Sources, edits: Edits, units: Sequence[str]) -> list[Module]:
        folders = self._each(lambda unit: self._translated(sources, edits, unit), units)
        for folder in set(folders) - self._modules.keys():
            self._modules[folder] = Module(
                zlib.decompress((folder / "unit.ll.z").read_bytes()).decode("latin-1")
            )
        return [self._modules[folder] for folder in folders]

    def exports(self, library: str) -> Exports:
        own = self._symbols(library)
        elsewhere = self._symbols(_RUNTIME) if library != _RUNTIME else {}
        inline = frozenset(name for name, kind in own.items() if kind == "W")
        return Exports(frozenset(own) - inline, inline, frozenset(elsewhere))

    def link(self, plan: Plan, library: str, target: Path) -> None:
        objects = self._each(lambda unit: self._assembled(unit, plan.units[unit]), list(plan.units))
        with self._cache.scratch() as inputs:
            mount = Mount(inputs, "/work/in")
            folder = self._sandbox.where(mount)
            for number, made in enumerate(objects):
                shutil.copyfile(made / "unit.o", inputs / f"{number}.o")
            (inputs / "exports").write_text(f"{{ global: {'; '.join(plan.exported)}; local: *; }};", "utf-8")
            below = dict.fromkeys([f"{LIBRARIES}/{library}", f"{LIBRARIES}/{_RUNTIME}", _FFI_LIBRARY])
            arguments = (
                *(
                    "-shared",
                    "-s",
                    f"--ld-path={self._toolchain.paths['ld.lld']}",
                    "-Wl,-z,defs,--no-as-needed",
                ),
                *("-Xlinker", f"--version-script={folder}/exports", f"-Wl,-rpath,$ORIGIN/{ORIGINALS}"),
                *(f"{folder}/{number}.o" for number in range(len(objects))),
                *(f"{self._wheel}/{path}" for path in below),
            )
            self._clang("it does not link", arguments, (mount,), target)

    def _each(self, work: Callable[[str], T], units: Sequence[str]) -> list[T]:
        with ThreadPoolExecutor(self._jobs) as pool:
            return list(pool.map(work, units))

    def _translated(self, sources: Sources, edits: Edits, unit: str) -> Path:
        """A unit that reads no edited file is compiled without any in sight, and shared by all overlays."""
        read = sources.read_by(unit)
        if unit.startswith(OWN):
            # No overload that more headers could bring matters to these.
            read = set(sources.texts)
            own = [OWN_FOLDER / unit.removeprefix(OWN), *OWN_FOLDER.glob("*.h")]
            edits = Edits({f"{OWN}{path.name}": path.read_bytes() for path in own})
        elif read.isdisjoint(edits.files):
            edits = Edits({})

        def make(folder: Path) -> None:
            with self._cache.scratch() as inputs:
                mounts = [Mount(inputs, "/work/in")]
                # Included, since clang's driver would look for a new unit on the real disk.
                arguments = [*self._flags, "-S", "-emit-llvm", "-include", f"{self._source}/{unit}"]
                arguments += ["-xc++", "/dev/null"]
                if edits.files:
                    arguments += ["-ivfsoverlay", self._stage(edits, mounts[0])]
                if headers := _precompilable(sources, read, edits):
                    mounts.append(Mount(self._precompiled(headers), "/work/headers"))
                    header = f"{self._sandbox.where(mounts[1])}/headers.pch"
                    arguments += ["-include-pch", header, "-Xclang", "-fno-validate-pch"]
                with self._progress.step(f"Overlay on {self._base.version}: compiling {unit}"):
                    self._clang(f"{unit} does not compile", arguments, mounts, folder / "unit.ll")
            (folder / "unit.ll.z").write_bytes(zlib.compress((folder / "unit.ll").read_bytes(), 1))
            (folder / "unit.ll").unlink()
            self.units_compiled += 1

        return self._cache.entry("overlay-units", key_of(self._key, unit, edits), self._label(unit), make)

    def _stage(self, edits: Edits, inputs: Mount) -> str:
        """Write the edited files, and the map that makes clang see them in their places."""
        folder, roots = self._sandbox.where(inputs), []
        for number, (path, data) in enumerate(edits.files.items()):
            (inputs.source / str(number)).write_bytes(data)
            roots.append(
                {"type": "file", "name": f"{self._source}/{path}", "external-contents": f"{folder}/{number}"}
            )
        listing = {"version": 0, "use-external-names": False, "roots": roots}
        (inputs.source / "edits.json").write_text(json.dumps(listing, ensure_ascii=False), "utf-8", "replace")
        return f"{folder}/edits.json"

    def _precompiled(self, headers: Sequence[str]) -> Path:
        def make(folder: Path) -> None:
            first, *more = (f"{self._source}/include/{header}" for header in headers)
            arguments = [*self._flags, "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
            arguments += [word for header in more for word in ("-include", header)]
            with self._progress.step(f"Overlay on {self._base.version}: precompiling headers"):
                self._clang(
                    "its headers do not compile",
                    [*arguments, "-xc++-header", first],
                    (),
                    folder / "headers.pch",
                )

        return self._cache.entry("overlay-headers", key_of(self._key, headers), self._label("headers"), make)

    def _assembled(self, unit: str, text: str) -> Path:
        def make(folder: Path) -> None:
            with self._cache.scratch() as inputs:
                mount = Mount(inputs, "/work/in")
                (inputs / "unit.ll").write_text(text, "latin-1")
                arguments = ("-c", "-O0", "-fPIC", "-w", f"{self._sandbox.where(mount)}/unit.ll")
                self._clang(f"its part of {unit} does not compile", arguments, (mount,), folder / "unit.o")

        return self._cache.entry(
            "overlay-objects", key_of(self._toolchain.key, text), self._label(unit), make
        )

    def _symbols(self, library: str) -> dict[str, str]:
        """The letter that `nm` gives each symbol that a library exports."""
        fact = f"exports-{key_of(self._base.key, library)}"
        if known := self._cache.recall(fact, dict[str, str]):
            return known
        if not (self._base.wheel / LIBRARIES / library).is_file():
            raise NoOverlayError(f"the wheel of {self._base.version} has no {library}")
        lines: list[str] = []
        script = 'nm -D --defined-only "$0" && readelf -rW "$0" | grep JUMP_SLOT'
        argv = ("/bin/sh", "-c", script, f"{self._wheel}/{LIBRARIES}/{library}")
        done = run(self._sandbox, Launch(argv, self._mounts, toolchain=True), lines.append, _LONGEST_SECONDS)
        if done.status:
            raise MachineError(f"cannot read the symbols of {library}: {done.output}")
        rows = [line.split() for line in lines]
        symbols = {row[2]: row[1] for row in rows if len(row) == 3}
        if not any(symbols.get(row[4]) == "T" for row in rows if len(row) > 4):
            raise NoOverlayError(f"the wheel's {library} binds its own calls, so none can be taken over")
        return self._cache.remember(fact, symbols)

    def _clang(self, failure: str, arguments: Sequence[str], mounts: Sequence[Mount], target: Path) -> None:
        with self._cache.scratch() as scratch:
            out = Mount(scratch, "/work/out", writable=True)
            argv = (self._toolchain.paths["clang++"], *arguments, "-o", f"{self._sandbox.where(out)}/made")
            launch = Launch(
                argv, (*self._mounts, *mounts, out), toolchain=True, memory=4 * GIB, processes=256
            )
            done = run(self._sandbox, launch, timeout=_LONGEST_SECONDS)
            output = done.output.replace(f"{self._source}/", "")
            if done.status > 128 or (done.status and _KILLED.search(output)):
                raise MachineError(f"the compiler was stopped, perhaps for lack of memory or disk\n{output}")
            made = scratch / "made"
            if (
                done.status
                or made.is_symlink()
                or not made.is_file()
                or made.stat().st_size > _LARGEST_OUTPUT
            ):
                error = re.search(r"error: (.{1,200})", output)
                raise OverlayFailedError(f"{failure}: {error[1] if error else 'no usable output'}\n{output}")
            shutil.copyfile(made, target)

    def _label(self, what: str) -> str:
        return f"Overlay on {self._base.version}: {what}"


def _precompilable(sources: Sources, read: set[str], edits: Edits) -> list[str]:
    for headers in table("overlay")["precompiled"]:
        paths = [f"include/{header}" for header in headers]
        if read.issuperset(paths) and all(sources.read_by(path).isdisjoint(edits.files) for path in paths):
            return list(headers)
    return []
