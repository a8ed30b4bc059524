"""Applies diffs to an installed Python tree, where there is no history to merge with."""

import glob
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tvm_repro.environments.diffs import git_apply, touched_by
from tvm_repro.environments.layers import replace_file
from tvm_repro.environments.series import Diff, Series
from tvm_repro.errors import ConflictError
from tvm_repro.history.paths import PathKind, kind_of, module_path

_Contents = dict[str, bytes | None]
"""Files by their paths in a Python tree. None is a file that is gone."""


def fits_a_wheel(series: Series) -> bool:
    """Whether it needs neither a build nor the clone."""
    plain = all(isinstance(step, Diff) and not step.merged for step in series.steps)
    return plain and PathKind.NATIVE not in map(kind_of, _paths(series))


def changes_modules(series: Series) -> bool:
    return any(map(module_path, _paths(series)))


def apply(series: Series, folder: Path) -> None:
    """Patch a linked copy of a tree, leaving the originals as they are."""
    for path, data in _patched(series, folder).items():
        replace_file(folder / path, data)


def applies(series: Series, folder: Path, reverse: bool = False) -> bool:
    try:
        _patched(series, folder, reverse)
    except ConflictError:
        return False
    return True


def is_applied(series: Series, folder: Path) -> bool:
    """Whether the tree already holds the whole series."""
    return not applies(series, folder) and applies(series, folder, reverse=True)


def _diffs(series: Series) -> list[Diff]:
    return [step for step in series.steps if isinstance(step, Diff)]


def _paths(series: Series) -> Iterator[str]:
    return (path for diff in _diffs(series) for path in touched_by(diff).whole_paths())


def _patched(series: Series, folder: Path, reverse: bool = False) -> _Contents:
    changed: _Contents = {}
    for diff in reversed(_diffs(series)) if reverse else _diffs(series):
        changed |= _after(diff, folder, changed, ["--reverse"] if reverse else [])
    return changed


def _after(diff: Diff, folder: Path, changed: _Contents, options: list[str]) -> _Contents:
    """The modules that a diff changes. It is applied to copies that lie where its own paths say."""
    touched = touched_by(diff)
    names = [*touched.files, *touched.files.values()]
    places = {name: place for name in names if (place := module_path(touched.whole_path(name)))}
    taken = {name for pair in touched.files.items() if not places.keys().isdisjoint(pair) for name in pair}
    if not taken:
        return {}
    with tempfile.TemporaryDirectory(prefix="tvm-repro-") as scratch:
        for name, place in places.items():
            replace_file(Path(scratch, name), changed[place] if place in changed else _read(folder / place))
        only = [f"--include={glob.escape(name)}" for name in taken]
        if problem := git_apply(diff, Path(scratch), *only, *options)[1]:
            hunk = re.search(r"patch failed: (.*):(\d+)", problem)
            where = f"the hunk at line {hunk[2]} of {hunk[1]}" if hunk else problem.splitlines()[0]
            raise ConflictError(f"{diff.name} does not apply: {where.removeprefix('error: ')}\n{problem}")
        return {place: _read(Path(scratch, name)) for name, place in places.items()}


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None
