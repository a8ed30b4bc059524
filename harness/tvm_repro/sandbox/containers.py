"""Isolation with Docker. Layers are mounted from the cache, so a new TVM needs no new image."""

import os
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import docker
import docker.errors
import docker.types

from tvm_repro.errors import MachineError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.images import LABEL, Images, daemon_errors, dockerfile
from tvm_repro.sandbox.lending import lend
from tvm_repro.sandbox.protocol import (
    ENVIRONMENT,
    NOBODY,
    Launch,
    Mount,
    Platform,
    Process,
    follow,
    linux_wheels,
    run,
)
from tvm_repro.settings import GIB
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

# Ends the container when its input closes, as it does when the harness is killed.
_LIFELINE = (
    "/bin/sh",
    "-c",
    'exec 3<&0; (cat <&3; kill -KILL -1) >/dev/null 2>&1 & exec "$@" </dev/null',
    "sh",
)
_PROBE = """
import platform, shutil, sys
shutil.copyfile("/mnt/asked", "/mnt/answered")
print(sys.executable, "%d.%d" % sys.version_info[:2], platform.machine())
"""
_FRAME = struct.Struct(">BxxxL")
_DAEMON_ERROR = 3


@dataclass(frozen=True)
class _Access:
    """How a container of this daemon gets at the user's files."""

    user: tuple[int, int]
    relabel: bool
    """SELinux refuses a container every file that is not labelled for containers."""


class Docker:
    """The sandbox `docker`, on any daemon that speaks Docker's API."""

    name = "docker"
    isolated = True

    def __init__(self, base_image: str, cache: Cache, progress: Progress) -> None:
        try:
            self._client = docker.from_env()
        except (docker.errors.DockerException, OSError) as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            raise MachineError(
                f"no Docker daemon answers ({cause}). Start one, or set DOCKER_HOST."
            ) from None
        self._cache = cache
        self._identities: dict[bool, str] = {}
        self.images = Images(self._client, base_image, progress)

    def platform(self) -> Platform:
        return self._probed[0]

    def identity(self, toolchain: bool = False) -> str:
        """Not the image's id, which is new each time that the same image is built, as in every CI job."""
        if toolchain not in self._identities:
            fact = f"installed-{key_of(self.images.system(toolchain))}"
            installed = self._cache.recall(fact, str) or self._cache.remember(
                fact, self._installed(toolchain)
            )
            self._identities[toolchain] = key_of(self.images.parent(), dockerfile("base"), installed)
        return self._identities[toolchain]

    def where(self, mount: Mount) -> str:
        return mount.target

    def start(self, launch: Launch) -> Process:
        return self._start(launch, self._probed[1])

    def interact(self, launch: Launch) -> int:
        container = self._create(launch, self._probed[1], auto_remove=True, tty=os.isatty(0))
        try:
            return subprocess.call(["docker", "start", "--attach", "--interactive", container])
        except FileNotFoundError:
            raise MachineError("a shell in Docker needs the `docker` command") from None
        finally:
            _remove(self._client, container)

    def sweep(self) -> None:
        """Remove the stopped containers of runs that were killed."""
        with daemon_errors("removing stopped containers"):
            self._client.containers.prune({"label": f"{LABEL}=container", "until": "10m"})

    def _installed(self, toolchain: bool) -> str:
        done = run(
            self, Launch(("sh", "-c", "dpkg-query --show | sha256sum"), toolchain=toolchain), timeout=120
        )
        if done.status:
            raise MachineError(f"cannot list the packages of the image: {done.output}")
        return done.output

    @cached_property
    def _probed(self) -> tuple[Platform, _Access]:
        daemon = (os.environ.get("DOCKER_HOST"), os.environ.get("DOCKER_CONTEXT"))
        fact = f"container-{key_of(self.images.system(False), daemon, os.getuid(), os.getgid())}"
        known = self._cache.recall(fact, tuple[Platform, _Access])
        return known or self._cache.remember(fact, self._probe())

    def _probe(self) -> tuple[Platform, _Access]:
        """Find a user who can read and write a mount, and whose files are then ours."""
        with daemon_errors("asking about the daemon"):
            relabel = "name=selinux" in (self._client.info().get("SecurityOptions") or ())
        for access in (_Access(user, relabel) for user in _users()):
            with self._cache.scratch() as scratch:
                (scratch / "asked").touch()
                mounts = (Mount(scratch, "/mnt", writable=True),)
                launch = Launch(("python3", "-c", _PROBE), mounts, memory=GIB, processes=64)
                done = follow(self._start(launch, access), launch, timeout=120)
                answer = scratch / "answered"
                if not done.status and answer.exists() and answer.stat().st_uid in (os.getuid(), NOBODY):
                    python, version, machine = done.output.split()[-3:]
                    return Platform(python, version, linux_wheels(machine)), access
        said = done.output.rpartition("\n")[2] if done.status else "what they write is not yours"
        raise MachineError(f"this daemon's containers cannot work in {self._cache.root}: {said}")

    def _start(self, launch: Launch, access: _Access) -> Process:
        if not launch.talks:
            launch = replace(launch, argv=(*_LIFELINE, *launch.argv))
        # A command's exit status is read after it ends, which removal would race with.
        return _Container(self._client, self._create(launch, access, auto_remove=launch.talks))

    def _create(self, launch: Launch, access: _Access, auto_remove: bool, tty: bool = False) -> str:
        mounts = launch.mounts if os.getuid() else lend(launch.mounts)
        image = self.images.system(launch.toolchain)
        api = self._client.api
        with daemon_errors("creating a container"):
            limits = api.create_host_config(
                **_mount_options(mounts, access.relabel),
                # TVM loads libraries that it has just written, and a tmpfs is noexec by default.
                tmpfs={"/tmp": f"exec,mode=1777,size={launch.disk}"},
                shm_size=launch.disk,
                network_mode="none",
                read_only=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=launch.memory,
                memswap_limit=launch.memory,
                pids_limit=launch.processes,
                init=True,
                auto_remove=auto_remove,
                log_config=docker.types.LogConfig(type="none"),
            )
            created = api.create_container(
                image,
                list(launch.argv),
                entrypoint=[],
                user=f"{access.user[0]}:{access.user[1]}",
                hostname="sandbox",
                working_dir="/tmp",
                environment={**ENVIRONMENT, "HOME": "/tmp", "TMPDIR": "/tmp", **launch.env},
                labels={LABEL: "container"},
                stdin_open=True,
                tty=tty,
                host_config=limits,
                # Otherwise the SDK copies proxy settings, passwords included, from the user's files.
                use_config_proxy=False,
            )
        return str(created["Id"])


class _Container:
    def __init__(self, client: docker.DockerClient, container: str) -> None:
        self._client, self._container = client, container
        self._buffer = bytearray()
        with daemon_errors("starting a container"):
            try:
                streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
                self._attached: Any = client.api.attach_socket(container, streams)
                self._socket: socket.socket = getattr(self._attached, "_sock", self._attached)
                client.api.start(container)
            except BaseException:
                _remove(client, container)
                raise

    def write(self, data: bytes) -> None:
        with daemon_errors("writing to a container"):
            self._socket.settimeout(60)
            self._socket.sendall(data)

    def read(self, timeout: float | None) -> bytes:
        self._socket.settimeout(None if timeout is None else max(timeout, 0.001))
        while not (output := b"".join(self._frames())):
            try:
                chunk = self._socket.recv(1 << 20)
            except ConnectionError:
                chunk = b""
            if not chunk:
                break
            self._buffer += chunk
        return output

    def wait(self) -> int:
        with daemon_errors("waiting for a container"):
            return int(self._client.api.wait(self._container, timeout=60)["StatusCode"])

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._attached._response.close()
        _remove(self._client, self._container)

    def _frames(self) -> Iterator[bytes]:
        while len(self._buffer) >= _FRAME.size:
            stream, size = _FRAME.unpack_from(self._buffer)
            if len(self._buffer) < _FRAME.size + size:
                return
            if stream != _DAEMON_ERROR:
                yield bytes(self._buffer[_FRAME.size : _FRAME.size + size])
            del self._buffer[: _FRAME.size + size]


def _users() -> list[tuple[int, int]]:
    """Whom to try. A rootless daemon's containers know the user who runs it as root."""
    return [(os.getuid(), os.getgid()), (0, 0)] if os.getuid() else [(NOBODY, NOBODY)]


def _mount_options(mounts: Sequence[Mount], relabel: bool) -> dict[str, Any]:
    if relabel:
        # Only this older form can ask for labels. It cannot hold a path with a colon.
        return {
            "binds": [f"{each.source}:{each.target}:{'rw' if each.writable else 'ro'},z" for each in mounts]
        }
    bind = docker.types.Mount
    return {"mounts": [bind(each.target, str(each.source), "bind", not each.writable) for each in mounts]}


def _remove(client: docker.DockerClient, container: str) -> None:
    with suppress(docker.errors.DockerException, OSError):  # It has removed itself, or the daemon is gone.
        client.api.remove_container(container, force=True)
