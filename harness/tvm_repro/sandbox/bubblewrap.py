"""Isolation with bubblewrap: new namespaces over the host's system folders, read-only."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tvm_repro.sandbox.host import SYSTEM_PATH, HostProcess, host_identity, host_platform
from tvm_repro.sandbox.lending import lend
from tvm_repro.sandbox.protocol import ENVIRONMENT, NOBODY, Launch, Mount, Platform, Process

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
# --die-with-parent follows the spawning thread, so a shell stands in as the parent.
_PARENT = ("/bin/sh", "-c", '"$@"; exit $?', "sh")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_NAMESPACES = ("--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try")
_AS_USER = ("--unshare-user", "--uid", str(NOBODY), "--gid", str(NOBODY))
# bubblewrap's user namespace would only rename root. So root mounts, and then really becomes `nobody`.
_AS_ROOT = ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
_BECOME_NOBODY = (
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"),
    # In a user namespace, a limit on processes counts this sandbox's alone.
    *("unshare", "--user"),
)


class Bubblewrap:
    """The sandbox `bwrap`."""

    name = "bwrap"
    isolated = True

    def __init__(self, program: str) -> None:
        self._program = program

    def platform(self) -> Platform:
        return host_platform()

    def identity(self, toolchain: bool = False) -> str:
        return host_identity(SYSTEM_PATH)

    def where(self, mount: Mount) -> str:
        return mount.target

    def start(self, launch: Launch) -> Process:
        process = HostProcess((*_PARENT, *self._command(launch, "--new-session")), env={})
        if not launch.talks:
            process.close_input()
        return process

    def interact(self, launch: Launch) -> int:
        # A terminal of its own: from the user's, a command could type into the shell outside.
        relay = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
        if sys.stdin.isatty():
            return subprocess.call([sys.executable, "-I", "-c", relay, *self._command(launch)], env={})
        return subprocess.call(self._command(launch, "--new-session"), env={})

    def _command(self, launch: Launch, *options: str) -> list[str]:
        root = _is_machines_root()
        command = [self._program, *_NAMESPACES, "--die-with-parent", "--hostname", "sandbox", *options]
        command += ["--cap-drop", "ALL", *(_AS_ROOT if root else _AS_USER)]
        command += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
        for folder in ("/tmp", "/dev/shm"):
            command += ["--perms", "1777", "--size", str(launch.disk), "--tmpfs", folder]
        for path in map(Path, (*_SYSTEM, *_python_files())):
            if path.is_symlink() and path.parent == Path("/"):
                command += ["--symlink", str(path.readlink()), str(path)]
            else:
                command += _bind("--ro-bind-try", Mount(path, str(path)))
        for mount in lend(launch.mounts) if root else launch.mounts:
            command += _bind("--bind" if mount.writable else "--ro-bind", mount)
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"]
        environment = {**ENVIRONMENT, "PATH": SYSTEM_PATH, "HOME": "/tmp", "TMPDIR": "/tmp", **launch.env}
        for name, value in environment.items():
            command += ["--setenv", name, value]
        if root:
            command += _BECOME_NOBODY
        if launch.processes:
            # Set inside, where it counts this sandbox's processes and not all of the user's.
            command += ["prlimit", f"--nproc={launch.processes}"]
        return [*command, *launch.argv]


def why_not_launched(program: str, output: str) -> str:
    """One line that says what bubblewrap said, and the cure where one is known."""
    said = f"bubblewrap cannot launch here ({' '.join(output.split())})."
    if "Unknown option" in output:
        return f"{said} It must be 0.7 or newer."
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        profile = f"abi <abi/4.0>, profile bwrap {os.path.realpath(program)} flags=(unconfined) {{ userns, }}"
        return (
            f"{said} AppArmor denies it user namespaces. To allow them, run: echo {shlex.quote(profile)} | "
            "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return f"{said} It needs user namespaces, which most containers and some kernels switch off."


def _is_machines_root() -> bool:
    """Root in a rootless container is not: the kernel's settings there belong to someone else."""
    return os.geteuid() == 0 and Path("/proc/sys/kernel").stat().st_uid == 0


def _bind(option: str, mount: Mount) -> list[str]:
    # Left to itself, bubblewrap makes the folders above a mount for their owner alone.
    return ["--dir", str(Path(mount.target).parent), option, str(mount.source), mount.target]


def _python_files() -> list[str]:
    """Only the interpreter's own parts, since its prefix may be a home folder."""
    prefix = Path(sys.base_prefix).resolve()
    if prefix.is_relative_to("/usr"):
        return []
    return [host_platform().python, str(prefix / "lib"), str(prefix / "include")]
