"""Patch series: finding one, and reading it into steps."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tvm_repro.data import bundled, table
from tvm_repro.errors import UsageError
from tvm_repro.settings import MIB, typed_path

_LARGEST_PATCH = 32 * MIB
# GitHub and mail programs add `.txt` to an attachment.
_PATCH_NAME = re.compile(r".*\.(patch|diff)(\.txt)?", re.IGNORECASE)
_BYSTANDER = re.compile(r"\..*|0000-cover-letter.*|.*(~|#|\.(bak|md|orig|rej|rst))", re.IGNORECASE)
_DIFF_START = re.compile(r"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_PULL_REQUEST = re.compile(r"pr:(?:(?P<submodule>[\w./-]+)#)?(?P<number>[1-9][0-9]{0,8})")
_REVISION = re.compile(r"git:(?P<name>[^-\s]\S*)")


@dataclass(frozen=True)
class Diff:
    """The text of a patch."""

    name: str
    text: bytes
    strip: int = 1
    """Leading folders to drop from its paths, as in `patch -p`."""
    merged: bool = False
    """The clone has the files that it was made from, so it is merged three-way there, even for a wheel."""


@dataclass(frozen=True)
class Pick:
    """The change that a commit or a pull request makes, or its revert."""

    spec: str
    """`git:REV`, `git:OLD..NEW` or `pr:N`."""
    revert: bool = False
    submodule: str | None = None
    """The path or the name of the submodule whose repository has it, if not TVM's."""

    def __str__(self) -> str:
        return self.spec.replace(":", f":{self.submodule}#", 1) if self.submodule else self.spec


@dataclass(frozen=True)
class Pin:
    """Sets a submodule to one of its commits."""

    path: str
    """From TVM's root, for a nested one too."""
    commit: str


Step = Diff | Pick | Pin


@dataclass(frozen=True)
class Series:
    """Changes to make to a TVM, in order."""

    name: str
    steps: tuple[Step, ...]


def find_series(name: str) -> Series:
    """A pick, a folder under `patches/`, or a folder, patch or `series` file. `+` joins several."""
    folders = (Path("patches"), bundled("patches"))
    for path in (folders[0] / name, typed_path(name), folders[1] / name) if name else ():
        if os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
            if steps := _steps(path):
                return Series(name, steps)
            raise UsageError(
                f"the series {path} is empty. It needs .patch or .diff files, or a `series` file."
            )
    if "+" in name:
        return Series(name, tuple(step for part in name.split("+") for step in find_series(part).steps))
    if step := _named_step(name):
        return Series(name, (step,))
    known = sorted({path.name for folder in folders for path in folder.glob("*") if path.is_dir()})
    raise UsageError(
        f"there is no patch series {name!r}. Give a path, pr:N, git:REV, or one of: {', '.join(known)}."
    )


def parse_pick(text: str) -> Pick | None:
    """`pr:N` or `git:REV`, or for a submodule `pr:tvm-ffi#N` or `git:tvm-ffi#REV`."""
    if found := _PULL_REQUEST.fullmatch(text):
        submodule = None if found["submodule"] in ("tvm", "apache/tvm") else found["submodule"]
        return Pick(f"pr:{found['number']}", submodule=submodule)
    if not (found := _REVISION.fullmatch(text)):
        return None
    # A branch may have `#` in its name too.
    home, _, name = found["name"].partition("#")
    names = {Path(path).name for path in table("paths")["packages"].values()}
    if _REVISION.fullmatch(f"git:{name}") and (Path(home).name in names or "3rdparty" in Path(home).parts):
        return Pick(f"git:{name}", submodule=home)
    return Pick(text)


def _named_step(text: str) -> Pick | Pin | None:
    if found := re.fullmatch(r"pin:([\w./-]+)@([0-9a-f]{40})", text):
        return Pin(found[1], found[2])
    pick = parse_pick(text.removeprefix("revert "))
    return replace(pick, revert=text.startswith("revert ")) if pick else None


def _steps(path: Path) -> tuple[Step, ...]:
    listing = path / "series" if path.is_dir() else path
    if listing.name == "series" and listing.is_file():
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in _read(listing).splitlines())
        return tuple(_listed(listing, line) for line in lines if line)
    if not path.is_dir():
        return (_diff(path),)
    return tuple(_diff(file) for file in sorted(path.iterdir()) if _is_patch(file))


def _is_patch(file: Path) -> bool:
    """To skip a patch would give a wrong verdict, and so would to apply one that was set aside."""
    if file.is_dir() or _BYSTANDER.fullmatch(file.name):
        return False
    if _PATCH_NAME.fullmatch(file.name):
        return True
    small = file.is_file() and file.stat().st_size <= _LARGEST_PATCH
    if re.search(r"\.(patch|diff)\b", file.name, re.IGNORECASE) or (
        small and _DIFF_START.search(_read(file))
    ):
        raise UsageError(
            f"{file} looks like a patch, but its name does not end in .patch or .diff. Rename it, move it "
            "away, or list the patches to apply in a `series` file."
        )
    return False


def _listed(listing: Path, line: str) -> Step:
    if step := _named_step(line):
        return step
    name, *strip = re.split(r"\s+-p([0-9])$", line)
    if not (listing.parent / name).is_file():
        raise UsageError(f"{listing} lists {name!r}, which is not a file beside it, git:REV or pr:N")
    return _diff(listing.parent / name, int(strip[0]) if strip else 1)


def _diff(path: Path, strip: int = 1) -> Diff:
    text = _read(path)
    if not _DIFF_START.search(text):
        raise UsageError(f"{path} holds no diff. Make it with `git format-patch` or `git diff`, as UTF-8.")
    # Editors drop a last newline, which git takes for a cut-off patch.
    return Diff(path.name, (text.removesuffix("\n") + "\n").encode("utf-8", "surrogateescape"), strip)


def _read(path: Path) -> str:
    if path.stat().st_size > _LARGEST_PATCH:
        raise UsageError(f"{path} is larger than {_LARGEST_PATCH // MIB} MiB, the limit for a patch")
    return path.read_text("utf-8-sig", "surrogateescape")
