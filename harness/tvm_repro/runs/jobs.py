"""What is asked of the runner, what it hands to an executor, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from tvm_repro.environments.packages import Pins
from tvm_repro.environments.recipe import Recipe
from tvm_repro.environments.specs import Spec
from tvm_repro.errors import ReproError
from tvm_repro.overlays.refusal import Refusal
from tvm_repro.repros.case import Case
from tvm_repro.settings import GIB
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Judgement, Signature, Verdict


@dataclass(frozen=True)
class Tool:
    """A module of the agent whose `install(options, note)` runs just before the script.

    Each `note(name, value)` ends up in `Observation.notes`, even after a crash; the last value wins.
    """

    name: str
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """A question for the runner: how does this case do on this TVM?"""

    case: Case
    spec: Spec
    runs: int = 1
    """The least number of observations. Stored ones count."""
    cold: bool = False
    """Count only runs in new interpreters, since forks share a hash seed and an address layout."""
    tool: Tool | None = None
    timeout: float | None = None
    """Overrides the case's and the user's limit."""
    stored: bool = True
    """False for throw-away scripts, whose observations are neither recalled nor kept."""


@dataclass(frozen=True)
class Outcome:
    """The answer to a job, with the runs that it rests on."""

    job: Job
    judgement: Judgement
    recipe: Recipe | None = None
    observations: tuple[Observation, ...] = ()
    judgements: tuple[Judgement, ...] = ()
    """One for each observation."""
    detail: str = ""
    """What there is to log when nothing ran."""
    recalled: bool = False
    refusal: Refusal | None = None
    """Why an overlay did not count."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def signature(self) -> Signature | None:
        return self.judgement.signature

    @property
    def reason(self) -> str | None:
        return self.judgement.reason

    @property
    def shims(self) -> tuple[str, ...]:
        return tuple(sorted({shim for observation in self.observations for shim in observation.shims}))


@dataclass(frozen=True)
class Limits:
    """What one run may use."""

    seconds: float = 60
    memory: int = 4 * GIB
    disk: int = 2 * GIB
    processes: int = 64


@dataclass(frozen=True)
class Task:
    """One run. It names no local path, so another machine can do it."""

    case: Case
    recipe: Recipe
    packages: Pins
    tvm_packages: Pins
    limits: Limits
    shims: bool = False
    cold: bool = False
    tool: Tool | None = None
    arguments: tuple[str, ...] = ()


Result = tuple[int, Observation | ReproError]
"""A task's index, and what came of it."""


class Built(NamedTuple):
    """A count of builds, and of the units that they compiled."""

    builds: int
    units: int

    def since(self, earlier: "Built") -> "Built":
        return Built(self.builds - earlier.builds, self.units - earlier.units)


class Executor(Protocol):
    """Whatever does the runs: this machine, or a cluster."""

    def machines(self) -> int:
        """How many builds can go on at once."""

    def costs(self, commits: Sequence[str], profile: str | None) -> list[float]:
        """Roughly the seconds to build each commit, were it the next."""

    def built(self) -> Built:
        """What it has compiled so far."""

    def observe(self, tasks: Sequence[Task]) -> Iterator[Result]:
        """Do every task, and yield each result as it comes."""

    def close(self) -> None: ...
