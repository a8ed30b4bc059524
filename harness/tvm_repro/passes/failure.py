"""What an outcome's own traceback says about where TVM failed. Pure."""

import ast
import math
import re
from dataclasses import dataclass, replace

from tvm_repro.agent.outline import LARGEST_SOURCE
from tvm_repro.data import table
from tvm_repro.runs.jobs import Outcome
from tvm_repro.verdicts import signature
from tvm_repro.verdicts.observation import Frame, Observation, Raised
from tvm_repro.verdicts.verdict import Signature, Verdict

RUN_TIME = "at run time"
_LEAST_SECONDS = 10


@dataclass(frozen=True)
class Failure:
    """A failed run, and where its traceback places it."""

    observation: Observation
    raised: Raised | None
    """None for a crash, a hang or a wrong output."""
    stage: str | None
    """Where it lies, if outside any pass."""
    in_pass: bool
    """Whether a pass may have been running. Only an instrumented run can name it."""

    @property
    def hang(self) -> bool:
        return self.observation.stopped == "time"

    @property
    def own_check(self) -> bool:
        """Whether TVM ran to the end, and the script disliked the result."""
        if self.raised:
            return not (self.in_pass or self.stage or any(map(_is_tvm_at_work, self.raised.frames)))
        return self.observation.status >= 0 and not self.hang


def failure_of(outcome: Outcome) -> Failure | None:
    """None unless every run failed or hung."""
    if outcome.verdict not in (Verdict.BUG, Verdict.DIFFERENT, Verdict.TIMEOUT):
        return None
    observation = outcome.observations[-1]
    chains = filter(None, [observation.raised, *(caught.chain for caught in observation.caught)])
    candidates = map(signature.primary, chains)
    raised = next((each for each in candidates if signature.of_exception(each) == outcome.signature), None)
    frames = raised.frames if raised else observation.stack
    places = [f"{frame.file} {frame.function}" for frame in frames if frame.owner in ("tvm", "native")]
    facts = table("stages")
    # TVM's handler of segfaults can hide the Python stack.
    if any(re.search(facts["pass"], place) for place in places) or (observation.signal and not frames):
        return Failure(observation, raised, None, True)
    rows = (row for row in facts["rows"] if any(re.search(row["pattern"], place) for place in places))
    stage = next((row["stage"] for row in rows), None)
    if not stage and _in_compiled_code(frames, outcome, bool(raised)):
        stage = RUN_TIME
    return Failure(observation, raised, stage, False)


def outside_stages() -> list[str]:
    """The stages that are not the name of a pass."""
    return [row["stage"] for row in table("stages")["rows"]]


def alike(first: Outcome, second: Outcome) -> bool:
    """Whether both fail, and in the same way."""
    one, other = failure_of(first), failure_of(second)
    if not (one and other):
        return False
    if one.hang or other.hang:
        return (one.hang, one.stage, one.in_pass) == (other.hang, other.stage, other.in_pass)
    return first.signature == second.signature or (
        one.in_pass and other.in_pass and _unplaced(first.signature) == _unplaced(second.signature)
    )


def patience(outcome: Outcome) -> float | None:
    """A time limit for variants of a case, since one may hang where the case does not."""
    run = outcome.observations[-1]
    return outcome.job.timeout if run.stopped else max(_LEAST_SECONDS, math.ceil(5 * run.seconds))


def _unplaced(found: Signature | None) -> Signature | None:
    """Without the script's line, which stands for the place when a pass leaves no frame."""
    return replace(found, place="") if found and found.place.startswith("`") else found


def _is_tvm_at_work(frame: Frame) -> bool:
    return frame.owner in ("tvm", "native") and "tvm/testing/" not in frame.file


def _in_compiled_code(frames: tuple[Frame, ...], outcome: Outcome, raised: bool) -> bool:
    """A call such as `vm["main"](x)` leaves no Python frame of TVM's, so the script's line must tell."""
    python = [frame for frame in frames if frame.owner != "native"]
    case = outcome.job.case
    if not python or python[-1].file != case.script.name or (raised and frames[-1].owner != "native"):
        return False
    nodes = list(ast.walk(ast.parse(case.source))) if len(case.source) <= LARGEST_SOURCE else []
    named = {
        target.id
        for node in nodes
        if isinstance(node, ast.Assign) and _is_lookup(node.value)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    return any(
        isinstance(node, ast.Call)
        and node.lineno == python[-1].line
        and (_is_lookup(node.func) or (isinstance(node.func, ast.Name) and node.func.id in named))
        for node in nodes
    )


def _is_lookup(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "value", None), str)
