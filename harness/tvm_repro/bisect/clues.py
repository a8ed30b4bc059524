"""Gathers, from runs of a case, the files and functions that bear on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tvm_repro.bisect.suspects import Clue, Kind
from tvm_repro.history.paths import PACKAGE
from tvm_repro.history.repository import History
from tvm_repro.passes.locate import passes_run, stage_of
from tvm_repro.runs.coverage import TRACING, functions_run
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.runner import Runner

_NATIVE_PATH = re.compile(r"\b(?:src|include)/[\w/.-]+\.(?:cc|h)\b")
_CALLED = re.compile(r"(\w+)\(")
_NAME = re.compile(r"\w{3,80}", re.ASCII)
_PHRASE = re.compile("[A-Za-z][A-Za-z ]{15,40}")


def gather(runner: Runner, history: History, job: Job, commit: str) -> Iterator[Clue]:
    """`commit` is the one that the job's TVM was made from."""

    def holding(kind: Kind, names: Iterable[str], *folders: str) -> Iterator[Clue]:
        # C++ registers a function or a pass under a string such as "relax.op.reshape".
        endings = {name.rpartition(".")[2] for name in names}
        patterns = [f'{start}{name}"' for name in endings if _NAME.fullmatch(name) for start in '."']
        return (Clue(kind, match.path) for match in history.grep(commit, patterns, folders))

    plain, traced = runner.all([job, replace(job, tool=TRACING)])
    yield from _in_traceback(plain)
    packed: set[str] = set()
    for each in (each for observation in traced.observations[:1] for each in functions_run(observation)):
        yield from (Clue(Kind.FUNCTION, each.path, each.name.rpartition(".")[2]), Clue(Kind.FILE, each.path))
        packed.update(each.packed)
    yield from holding(Kind.NATIVE, packed, "src")
    yield from holding(Kind.PASS, passes_run(runner, job), "src")
    if plain.signature:
        yield from holding(Kind.FAILING_PASS, filter(None, [stage_of(runner, job)]), "src", PACKAGE)
        phrases = _PHRASE.findall(plain.signature.message)[:1]
        matches = history.grep(commit, phrases, ("src", "include", PACKAGE))
        yield from (Clue(Kind.MESSAGE, match.path) for match in matches)


def _in_traceback(outcome: Outcome) -> Iterator[Clue]:
    for observation, judgement in zip(outcome.observations, outcome.judgements, strict=True):
        if not judgement.signature:
            continue
        frames = [*observation.stack, *(frame for raised in observation.raised for frame in raised.frames)]
        for frame in frames:
            if frame.owner == "tvm":
                path = f"{PACKAGE}/{f'/{frame.file}'.rpartition('/tvm/')[2]}"
                yield from (Clue(Kind.FAILING_FUNCTION, path, frame.function), Clue(Kind.FAILING_FILE, path))
            elif (found := _NATIVE_PATH.search(frame.file)) and (name := _CALLED.search(frame.function)):
                yield Clue(Kind.FAILING_FUNCTION, found[0], name[1])
        native = "\n".join([observation.output, *(frame.file for frame in frames)])
        yield from (Clue(Kind.FAILING_FILE, path) for path in _NATIVE_PATH.findall(native))
        return
