"""Finished builds at an fsspec URL, for other machines to take instead of compiling.

An entry is one file, `<key>-<sha256 of its bytes>.tar.gz`, so that two uploads of a key never mix.
"""

import re
import uuid
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from tvm_repro.credentials import without_passwords
from tvm_repro.errors import UsageError
from tvm_repro.progress import Progress
from tvm_repro.store.keys import file_digest

_FOLDER = "builds-1"
_ENTRY = re.compile(r"(?P<key>[0-9a-f]{32})-(?P<digest>[0-9a-f]{64})\.tar\.gz")


class SharedCache:
    """The builds at one URL. They only save time, so a failure is said and the work goes on."""

    def __init__(self, url: str, progress: Progress) -> None:
        self._label, self._progress = without_passwords(url).partition("?")[0], progress
        try:
            import fsspec
        except ImportError:
            raise UsageError("--shared-cache needs fsspec. Install tvm-repro[cluster].") from None
        try:
            filesystem, root = fsspec.core.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise UsageError(f"cannot use --shared-cache {self._label}: {_reason(error)}") from None
        self._filesystem: Any = filesystem
        self._folder = f"{root.rstrip('/')}/{_FOLDER}"

    def __contains__(self, key: str) -> bool:
        return bool(self._digests.get(key))

    def download(self, key: str, archive: Path, label: str) -> bool:
        for digest in list(self._digests.get(key, ())):
            try:
                with self._progress.step(f"Downloading {label}"):
                    self._filesystem.get_file(self._path(key, digest), str(archive))
                if file_digest(archive) == digest:
                    return True
                reason = "it does not match its digest"
            except Exception as error:  # Each file system has errors of its own.
                reason = _reason(error)
            self._progress.say(f"Ignoring the build of {label} in {self._label}: {reason}")
            self._digests[key].remove(digest)
            archive.unlink(missing_ok=True)
        return False

    def upload(self, key: str, archive: Path, label: str) -> None:
        if key in self:
            return
        digest, draft = file_digest(archive), f"{self._folder}/draft-{uuid.uuid4().hex}"
        try:
            with self._progress.step(f"Uploading {label}"):
                self._filesystem.makedirs(self._folder, exist_ok=True)
                self._filesystem.put_file(str(archive), draft)
                self._filesystem.mv(draft, self._path(key, digest))
            self._digests[key] = [digest]
        except Exception as error:
            self._progress.say(f"Cannot upload {label} to {self._label}: {_reason(error)}")

    def _path(self, key: str, digest: str) -> str:
        return f"{self._folder}/{key}-{digest}.tar.gz"

    @cached_property
    def _digests(self) -> dict[str, list[str]]:
        """Listed once in a run, since a bisect asks about thousands of keys."""
        found: dict[str, list[str]] = {}
        try:
            for path in sorted(self._filesystem.ls(self._folder, detail=False)):
                if entry := _ENTRY.fullmatch(PurePosixPath(path).name):
                    found.setdefault(entry["key"], []).append(entry["digest"])
        except FileNotFoundError:
            self._progress.say(f"The shared cache {self._label} holds no builds yet.")
        except Exception as error:
            self._progress.say(f"Cannot read the shared cache {self._label}: {_reason(error)}")
        return found


def _reason(error: Exception) -> str:
    return without_passwords(str(error)) or type(error).__name__
