"""Writes an extraction as a repro's folder, and tells the user what is in it."""

import shlex
import tempfile
from pathlib import Path

import msgspec

from tvm_repro.errors import UsageError
from tvm_repro.repros.extraction.drafts import Extraction


def contents(extraction: Extraction) -> dict[str, bytes]:
    """Every file of the folder, by path."""
    return {**extraction.files, **{f"{draft.name}.py": draft.text.encode() for draft in extraction.drafts}}


def write(extraction: Extraction, folder: Path) -> None:
    """All or nothing."""
    if folder.is_symlink() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise UsageError(
            f"{folder} exists, and is never overwritten. Remove it, or choose another with --to."
        )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".import-") as scratch:
            staged = Path(scratch, "repro")
            for name, data in contents(extraction).items():
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).write_bytes(data)
            staged.rename(folder)
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}. Choose another with --to.") from None


def describe(extraction: Extraction, folder: Path) -> str:
    lines = []
    for draft in extraction.drafts:
        lines.append(f"Wrote {folder / draft.name}.py")
        lines += [f"  expects {msgspec.json.encode(each).decode()}" for each in draft.metadata.expected]
        if draft.metadata.prints:
            lines.append("  compares what it prints with the output that the report shows")
        if draft.metadata.compare:
            lines.append("  compares each run of the imported model with that model's own runtime")
        lines += [f"  note: {note}" for note in draft.notes]
    if names := list(extraction.files):
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        lines.append(f"From the attachments: {', '.join(names[:5])}{more}")
    lines += [f"Left out: {why}" for why in extraction.skipped]
    return "\n".join([*lines, f"Read it, then: {shlex.join(['tvm-repro', 'run', str(folder)])}"])
