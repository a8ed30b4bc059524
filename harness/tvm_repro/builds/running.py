"""Runs the driver in the sandbox, and follows what it says."""

import re
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from tvm_repro.builds import layout
from tvm_repro.builds.failures import diagnose
from tvm_repro.builds.inside.job import COMPILED, NOTICE, STEP, Job
from tvm_repro.builds.profiles import Profile
from tvm_repro.builds.toolchain import Toolchain
from tvm_repro.data import table
from tvm_repro.errors import MachineError
from tvm_repro.history.git import File
from tvm_repro.progress import Progress, Update
from tvm_repro.sandbox.protocol import Launch, Mount, Sandbox, run
from tvm_repro.settings import MIB, Settings

_LONGEST_SECONDS = 12 * 3600
_LARGEST_LOG = 64 * MIB
_MOST_PROCESSES = 4096
_STATUS = re.compile(r"\[([0-9]{1,9})/([0-9]{1,9})\] ")


@dataclass(frozen=True)
class Folders:
    """The host's folders for one build."""

    workspace: Path
    """Holds `source`, `build` and the log."""
    tools: Path
    ccache: Path
    out: Path


@dataclass(frozen=True)
class Order:
    """What to build, and with what."""

    label: str
    files: dict[str, File]
    profile: Profile
    toolchain: Toolchain
    trusted: bool


def launch_for(order: Order, folders: Folders, sandbox: Sandbox, settings: Settings) -> Launch:
    mounts = (
        Mount(folders.workspace / "source", "/work/source"),
        Mount(folders.workspace / "build", "/work/build", writable=True),
        Mount(folders.out, "/work/out", writable=True),
        Mount(folders.ccache, "/work/ccache", writable=order.trusted),
        Mount(folders.tools, "/opt/tools"),
        Mount(Path(__file__).parent, "/opt/builder"),
    )
    source, build, out, ccache, tools, driver = map(sandbox.where, mounts)
    if re.search(r"[\s\\\"#$&'`]", source) and any(
        path.endswith("/libbacktrace/configure") for path in order.files
    ):
        raise MachineError(
            f"TVM's libbacktrace cannot be built in {source}, because of a space or quote in that path. "
            "Choose another --cache, or a sandbox other than none."
        )
    python, profile = sandbox.platform().python, order.profile
    share_mib = max(settings.cache_size // MIB // 5, 64)
    job = Job(
        source,
        build,
        out,
        cmake=f"{tools}/cmake/data/bin/cmake",
        ninja=f"{tools}/bin/ninja",
        tools=dict(order.toolchain.paths),
        projects=layout.projects(
            order.files, profile, order.toolchain, layout.Places(source, driver, python)
        ),
        copies=layout.copies(order.files),
        companions=layout.companions_key(order.files),
        shortcuts=profile.shortcuts,
        jobs=settings.jobs,
        job_mib=profile.job_mib,
        trusted_groups=f"{ccache}/groups",
        own_groups=f"{ccache if order.trusted else build}/groups",
        groups_mib=share_mib,
        unsociable_units=table("build")["unsociable-units"],
    )
    env = {
        "PYTHONPATH": f"{tools}:{driver}",
        "PYTHONDONTWRITEBYTECODE": "1",
        # A compiler spends much of its time on page faults, which huge pages spare it.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "CCACHE_DIR": ccache,
        "CCACHE_CONFIGPATH": "/dev/null",
        "CCACHE_MAXSIZE": f"{share_mib}Mi",
        # A miss then costs no run of the preprocessor.
        "CCACHE_DEPEND": "1",
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime,time_macros",
        **({} if order.trusted else {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1"}),
    }
    argv = (python, "-S", "-m", "inside.driver", msgspec.json.encode(job).decode())
    return Launch(argv, mounts, env, toolchain=True, processes=_MOST_PROCESSES)


def drive(
    sandbox: Sandbox, launch: Launch, label: str, log: Path, progress: Progress, compiled: Callable[[], None]
) -> None:
    """Run a build, calling `compiled` for each unit that ccache did not have. The log stays if it fails."""
    with log.open("w", encoding="utf-8", buffering=1) as file, ExitStack() as steps:
        follower = _Follower(label, file, progress, steps, compiled)
        try:
            done = run(sandbox, launch, follower.hear, _LONGEST_SECONDS)
        except MachineError as error:
            raise MachineError(
                f"building {label} failed while {follower.step}: {error}\nThe log is {log}"
            ) from None
    if done.status:
        raise diagnose(label, follower.step, list(follower.lines), done.status, str(log))
    log.replace(log.with_name("last.log"))


class _Follower:
    def __init__(
        self, label: str, log: IO[str], progress: Progress, steps: ExitStack, compiled: Callable[[], None]
    ) -> None:
        self._label, self._log, self._progress, self._steps = label, log, progress, steps
        self._compiled = compiled
        self._logged = 0
        self._update: Update | None = None
        self.step = "starting"
        self.lines: deque[str] = deque(maxlen=20_000)

    def hear(self, line: str) -> None:
        if self._logged < _LARGEST_LOG:
            self._logged += self._log.write(f"{line}\n")
        if line.startswith(STEP):
            self.step = line.removeprefix(STEP)[:80]
            self.lines.clear()
            self._steps.close()
            self._update = self._steps.enter_context(
                self._progress.step(f"Building {self._label}: {self.step}")
            )
        elif line.startswith(COMPILED):
            self._compiled()
        elif line.startswith(NOTICE):
            package = table("build")["toolchain"]["plugin-package"]
            self._progress.say(
                f"Building {self._label} takes several times as long, since clang's plugin does not compile "
                f"({line.removeprefix(NOTICE)[:200]!r}). On Debian or Ubuntu, run `apt install {package}`."
            )
        elif self._update and (status := _STATUS.match(line)):
            self._update(int(status[1]), int(status[2]))
        else:
            self.lines.append(line[:1000])
