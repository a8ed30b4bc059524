"""One step of `git bisect run`, on this tool's builds."""

from pathlib import Path

from tvm_repro.errors import UsageError
from tvm_repro.history.git import Git
from tvm_repro.reports.model import Cell
from tvm_repro.verdicts.verdict import Verdict

OLD, NEW, UNKNOWN, ABORT = 0, 1, 125, 128


def commit_under_test(repo: Path) -> str:
    """With `git bisect start --no-checkout` it is BISECT_HEAD."""
    git = Git(repo)
    if not (commit := git.commit("BISECT_HEAD") or git.commit("HEAD")):
        raise UsageError(f"{repo.absolute()} is not a git clone. Run this inside one, or give --tvm.")
    return commit


def status_of(cell: Cell, fixed: bool, signature: str | None) -> int:
    """`signature` is text that a failure's own must hold to count as a side."""
    if cell.verdict in (Verdict.ERROR, Verdict.INVALID):
        return ABORT
    if cell.verdict is Verdict.PASS:
        return NEW if fixed else OLD

    if cell.verdict is Verdict.BUG and (signature or "") in (cell.signature or ""):
        return OLD if fixed else NEW
    return UNKNOWN
