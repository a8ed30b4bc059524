"""Unpacks a stranger's upload in memory: plain files only, inside one folder, within a repro's limits."""

import gzip
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from tvm_repro.errors import UsageError
from tvm_repro.repros.case import LARGEST_REPRO, MOST_FILES
from tvm_repro.settings import MIB

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


def unpack(name: str, data: bytes) -> dict[str, bytes]:
    """The files in an upload, by path. One that is no archive is its own only file."""
    files: dict[str, bytes] = {}
    room = LARGEST_REPRO
    try:
        for number, (path, stream) in enumerate(_members(name, data), 1):
            # The sizes that an archive states may be false.
            content = stream.read(room + 1) if stream else b""
            room -= len(content)
            if room < 0 or number > MOST_FILES:
                raise UsageError(
                    f"{name} holds more than a repro may: {MOST_FILES} files or {LARGEST_REPRO // MIB} MiB"
                )
            if stream and (inside := _inside(name, path)):
                files[inside] = content
    except (*_DAMAGE, ValueError) as error:
        raise UsageError(f"{name} cannot be unpacked: {error}") from None
    return files


def _members(name: str, data: bytes) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile | None]]:
    """Each entry, with no stream for a folder, a link or a device."""
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            for info in zipped.infolist():
                if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # Python unpacks the other methods without a bound.
                    raise ValueError("only zip's usual compression is read")
                plain = not info.is_dir() and not stat.S_ISLNK(info.external_attr >> 16)
                yield info.filename, zipped.open(info) if plain else None
    elif name.lower().endswith((".tar.gz", ".tgz")):
        # Unpacked first, so that a huge header is within the limit too.
        with tarfile.open(fileobj=io.BytesIO(_gunzipped(data)), mode="r:") as tarred:
            for member in tarred:
                yield member.name, tarred.extractfile(member) if member.isreg() else None
    elif name.lower().endswith(".gz"):
        yield name[:-3], gzip.GzipFile(fileobj=io.BytesIO(data))
    else:
        yield name, io.BytesIO(data)


def _gunzipped(data: bytes) -> bytes:
    content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST_REPRO + 1)
    if len(content) > LARGEST_REPRO:
        raise ValueError(f"it holds more than {LARGEST_REPRO // MIB} MiB")
    return content


def _inside(archive: str, name: str) -> str | None:
    """An entry's path, or None for a hidden file."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not name.isprintable():
        raise UsageError(f"{archive} holds a path that leaves its folder: {name[:100]!r}")
    if not path.parts or any(part.startswith((".", "__MACOSX", "__pycache__")) for part in path.parts):
        return None
    return str(path)
