"""One number for the native inputs of a tree."""

import hashlib
import os
from collections.abc import Iterable, Mapping

from tvm_repro.data import table
from tvm_repro.history.git import Change, File, Git
from tvm_repro.history.paths import is_native_input
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of

# A sum over the files, so that one commit's digest follows from another's and the changes between them.
_MODULUS = 1 << 256


class Digests:
    """Works out the digests of trees, and remembers them."""

    def __init__(self, git: Git, cache: Cache) -> None:
        self._git, self._cache = git, cache

    def of(self, tree: str) -> str:
        """The digest of a tree or commit, given by its full id."""
        fact = f"inputs-{key_of(tree, table('paths')['rows'])}"
        return self._cache.recall(fact, str) or self._cache.remember(
            fact, native_digest(self._git.files(tree))
        )


def native_files(files: Mapping[str, File]) -> dict[str, File]:
    return {path: file for path, file in files.items() if is_native_input(path)}


def native_digest(files: Mapping[str, File]) -> str:
    return moved_digest("0", (Change(path, None, file) for path, file in files.items()))


def moved_digest(digest: str, changes: Iterable[Change]) -> str:
    total = int(digest, 16)
    for change in changes:
        if is_native_input(change.path):
            total += _term(change.path, change.new) - _term(change.path, change.old)
    return f"{total % _MODULUS:064x}"


def _term(path: str, file: File | None) -> int:
    if file is None:
        return 0
    return int.from_bytes(hashlib.sha256(os.fsencode(f"{file.mode} {file.id} {path}")).digest())
