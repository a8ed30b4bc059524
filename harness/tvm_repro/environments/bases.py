"""From the base of a spec to a commit of the clone, and what must be applied to that first."""

from dataclasses import dataclass
from functools import cached_property

from tvm_repro.environments import notes, worktree
from tvm_repro.environments.releases import Releases
from tvm_repro.environments.series import Pick, Pin, Series
from tvm_repro.environments.specs import PullRequest, Release, Revision, Spec, Worktree
from tvm_repro.errors import UsageError
from tvm_repro.history.repository import History


@dataclass(frozen=True)
class Start:
    """A spec without its series."""

    commit: str
    series: Series | None = None
    """What a base that is no commit has beyond it."""
    notes: tuple[str, ...] = ()


class Bases:
    """Finds the bases of specs. The work tree is read once, so it is the same TVM for a whole command."""

    def __init__(self, history: History, releases: Releases) -> None:
        self._history, self._releases = history, releases

    def start(self, spec: Spec) -> Start:
        match spec.base:
            case Worktree():
                pins = (step for step in self._work.steps if isinstance(step, Pin))
                moved = tuple(notes.moved_submodule(pin.path, pin.commit) for pin in pins)
                return Start(self._work.head, self._work.series if self._work.steps else None, moved)
            case PullRequest(number, merge_base, submodule) if submodule:
                pick = Pick(f"pr:{number}", submodule=submodule)
                return Start(self._history.main_tip(), None if merge_base else Series(str(pick), (pick,)))
            case Revision("HEAD" | "@") if worktree.has_work(self._history):
                return Start(self.commit(spec), notes=(notes.leaves_out_work(spec),))
        return Start(self.commit(spec))

    def commit(self, spec: Spec) -> str:
        match spec.base:
            case Release(version):
                return self._releases.commit(version)
            case Revision(name):
                return self._history.resolve(name)
            case PullRequest(number, merge_base=True, submodule=None):
                return self._history.pull_request_base(number)
            case PullRequest(number, submodule=None):
                return self._history.pull_request(number)
        raise UsageError(f"{spec.name} is not a commit of the clone")

    @cached_property
    def _work(self) -> worktree.Work:
        return worktree.uncommitted_work(self._history)
