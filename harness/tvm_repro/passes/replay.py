"""Saves the module that went into a failing pass, with a script that runs only that pass on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import msgspec
import tomli_w

from tvm_repro.data import table
from tvm_repro.passes.failure import alike
from tvm_repro.passes.notes import Running, series_in
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.runs.jobs import Job, Outcome, Tool
from tvm_repro.runs.runner import Runner

SCRIPT = "replay.py"
MODULE = "module.json"
TEXT = "module.txt"


class Argument(msgspec.Struct, frozen=True):
    """A value that a pass or its context was given, as text or JSON."""

    kind: Literal["plain", "target", "object"]
    value: Any


class Maker(msgspec.Struct, frozen=True):
    """The call that makes a pass."""

    path: Annotated[str, msgspec.Meta(pattern=r"\Atvm(_tirx)?(\.[A-Za-z_]\w*)+\Z")]
    arguments: tuple[Argument, ...] = ()
    named: dict[Annotated[str, msgspec.Meta(pattern=r"\A\w+\Z")], Argument] = {}


class Input(msgspec.Struct, frozen=True):
    """A pass, and all that it was given."""

    name: str
    core: Literal["tvm", "tvm_tirx"]
    level: int
    json: str | None = None
    text: str | None = None
    maker: Maker | None = None
    required: list[str] = []
    disabled: list[str] = []
    config: dict[str, Argument] = {}
    target: Argument | None = None


@dataclass(frozen=True)
class Replay:
    """A saved pass, and how it fared when it ran alone."""

    input: Input | None
    outcome: Outcome | None = None
    """Of the script, if that fails as the case does."""
    reason: str | None = None
    """Why there is no script."""

    def files(self) -> list[File]:
        saved = {MODULE: self.input.json, TEXT: self.input.text} if self.input else {}
        script = [self.outcome.job.case.script] if self.outcome else []
        return [*script, *(File.of(name, text.encode()) for name, text in saved.items() if text)]


def find_replay(runner: Runner, plain: Outcome, running: Sequence[Running], cold: bool = True) -> Replay:
    """Replays the innermost running pass, or failing that the nearest around it that can be replayed."""
    inputs = saved_inputs(runner, plain.job, running)
    reasons = []
    for saved in reversed(inputs):
        if not saved.json:
            reasons.append("the module is over 24 MiB, or TVM cannot save it")
        elif not saved.maker:
            reasons.append(f"{saved.name} cannot be made outside the script")
        else:
            case = replay_case(plain.job.case, saved, saved.maker)
            outcome = runner.one(replace(plain.job, case=case, runs=1, cold=cold, stored=False))
            if alike(plain, outcome):
                return Replay(saved, outcome)
            seen = outcome.signature or outcome.reason or "it passes"
            reasons.append(f"{saved.name} alone does not fail alike on the saved module ({seen})")
    if not inputs:
        return Replay(None, reason="a second run did not reach the same pass")
    return Replay(inputs[-1], reason=reasons[0])


def saved_inputs(runner: Runner, job: Job, running: Sequence[Running]) -> list[Input]:
    """One for each pass, or none if the run took another course."""
    options = {"numbers": [each.number for each in running], "factories": table("stages")["factories"]}
    outcome = runner.one(replace(job, tool=Tool("pass_save", options), runs=1, cold=False, stored=False))
    inputs = list(series_in(outcome, "input", Input).values())
    return inputs if [each.name for each in inputs] == [each.name for each in running] else []


def replay_case(case: Case, saved: Input, maker: Maker) -> Case:
    """All that the run noted enters the script as literals."""
    core = saved.core
    readers = {
        "plain": "{!r}",
        "target": core + ".target.Target({!r})",
        "object": core + ".ir.load_json({!r})",
    }

    def literal(argument: Argument) -> str:
        return readers[argument.kind].format(argument.value)

    imported = case.metadata.imported or (None if case.trusted else case.location)
    metadata = msgspec.structs.replace(
        case.metadata, files=(MODULE,), imported=imported, test=None, compare=False, retarget=False
    )
    header = tomli_w.dumps({"tool": {"tvm-repro": msgspec.to_builtins(metadata)}})
    config = ", ".join(f"{key!r}: {literal(value)}" for key, value in saved.config.items())
    options = {"required_pass": saved.required, "disabled_pass": saved.disabled}
    context = [f"opt_level={saved.level}", *(f"{key}={names!r}" for key, names in options.items() if names)]
    if config:
        context.append(f"config={{{config}}}")
    scopes = [
        f"{core}.transform.PassContext({', '.join(context)})",
        *map(literal, filter(None, [saved.target])),
    ]
    arguments = [
        *map(literal, maker.arguments),
        *(f"{key}={literal(value)}" for key, value in maker.named.items()),
    ]
    packages = {"tvm", core, ".".join(maker.path.split(".")[:2])} - {"tvm.transform"}
    lines = [
        *(f"# {line}".rstrip() for line in ["/// script", *header.split("\n")[:-1], "///"]),
        "from pathlib import Path",
        "",
        *(f"import {package}" for package in sorted(packages)),
        "",
        f'module = {core}.ir.load_json(Path(__file__).with_name("{MODULE}").read_text("utf-8"))',
        f"with {', '.join(scopes)}:",
        f"    {maker.path}({', '.join(arguments)})(module)",
    ]
    script = File.of(SCRIPT, "\n".join([*lines, ""]).encode())
    return make_case(case.repro, script, (File.of(MODULE, (saved.json or "").encode()),))
