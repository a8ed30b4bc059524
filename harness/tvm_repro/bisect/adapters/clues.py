"""Gathers, from runs of a case at the ends of a range, the lines and files that bear on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tvm_repro.bisect.adapters.hosts import spec_of
from tvm_repro.bisect.core.probes import Target
from tvm_repro.bisect.ranking.lines import Coverage, Function
from tvm_repro.bisect.ranking.suspects import EndClues, Sign
from tvm_repro.bisect.ranking.words import phrases_of
from tvm_repro.history.repository import History
from tvm_repro.passes.locate import passes_run, stage_of
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.runs.coverage import TRACING, FunctionRun, functions_run
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.runner import Runner
from tvm_repro.verdicts.observation import Frame

_NATIVE_PATH = re.compile(r"\b(?:src|include)/[\w/.-]+\.(?:cc|h)\b")
_NAME = re.compile(r"\w{3,80}", re.ASCII)
_IMPORT_HOOKS = ("find_spec", "create_module", "exec_module", "__getattr__")
_HANG_SECONDS = 5
"""A case that hangs has run nearly all its lines by then."""
_ORDINARY = b"""\
import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 4), "float32")) -> R.Tensor((2, 4), "float32"):
        with R.dataflow():
            y = R.nn.relu(x)
            R.output(y)
        return y


x = relax.Var("x", Module["main"].params[0].struct_info)
builder = relax.BlockBuilder()
with builder.function("main", [x]):
    with builder.dataflow():
        y = builder.emit_output(builder.emit(relax.op.nn.relu(x)))
    builder.emit_func_output(y)
relax.const(1.0), builder.get().script()
module = relax.transform.LegalizeOps()(Module)
tvm.ir.assert_structural_equal(module, module)
machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
machine["main"](tvm.runtime.tensor(np.ones((2, 4), "float32"))).numpy()
"""
"""Does what nearly every script does, so that what it runs says nothing of any one case."""


def python_clues(runner: Runner, case: Case, ends: Sequence[Target]) -> list[tuple[EndClues, set[str]]]:
    """For each end its clues, and the C++ functions that the case alone calls there."""
    plain = runner.all([Job(case, spec_of(end)) for end in ends])
    ordinary = make_case("ordinary", File.of("ordinary.py", _ORDINARY))
    jobs = [replace(each.job, tool=TRACING, timeout=_HANG_SECONDS if hangs(each) else None) for each in plain]
    traced = runner.all([*jobs, *(Job(ordinary, each.job.spec, tool=TRACING) for each in plain)])
    found = []
    for outcome, own, usual in zip(plain, map(_run, traced), map(_run, traced[len(ends) :]), strict=False):
        coverage = _coverage(own)
        failing = [frame for frame in _frames(outcome) if frame.owner == "tvm"]
        clues = EndClues(
            coverage,
            ordinary={
                **_coverage(usual),
                **{each: coverage[each] for each in coverage if _is_plumbing(each)},
            },
            traceback=frozenset(each for each in coverage if any(_is_in(each, coverage, f) for f in failing)),
            message=outcome.signature.message if outcome.signature else "",
        )
        found.append((clues, _packed(own) - _packed(usual)))
    return found


def native_files(
    runner: Runner, history: History, job: Job, commit: str, packed: Iterable[str]
) -> dict[Sign, frozenset[str]]:
    """`commit` is the one that the job's TVM was made from, or one near it."""

    def holding(names: Iterable[str]) -> frozenset[str]:
        # C++ registers a function or a pass under a string such as "relax.op.reshape".
        endings = {name.rpartition(".")[2] for name in names}
        patterns = [f'{start}{name}"' for name in endings if _NAME.fullmatch(name) for start in '."']
        return frozenset(match.path for match in history.grep(commit, patterns, ["src"]))

    plain = runner.one(job)
    if hangs(plain):
        return {Sign.NATIVE: holding(packed)}
    files = {Sign.NATIVE: holding(packed), Sign.PASS: holding(passes_run(runner, job))}
    if plain.signature:
        files[Sign.FAILING_PASS] = holding(filter(None, [stage_of(runner, job)]))
        last = plain.observations[-1]
        # Only a crash has its frames in the output, which otherwise names the files of mere warnings.
        places = [last.output if last.signal else "", *(frame.file for frame in _frames(plain))]
        phrases = phrases_of(plain.signature.message)[:1]
        raising = [match.path for match in history.grep(commit, phrases, ("src", "include"))]
        files[Sign.FAILING_FILE] = frozenset([*_NATIVE_PATH.findall("\n".join(places)), *raising])
    return files


def hangs(outcome: Outcome) -> bool:
    return any(observation.stopped == "time" for observation in outcome.observations)


def _run(outcome: Outcome) -> list[FunctionRun]:
    return functions_run(outcome.observations[-1]) if outcome.observations else []


def _coverage(functions: Iterable[FunctionRun]) -> Coverage:
    lines: dict[Function, set[int]] = defaultdict(set)
    for each in functions:
        lines[Function(each.path, each.name.partition(".<locals>")[0])].update([each.first_line, *each.lines])
    # A lambda outside any function may be one of many in its file.
    return {function: frozenset(ran) for function, ran in lines.items() if "<" not in function.name}


def _is_plumbing(function: Function) -> bool:
    """pytest's hooks and Python's import hooks run for every test, and for any import."""
    return function.path.endswith("/testing/plugin.py") or function.name.endswith(_IMPORT_HOOKS)


def _packed(functions: Iterable[FunctionRun]) -> set[str]:
    return {name for function in functions for name in function.packed}


def _frames(outcome: Outcome) -> Iterator[Frame]:
    for observation, judgement in zip(outcome.observations, outcome.judgements, strict=True):
        if judgement.signature:
            yield from observation.stack
            yield from (frame for raised in observation.raised for frame in raised.frames)
            return


def _is_in(function: Function, coverage: Coverage, frame: Frame) -> bool:
    in_file = f"/{frame.file}".endswith(function.path.removeprefix("python"))
    return in_file and frame.line in coverage[function]
