"""Builds a native layer once, and keeps it, its build folder and its compiler cache."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from tvm_repro.builds.archive import unpack
from tvm_repro.builds.costs import Cost, Rates, record_of
from tvm_repro.builds.estimates import Estimator, keep_record
from tvm_repro.builds.fixes import Mended, mend
from tvm_repro.builds.inside.job import ARCHIVE, UNITS
from tvm_repro.builds.profiles import Profile
from tvm_repro.builds.running import Folders, Order, drive, launch_for
from tvm_repro.builds.shared import SharedCache
from tvm_repro.builds.sources import synchronise
from tvm_repro.builds.toolchain import Toolchains
from tvm_repro.data import table
from tvm_repro.errors import MachineError, UnbuildableError, UsageError
from tvm_repro.history.inputs import native_files
from tvm_repro.history.repository import History
from tvm_repro.history.submodules import Submodules
from tvm_repro.progress import Progress
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

STORED, STRANGERS_STORED = "builds", "stranger-builds"
"""The kinds of cache entry that hold a build's archive. Only the first may be shared."""

_FORMAT = 2
"""Raised when a change to the builder changes what it builds."""
_FIRST_OVERHEAD_SECONDS = 10
"""Reading the headers once, linking and packing, until a small build has measured that."""


@dataclass(frozen=True)
class Native:
    """A native layer to build."""

    label: str
    tree: str
    digest: str
    profile: Profile
    strangers: tuple[str, ...] = ()
    """The commits in it that are a stranger's."""
    base: "Native | None" = None
    """For a stranger's code, the trusted tree that it is built on."""
    mended: Mended | None = None
    """What is really compiled, once `Builder.with_fixes` has looked."""

    @property
    def note(self) -> str | None:
        """Something to say in each cell that runs on it."""
        return self.mended.note if self.mended else None


class Builder:
    """Gives the libraries of a tree, from the cache, a shared cache or a build, and says what that costs."""

    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        sandbox: Sandbox,
        history: History,
        toolchains: Toolchains,
        tools: Callable[[], Path],
        progress: Progress,
    ) -> None:
        """`tools` gives the folder where the wheels of CMake, ninja and Cython are installed."""
        self._settings, self._cache, self._sandbox, self._progress = settings, cache, sandbox, progress
        self._git, self._toolchains, self._tools = history.git, toolchains, tools
        self._history = history
        self._submodules = Submodules(history.clone, cache, progress)
        self._estimator = Estimator(history.git)
        if settings.upload and not settings.shared_cache:
            raise UsageError("--upload needs --shared-cache URL, to know where builds go")
        self._shared = SharedCache(settings.shared_cache, progress) if settings.shared_cache else None
        self._attempted: set[str] = set()
        # One build uses every core.
        self._turn = threading.Lock()
        self.builds = 0
        self.units_compiled = 0

    def key(self, native: Native) -> str:
        return key_of(self._family(native.profile), native.digest, native.strangers)

    def with_fixes(self, native: Native, commit: str) -> Native:
        """With the build fixes that it needs. Its tree is the commit's, or was made from it."""
        mended = mend(self._history, commit, native.tree, self._toolchains.of(native.profile).llvm)
        return replace(native, mended=mended, base=native.base and self.with_fixes(native.base, commit))

    def build(self, native: Native) -> Path:
        """A folder that never changes, with `lib/`, the headers, and the binding under `python/`."""
        key = self.key(native)
        label = f"{native.label} ({native.profile.name})"

        def store(folder: Path) -> None:
            if not (self._shared and self._shared.download(key, folder / ARCHIVE, label)):
                self._compile(native, folder)

        def make(folder: Path) -> None:
            self._build_base(native)
            unpack(self._cache.entry(_kind(native), key, label, store) / ARCHIVE, folder)

        folder = self._cache.entry("libraries", key, label, make)
        # Used last, so that pruning takes the unpacked copy before the compressed one.
        self._cache.find(_kind(native), key)
        return folder

    def cost(self, native: Native) -> Cost:
        if self._settled(self.key(native)):
            return Cost(0, 0)
        units = self._estimator.units(native.tree, self._records(native.profile))
        return self._rates(native.profile).cost(units)

    def digests(self, commits: Sequence[str]) -> list[str]:
        """The digest of each commit's native inputs, which needs no toolchain."""
        return self._estimator.digests(commits)

    def costs(self, commits: Sequence[str], profile: Profile) -> list[float]:
        family, rates, digests = self._family(profile), self._rates(profile), self.digests(commits)
        # Listed once: a look at the disk for each of thousands of commits is slow.
        root = self._cache.root
        names = [*root.glob(f"entries/{STORED}/*/"), *root.glob("facts/unbuildable-*")]
        seen = {path.stem.removeprefix("unbuildable-") for path in names}
        keys = {digest: key_of(family, digest, ()) for digest in set(digests)}
        free = {
            digest
            for digest, key in keys.items()
            if self._is_shared(key) or (key in seen and self._settled(key))
        }
        priced = zip(digests, self._estimator.along(commits, self._records(profile)), strict=True)
        return [0 if digest in free else rates.cost(units).seconds for digest, units in priced]

    def share(self, native: Native) -> None:
        """Upload a stored build, if the user asked for that. A stranger's is of another kind."""
        key = self.key(native)
        if self._shared and self._settings.upload and (stored := self._cache.find(STORED, key)):
            self._shared.upload(key, stored / ARCHIVE, native.label)

    def _family(self, profile: Profile) -> str:
        """Builds of one family share a compiler cache."""
        rows = table("build")
        how = (profile.cc, profile.cxx, profile.linker, profile.flags, profile.shortcuts)
        data = [rows[name] for name in ("options", "tools", "fixes")]
        return key_of(_FORMAT, self._toolchains.of(profile).key, how, data)

    def _settled(self, key: str) -> bool:
        kinds = ("libraries", STORED, STRANGERS_STORED)
        stored = any(self._cache.find(kind, key) for kind in kinds)
        return stored or self._is_shared(key) or bool(self._failure(key))

    def _is_shared(self, key: str) -> bool:
        return self._shared is not None and key in self._shared

    def _failure(self, key: str) -> str | None:
        if self._settings.fresh and key not in self._attempted:
            return None
        return self._cache.recall(f"unbuildable-{key}", str)

    def _records(self, profile: Profile) -> Path | None:
        shared = self._cache.find("compiler-caches", self._family(profile))
        return shared / "records" if shared else None

    def _rates(self, profile: Profile) -> Rates:
        first = Rates(profile.unit_seconds / self._settings.jobs, _FIRST_OVERHEAD_SECONDS)
        return self._cache.recall(self._rates_fact(profile), Rates) or first

    def _rates_fact(self, profile: Profile) -> str:
        return f"rates-{key_of(self._family(profile), self._settings.jobs)}"

    def _build_base(self, native: Native) -> None:
        """A stranger's build fills no compiler cache, so a base that is nearly the same goes first."""
        if native.base and not self._settled(self.key(native)) and not self._settled(self.key(native.base)):
            ours, theirs = (
                native_files(self._git.files(side.tree)).items() for side in (native.base, native)
            )
            if all(path.endswith((".cc", ".py")) for path, _ in ours ^ theirs):
                with suppress(UnbuildableError):
                    self.build(native.base)

    def _compile(self, native: Native, stored: Path) -> None:
        key, profile = self.key(native), native.profile
        if failure := self._failure(key):
            raise UnbuildableError(failure)
        family = self._family(profile)
        tree = native.mended.tree if native.mended else native.tree
        parts = self._submodules.parts(tree, (native.base or native).tree)
        files = {path: file for part in parts for path, file in part.files.items()}
        order = Order(
            native.label, files, profile, self._toolchains.of(profile), trusted=not native.strangers
        )
        tools = self._tools()
        shared = self._cache.entry(
            "compiler-caches",
            family,
            f"Compiler cache ({profile.name})",
            lambda made: (made / "ccache").mkdir(),
        )
        label = f"Build folder ({', '.join([profile.name, *(sha[:10] for sha in native.strangers)])})"
        with (
            self._turn,
            self._cache.workspace("build-folders", key_of(family, native.strangers), label) as workspace,
            self._cache.scratch() as out,
        ):
            started, before = time.monotonic(), self.units_compiled
            launch = launch_for(
                order, Folders(workspace, tools, shared / "ccache", out), self._sandbox, self._settings
            )
            synchronise(workspace / "source", parts)
            (workspace / "build").mkdir(exist_ok=True)
            self.builds += 1
            self._attempted.add(key)
            try:
                drive(
                    self._sandbox, launch, native.label, workspace / f"{key}.log", self._progress, self._count
                )
            except UnbuildableError as error:
                if native.mended and native.mended.lacking:
                    raise UnbuildableError(f"{native.mended.lacking}\n{error}") from None
                self._cache.remember(f"unbuildable-{key}", str(error))
                raise
            if (out / ARCHIVE).is_symlink() or not (out / ARCHIVE).is_file():
                raise MachineError(
                    f"building {native.label} failed while packing. The log is {workspace}/last.log"
                )
            (out / ARCHIVE).rename(stored / ARCHIVE)
            if order.trusted:
                read = msgspec.json.decode((out / UNITS).read_bytes(), type=dict[str, list[str]])
                keep_record(
                    shared / "records", key, record_of(native_files(self._git.files(native.tree)), read)
                )
                rates = self._rates(profile).after(self.units_compiled - before, time.monotonic() - started)
                self._cache.remember(self._rates_fact(profile), rates)

    def _count(self) -> None:
        self.units_compiled += 1


def _kind(native: Native) -> str:
    return STRANGERS_STORED if native.strangers else STORED
