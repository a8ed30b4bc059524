"""The verdicts, and what comes with one."""

from dataclasses import dataclass, field
from enum import StrEnum

from tvm_repro import agent


class Verdict(StrEnum):
    """What a case says about one TVM. docs/repros.md defines each."""

    PASS = "pass"
    BUG = "bug"
    DIFFERENT = "different"
    INCOMPATIBLE = "incompatible"
    INVALID = "invalid"
    FLAKY = "flaky"
    TIMEOUT = "timeout"
    LIMIT = "limit"
    UNBUILDABLE = "unbuildable"
    CONFLICT = "conflict"
    ERROR = "error"

    @property
    def answers(self) -> bool:
        """Whether it says how TVM behaves."""
        return self in (Verdict.PASS, Verdict.BUG, Verdict.DIFFERENT, Verdict.FLAKY)


@dataclass(frozen=True)
class Signature:
    """A failure's name, which stays the same across versions and machines."""

    kind: str = field(compare=False)
    """The exception's class or the signal. TVM changes the class of a failure that stays the same."""
    message: str
    place: str
    family: str = ""
    """The kind again, where too little else tells failures apart."""

    def __str__(self) -> str:
        text = f"{self.kind}: {self.message}" if self.message else self.kind
        return f"{text} at {self.place}" if self.place else text


class Check(StrEnum):
    """What TVM's numbers were compared with, where the script does not check them itself."""

    OUTPUT = "output"
    ONNXRUNTIME = "onnxruntime"
    ONNX = "onnx"
    TORCH = "torch"


_CHECK_NOTES = {
    Check.OUTPUT: "checked by what it prints",
    Check.ONNXRUNTIME: "checked against ONNX Runtime on the same inputs",
    Check.ONNX: "checked against ONNX's reference evaluator on the same inputs",
    Check.TORCH: "checked against torch on the same inputs",
}
STAND_IN_TARGET = agent.STAND_IN_TARGET


@dataclass(frozen=True)
class Judgement:
    """A verdict, with the failure or the reason behind it."""

    verdict: Verdict
    signature: Signature | None = None
    reason: str | None = None
    check: Check | None = None
    target: str | None = None
    """For a script that asks for a GPU: the target that really ran, or that it failed to compile for."""
    last_release: str | None = None
    """For a script that uses an API which TVM removed: the last release that had it."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The check and the target, as a cell states them."""
        notes = [_CHECK_NOTES[self.check]] if self.check else []
        if self.target == STAND_IN_TARGET:
            notes.append("run on llvm, in place of the GPU that it asks for")
        elif self.target:
            notes.append(f"compiled for {self.target}, which takes no GPU")
        return tuple(notes)
