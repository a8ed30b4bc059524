"""The report that every format is made from. Its JSON form is `matrix.json`: add keys, never change one."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import msgspec

from tvm_repro.verdicts.verdict import Verdict

SCHEMA = 1
Part = TypeVar("Part", bound=msgspec.Struct)
Change = Literal["broke", "fixed", "changed", "none"]
Evidence = Literal["exact", "transplant", "likely", "range"]
Trend = Literal["broke", "changed", "fixed", "stale", "unanswered", "revived"]
NEVER_FAILED = "never seen to fail"
DOUBTFUL = "doubtful: "
"""A note of a cell, and the start of one."""
_BUILDS = {"fast": "fast build", "release": "release build", "overlay": "C++ overlay on the wheel"}


class Cell(msgspec.Struct, frozen=True):
    """What one case does on one TVM."""

    repro: str
    case: str
    tvm: str
    verdict: Verdict
    signature: str | None = None
    reason: str | None = None
    commit: str | None = None
    patches: str | None = None
    native: str | None = None
    shims: tuple[str, ...] = ()
    sandbox: str = ""
    log: str = ""
    """The path of its log file."""
    seconds: float = 0
    title: str | None = None
    control: bool = False
    expected: bool = False
    """Whether the case states its failure. If not, a `bug` confirms no report."""
    runs: int = 0
    stored: bool = False
    """Whether it came from stored results."""
    notes: tuple[str, ...] = ()
    command: str = ""
    stage: str | None = None
    """The compiler pass that fails, or where else the failure lies, such as `in the frontend`."""
    check: str | None = None
    """What a script with no check of its own was compared with, such as `onnxruntime`."""
    target: str | None = None
    """The target that really ran, where the script names a GPU."""
    issue: str | None = None
    """The URL of the report that the case came from."""
    files: tuple[str, ...] = ()
    """The names of the script and of the files that it needs."""
    scripts: str = ""
    """The path of the folder that holds copies of those."""

    @property
    def name(self) -> str:
        return case_name(self.repro, self.case)

    @property
    def fails(self) -> bool:
        """Whether TVM fails here, in whatever way."""
        return self.verdict.answers and self.verdict is not Verdict.PASS


class Commit(msgspec.Struct, frozen=True):
    """A commit that a bisection names."""

    sha: str
    subject: str
    pull_request: str | None = None
    """Its URL."""
    copies: tuple[str, ...] = ()
    """Cherry-picks of it on release branches."""
    pins: tuple[str, ...] = ()
    """Submodules that it moves, as `path old..new`."""


class Probe(msgspec.Struct, frozen=True):
    """One experiment of a bisection."""

    kind: Literal["bound", "commit", "apply", "revert"]
    tvm: str
    verdict: Verdict
    side: Literal["old", "new", "other", "unknown"]
    commits: tuple[str, ...] = ()
    """The commit that ran, or those that were transplanted."""
    position: int | None = None
    """Of the last of those in the range: 0 is the old end, and `Bisection.span` the new."""
    signature: str | None = None
    reason: str | None = None
    native: str | None = None
    runs: int = 1


class Suspect(msgspec.Struct, frozen=True):
    """A commit that may be the cause, and why it is thought so."""

    sha: str
    subject: str
    reasons: tuple[str, ...]
    pull_request: str | None = None
    """Its URL."""


class Bisection(msgspec.Struct, frozen=True):
    """The search for one change in what a case does, and its answer."""

    repro: str
    case: str
    change: Change
    evidence: Evidence
    commits: tuple[str, ...]
    confidence: float = 1.0
    probes: tuple[Probe, ...] = ()
    native_builds: int = 0
    units_compiled: int = 0
    old: str = ""
    new: str = ""
    before: str = ""
    after: str = ""
    """`pass`, or the signature, on each side of the change."""
    span: int = 0
    """How many commits lie after the old end, up to the new."""
    details: tuple[Commit, ...] = ()
    """One for each of `commits`."""
    suspects: tuple[Suspect, ...] = ()
    reason: str | None = None
    """Why the search stopped short of proof, or what else a reader must know."""
    command: str = ""
    """Checks the answer."""
    stage: str | None = None
    """As in a cell, on the side that fails."""
    leads: tuple[Suspect, ...] = ()
    """Commits that an experiment points to, though none is named. The best comes first."""
    conflicts: int = 0
    """How many experiments did not apply. They are no probes."""
    method: str | None = None
    """How the change was carried onto other TVMs, such as `its diff, cut down to the code that runs`."""
    submodule: str | None = None
    """The path of the submodule that `commits` are in."""
    pin: str | None = None
    """The commit of TVM that took them."""

    @property
    def name(self) -> str:
        return case_name(self.repro, self.case)

    @property
    def proven(self) -> bool:
        return self.evidence in ("exact", "transplant")


class Shift(msgspec.Struct, frozen=True):
    """How a cell differs from the baseline."""

    repro: str
    case: str
    trend: Trend
    old: str
    new: str
    before: str
    after: str
    """The verdict on each of those TVMs, with its signature or reason."""

    @property
    def name(self) -> str:
        return case_name(self.repro, self.case)

    @property
    def in_tvm(self) -> bool:
        """Whether TVM's behaviour changed, and not only whether the case can tell."""
        return self.trend in ("broke", "changed", "fixed")


class Shard(msgspec.Struct, frozen=True):
    """Which part of a matrix a report holds."""

    number: int
    """From 1."""
    total: int


class Report(msgspec.Struct, frozen=True):
    """All that one command found."""

    schema: int = SCHEMA
    cells: tuple[Cell, ...] = ()
    bisections: tuple[Bisection, ...] = ()
    shifts: tuple[Shift, ...] = ()
    shard: Shard | None = None

    def columns(self) -> list[str]:
        return list(dict.fromkeys(cell.tvm for cell in self.cells))

    def rows(self) -> dict[str, dict[str, Cell]]:
        """For each case's name, its cell under each column."""
        rows: dict[str, dict[str, Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.name, {})[cell.tvm] = cell
        return rows

    def json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def case_name(repro: str, case: str) -> str:
    if repro.endswith(".py") and case != repro:
        return f"{repro}::{case}"
    return case if case == repro else f"{repro}/{case}"


def alike(cells: Iterable[Cell]) -> list[list[Cell]]:
    """A row's cells that have something to say, grouped by what they say."""
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        if said := remarks(cell):
            groups.setdefault((cell.verdict, *said), []).append(cell)
    return list(groups.values())


def remarks(cell: Cell) -> list[str]:
    shims = [f"shims: {', '.join(cell.shims)}"] if cell.shims else []
    build = [_BUILDS[cell.native]] if cell.native in _BUILDS else []
    return [
        *filter(None, [cell.signature, cell.stage and f"stage: {cell.stage}", cell.reason]),
        *cell.notes,
        *shims,
        *build,
    ]


def each_text(part: Part, change: Callable[[str], str]) -> Part:
    """A copy with every text in it changed."""

    def visit(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return type(value)(*map(visit, msgspec.structs.astuple(value)))
        if isinstance(value, tuple):
            return tuple(map(visit, value))
        return change(value) if type(value) is str else value

    return type(part)(*map(visit, msgspec.structs.astuple(part)))
