"""Later commits of TVM that an earlier one needs in order to compile with our toolchain."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec

from tvm_repro.data import table
from tvm_repro.errors import ConflictError
from tvm_repro.history.merging import Move, apply
from tvm_repro.history.repository import History


class BuildFix(msgspec.Struct, frozen=True):
    """A row of data/build.toml. The change itself comes from the user's clone."""

    since: str
    fix: str
    llvm: tuple[int, ...]

    def describe(self, llvm: int) -> str:
        return f"TVM's later commit {self.fix[:10]}, without which it does not compile with LLVM {llvm}"


@dataclass(frozen=True)
class Mended:
    """A tree with the build fixes that it needs."""

    tree: str
    note: str | None
    """For each of its cells."""
    lacking: str | None
    """What to do about a fix that it needs and the clone does not have."""


def mend(history: History, commit: str, tree: str, llvm: int) -> Mended:
    """`tree` is the commit's, or was made from it."""
    git = history.git
    notes, lacking = [], None

    def contains(earlier: str) -> bool:
        return not git.attempt("merge-base", "--is-ancestor", earlier, commit).returncode

    for row in msgspec.convert(table("build")["fixes"], list[BuildFix]):
        if llvm not in row.llvm or not contains(row.since) or contains(row.fix):
            continue
        if not (parent := git.commit(f"{row.fix}^")):
            lacking = f"The clone lacks {row.describe(llvm)}. Fetch TVM's main branch."
            continue
        # A patch that rewrites the same lines may have mended them in its own way.
        with suppress(ConflictError):
            applied = apply(git, tree, [Move(f"git:{row.fix[:10]}", parent, row.fix)])
            if not applied.already:
                tree = applied.tree
                notes.append(f"built with {row.describe(llvm)}")
    return Mended(tree, "; ".join(notes) or None, lacking)
