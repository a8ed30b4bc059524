"""Root's commands run as `nobody` in a sandbox. This lends that user the folders that it is shown."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tvm_repro.errors import MachineError
from tvm_repro.sandbox.protocol import NOBODY, Mount


def lend(mounts: Iterable[Mount]) -> list[Mount]:
    """Mounts that `nobody` can use. A folder that is shown in place is the user's, and is never changed."""
    lent = []
    for mount in mounts:
        if mount.writable:
            _give(mount.source)
        elif not _is_public(mount.source):
            if mount.target == str(mount.source):
                lent += _public_parts(mount.source)
                continue
            _publish(mount.source)
        lent.append(mount)
    return lent


def _is_public(path: Path) -> bool:
    needed = stat.S_IROTH | stat.S_IXOTH if path.is_dir() else stat.S_IROTH
    return path.stat().st_mode & needed == needed


def _public_parts(path: Path) -> list[Mount]:
    """What a private folder holds, such as a virtual environment in one that `mktemp` made."""
    children = sorted(path.iterdir()) if path.is_dir() else [path]
    parts = [Mount(child, str(child)) for child in children if child.exists() and _is_public(child)]
    if children and not parts:
        raise MachineError(
            f"root's cases run as the user nobody, who cannot read {path}. "
            f"Run `chmod -R a+rX {path}`, or run tvm-repro as another user."
        )
    return parts


def _give(folder: Path) -> None:
    for parent, name, status in _walk(folder):
        # A file with several names belongs to other layers too.
        if status.st_uid != NOBODY and (stat.S_ISDIR(status.st_mode) or status.st_nlink == 1):
            with suppress(FileNotFoundError):
                os.chown(name, NOBODY, NOBODY, dir_fd=parent, follow_symlinks=False)


def _publish(folder: Path) -> None:
    """Undo a strict umask. The cache's own folder stays closed, so the machine's users gain nothing."""
    for parent, name, status in _walk(folder):
        if status.st_uid != NOBODY and not stat.S_ISLNK(status.st_mode):
            shown = 0o555 if status.st_mode & stat.S_IXUSR else 0o444
            os.chmod(name, stat.S_IMODE(status.st_mode) | shown, dir_fd=parent)


def _walk(folder: Path) -> Iterator[tuple[int, str, os.stat_result]]:
    """Each file and folder, by its parent's descriptor, so that no link leads out. The top comes last."""
    for _, _, files, parent in os.fwalk(folder.resolve(), topdown=False):
        for name in (*files, "."):
            with suppress(FileNotFoundError):
                yield parent, name, os.stat(name, dir_fd=parent, follow_symlinks=False)
