"""Isolation with Docker. Layers are mounted from the cache, so a new TVM needs no new image."""

import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import docker
import docker.errors
import docker.types

from tvm_repro.errors import MachineError
from tvm_repro.progress import Progress
from tvm_repro.sandbox.images import LABEL, Images, daemon_errors
from tvm_repro.sandbox.lending import lend
from tvm_repro.sandbox.protocol import (
    ENVIRONMENT,
    NOBODY,
    Launch,
    Mount,
    Platform,
    Process,
    linux_wheels,
    run,
)
from tvm_repro.store.cache import Cache

# Ends the container when its input closes, as it does when the harness is killed.
_LIFELINE = (
    "/bin/sh",
    "-c",
    'exec 3<&0; (cat <&3; kill -KILL -1) >/dev/null 2>&1 & exec "$@" </dev/null',
    "sh",
)
_PLATFORM = "import platform, sys; print(sys.executable, '%d.%d' % sys.version_info[:2], platform.machine())"
_FRAME = struct.Struct(">BxxxL")
_DAEMON_ERROR = 3


class Docker:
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
        self.images = Images(self._client, base_image, progress)

    def platform(self) -> Platform:
        return self._platform

    def identity(self, toolchain: bool = False) -> str:
        return self.images.system(toolchain)

    def where(self, mount: Mount) -> str:
        return mount.target

    def start(self, launch: Launch) -> Process:
        argv = launch.argv if launch.talks else (*_LIFELINE, *launch.argv)
        # A command's exit status is read after it ends, which removal would race with.
        return _Container(self._client, self._create(launch, argv, auto_remove=launch.talks))

    def interact(self, launch: Launch) -> int:
        container = self._create(launch, launch.argv, auto_remove=True, tty=os.isatty(0))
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

    @cached_property
    def _platform(self) -> Platform:
        fact = f"platform-{self.identity().partition(':')[2]}"
        if known := self._cache.recall(fact, Platform):
            return known
        # The mount proves that the daemon sees this machine's files, which a remote one does not.
        with self._cache.scratch() as scratch:
            found = run(self, Launch(("python3", "-c", _PLATFORM), (Mount(scratch, "/mnt"),)), timeout=120)
        if found.status:
            raise MachineError(f"Python does not run in the base image: {found.output}")
        python, version, machine = found.output.split()
        return self._cache.remember(fact, Platform(python, version, linux_wheels(machine)))

    def _create(self, launch: Launch, argv: tuple[str, ...], auto_remove: bool, tty: bool = False) -> str:
        user = (os.getuid(), os.getgid()) if os.getuid() else (NOBODY, NOBODY)
        mounts = launch.mounts if os.getuid() else lend(launch.mounts)
        image = self.images.system(launch.toolchain)
        api = self._client.api
        with daemon_errors("creating a container"):
            limits = api.create_host_config(
                mounts=[
                    docker.types.Mount(mount.target, str(mount.source), "bind", read_only=not mount.writable)
                    for mount in mounts
                ],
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
                list(argv),
                entrypoint=[],
                user=f"{user[0]}:{user[1]}",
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


def _remove(client: docker.DockerClient, container: str) -> None:
    with suppress(docker.errors.DockerException, OSError):  # It has removed itself, or the daemon is gone.
        client.api.remove_container(container, force=True)
