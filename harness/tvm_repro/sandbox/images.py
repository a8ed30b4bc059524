"""Docker images, tagged by their content and labelled as ours."""

import io
import os
import tarfile
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import docker
import docker.errors
import docker.utils

from tvm_repro.credentials import without_passwords
from tvm_repro.data import bundled
from tvm_repro.errors import MachineError
from tvm_repro.progress import Progress
from tvm_repro.store.keys import key_of

LABEL = "org.tvm-repro.kind"
# Docker keeps these build arguments out of an image's history.
_PROXIES = [case(f"{name}_proxy") for name in ("http", "https", "no") for case in (str.lower, str.upper)]
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT")


@dataclass(frozen=True)
class Image:
    """One of our images, as `tvm-repro cache` lists it."""

    id: str
    kind: str
    tag: str
    size: int


@contextmanager
def daemon_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (docker.errors.DockerException, OSError) as error:
        detail = getattr(error, "explanation", None) or error
        raise MachineError(f"Docker failed while {doing}: {detail}") from None


class Images:
    """Builds, lists and removes our images on one daemon."""

    def __init__(
        self, client: docker.DockerClient, base_image: str, progress: Progress, namespace: str = "tvm-repro"
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._base_image = base_image
        self._progress = progress
        self._known: dict[bool, str] = {}
        self._guard = threading.RLock()

    def system(self, toolchain: bool) -> str:
        """The id of the base image, or of the toolchain image on top of it."""
        with self._guard:
            if toolchain not in self._known:
                self._known[toolchain] = (
                    self.build("toolchain", self.system(False))
                    if toolchain
                    else self.build("base", self.parent(), {"certificates.pem": _certificates()})
                )
            return self._known[toolchain]

    def parent(self) -> str:
        """The id of the image that ours are built on, which is pulled if need be."""
        with daemon_errors(f"getting the base image {self._base_image} (--base-image names another)"):
            with suppress(docker.errors.ImageNotFound):
                return self._id(self._base_image)
            with self._progress.step(f"Pulling {self._base_image}"):
                self._client.images.pull(self._base_image)
            return self._id(self._base_image)

    def build(self, kind: str, parent: str, context: Mapping[str, Path | bytes] | None = None) -> str:
        """The id of `docker/<kind>.Dockerfile` on a parent. A Path must be a folder that never changes."""
        files = {"Dockerfile": dockerfile(kind), **(context or {})}
        content = {name: part.name if isinstance(part, Path) else part for name, part in files.items()}
        tag = f"{self._namespace}/{kind}:{key_of(parent, content)}"
        with daemon_errors(f"building the {kind} image"):
            with suppress(docker.errors.ImageNotFound):
                return self._id(tag)
            with self._progress.step(f"Building the {kind} image"):
                self._build(kind, tag, parent, files)
            return self._id(tag)

    def name(self, image: str, tag: str | None) -> str:
        """Add a tag, if one is given, and say what to call the image."""
        with daemon_errors(f"tagging {tag}"):
            found = self._client.images.get(image)
            if tag:
                found.tag(*docker.utils.parse_repository_tag(tag))
        return tag or str(found.tags[0])

    def ours(self) -> list[Image]:
        """An image built on one of ours inherits the label, so the tag must be ours as well."""
        with daemon_errors("listing images"):
            listed = self._client.api.images(filters={"label": LABEL})
        return [
            Image(image["Id"], image["Labels"][LABEL], tag, image["Size"])
            for image in sorted(listed, key=lambda image: -image["Created"])
            for tag in image["RepoTags"] or []
            if tag.startswith(f"{self._namespace}/{image['Labels'][LABEL]}:")
        ]

    def prune(self, everything: bool) -> list[Image]:
        """Remove our images, but for the newest base and toolchain. One that is in use stays."""
        spared = set() if everything else {"base", "toolchain"}
        removed = []
        for image in self.ours():
            if image.kind in spared:
                spared.remove(image.kind)
                continue
            with daemon_errors("removing images"), suppress(docker.errors.APIError):
                self._client.api.remove_image(image.tag)
                removed.append(image)
        return removed

    def _id(self, tag: str) -> str:
        return str(self._client.images.get(tag).id)

    def _build(self, kind: str, tag: str, parent: str, files: Mapping[str, Path | bytes]) -> None:
        arguments = {name: os.environ[name] for name in _PROXIES if name in os.environ}
        tail: deque[str] = deque(maxlen=15)
        with tempfile.TemporaryFile() as context:
            with tarfile.open(fileobj=context, mode="w") as archive:
                for name, part in files.items():
                    if isinstance(part, Path):
                        archive.add(part, name, filter=_public)
                    else:
                        member = tarfile.TarInfo(name)
                        member.size = len(part)
                        archive.addfile(member, io.BytesIO(part))
            context.seek(0)
            for event in self._client.api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                buildargs={"BASE": parent, **arguments},
                labels={LABEL: kind},
                network_mode="host",
                forcerm=True,
                rm=True,
                decode=True,
            ):
                tail.append(event.get("stream", "") or event.get("error", ""))
                if "error" in event:
                    log = without_passwords("".join(tail))
                    raise MachineError(f"the {kind} image did not build:\n{log}")


def dockerfile(kind: str) -> bytes:
    return (bundled("docker") / f"{kind}.Dockerfile").read_bytes()


def _public(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Readable by the image's user, whatever our umask was, and without our user's name."""
    member.mode |= 0o555 if member.mode & 0o100 else 0o444
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _certificates() -> bytes:
    """The user's CA bundle, without any private key that shares its file."""
    bundle = next((Path(os.environ[name]) for name in _CERTIFICATES if os.environ.get(name)), None)
    blocks = bundle.read_bytes().split(b"-----BEGIN ") if bundle and bundle.is_file() else []
    return b"".join(b"-----BEGIN " + block for block in blocks if block.startswith(b"CERTIFICATE-----"))
