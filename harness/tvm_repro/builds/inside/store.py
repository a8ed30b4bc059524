"""Keeps compiled groups beside the compiler cache, which could find a group only by all of its text."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from .groups import Group, Member


class GroupStore:
    """A stranger's build reads the trusted folder, and writes to one of its own."""

    def __init__(self, trusted: Path, own: Path) -> None:
        self._folders = list(dict.fromkeys([trusted, own]))
        self._own = own
        self._digests: dict[Path, str] = {}
        own.mkdir(exist_ok=True)

    def find(self, name: str) -> Path | None:
        return next((folder / name for folder in self._folders if (folder / name).exists()), None)

    def keep(self, file: Path, name: str) -> Path:
        """Move a file in. It appears whole or not at all."""
        draft = shutil.move(file, self._own / f"{name}.draft")
        return Path(draft).replace(self._own / name)

    def groups(self, flags: Sequence[str]) -> list[Group]:
        found = []
        for folder in self._folders:
            for path in folder.glob(f"{name_of(flags)}-*.json"):
                fields = json.loads(path.read_text())
                members = [Member(**member) for member in fields["members"]]
                if path.with_suffix(".o").exists():
                    found.append(Group(str(path.with_suffix(".o")), members, fields["inputs"]))
        return found

    def add(self, flags: Sequence[str], group: Group) -> Group:
        """Move a new group's object in."""
        record = json.dumps(asdict(replace(group, object="")))
        name, note = f"{name_of(flags)}-{name_of([record])}", Path(group.object).with_suffix(".json")
        note.write_text(record)
        kept = self.keep(Path(group.object), f"{name}.o")
        self.keep(note, f"{name}.json")
        return replace(group, object=str(kept))

    def digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = hashlib.sha256(path.read_bytes()).hexdigest()[:24] if path.is_file() else ""
        return self._digests[path]

    def leavers(self) -> dict[str, list[str]]:
        """Why each unit had to leave a group, once for each time."""
        path = self.find("leavers.json")
        return dict(json.loads(path.read_text())) if path else {}

    def remember_leavers(self, leavers: dict[str, list[str]]) -> None:
        (draft := self._own / "leavers.draft").write_text(json.dumps(leavers, indent=1))
        draft.replace(self._own / "leavers.json")

    def touch(self, group: Group) -> None:
        if Path(group.object).parent == self._own:
            os.utime(group.object)

    def prune(self, size: int, since: float) -> None:
        """Remove the longest unused groups until the rest fit, but none that was used since that time."""
        for path in sorted(self._own.glob("*.o"), key=lambda path: -path.stat().st_mtime):
            size -= path.stat().st_size
            if size < 0 and path.stat().st_mtime < since:
                path.with_suffix(".json").unlink(missing_ok=True)
                path.unlink()


def name_of(parts: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
