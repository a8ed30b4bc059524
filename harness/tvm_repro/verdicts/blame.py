"""Tells a failure of TVM from one of the script, of a renamed API or of the machine."""

import re

from tvm_repro import renames
from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.data import table
from tvm_repro.verdicts.observation import Chain, Frame, Observation, Raised
from tvm_repro.verdicts.signature import normalise, primary
from tvm_repro.verdicts.verdict import Judgement, Verdict

_BAD_CALL = re.compile(
    r"unexpected keyword argument|missing \d+ required|takes (from )?\d+ .*argument|multiple values for|"
    r"takes no arguments|missing a required argument|too many positional arguments|"
    r"'module' object is not callable"
)
_BAD_FFI_CALL = re.compile(r"Mismatched (type on argument|number of arguments)")
_MISSING_FUNCTION = re.compile(r"Cannot find global function|Operator \S+ is not registered")
_UNDEFINED_IN_TVMSCRIPT = re.compile(r"Undefined variable|name '\w+' is not defined")


def excuse_for(chain: Chain, source: str, crashed_once: bool = False) -> Judgement | None:
    """Why an exception says nothing about a bug. None when TVM, or the script's own check, raised it.

    `crashed_once` is for a case that states a crash: TVM may since have learnt to refuse the argument.
    """
    raised = primary(chain)
    summary = f"{raised.type}: {normalise(raised.message)}".removesuffix(": ")
    # An exception that the script handled long ago stays in the chain, so look no deeper than one cause.
    for each in chain[: chain.index(raised) + 1 + raised.explicit]:
        if found := _circumstance(f"{' '.join(each.types)}: {each.message}", each.frames):
            return Judgement(found.verdict, reason=f"{found.reason} ({summary})")
        if missing := _missing_package(each):
            return _invalid(f"it imports {missing!r}; add a package with --with, or a file to `files`")
    if removed := _removed(raised):
        return removed
    if reason := next(filter(None, (renames.suspected(source, e.type, e.message) for e in chain)), None):
        return Judgement(Verdict.INCOMPATIBLE, reason=reason)
    depth = _depth_in_tvm(raised.frames)
    if crashed_once and "Mismatched type on argument" in raised.message:
        return None
    if _lacks_api(raised, depth):
        return Judgement(Verdict.INCOMPATIBLE, reason=f"the script does not fit this TVM's API ({summary})")
    in_tvmscript = "DiagnosticError" in chain[0].types or "ParserError" in raised.types
    if in_tvmscript and _UNDEFINED_IN_TVMSCRIPT.search(raised.message):
        return _invalid(f"the script's TVMScript has a mistake ({summary})")
    if depth or is_check(raised):
        return None
    line = next(
        (f" at line {frame.line}" for frame in reversed(raised.frames) if frame.owner == "script"), ""
    )
    return _invalid(f"the script fails outside TVM{line} ({summary})")


def excuse_for_crash(observation: Observation, stated: bool) -> Judgement | None:
    """Why a crash says nothing about a bug. `stated` is whether the case expects this very crash."""
    if observation.signal == "SIGKILL":
        return Judgement(Verdict.LIMIT, reason="it was killed, most likely for lack of memory")
    if observation.signal in ("SIGXFSZ", "SIGXCPU"):
        return Judgement(Verdict.LIMIT, reason=f"it passed a limit ({observation.signal})")
    if observation.signal in ("SIGTERM", "SIGINT", "SIGHUP"):
        return Judgement(Verdict.ERROR, reason=f"something stopped it with {observation.signal}")
    if found := _circumstance(observation.output[-4000:], (), crash=True):
        return found
    stack = observation.stack
    if (
        stack
        and stack[-1].owner == "library"
        # ctypes calls whichever library it is told to.
        and not (stated and "/ctypes/" in stack[-1].file)
        and not _depth_in_tvm(stack)
        and "tvm::" not in observation.output
    ):
        return _invalid(f"it crashes outside TVM, in {stack[-1].file} ({observation.signal})")
    return None


def _circumstance(text: str, frames: tuple[Frame, ...], crash: bool = False) -> Judgement | None:
    for row in table("failures")["rows"]:
        placed = "at" not in row or any(frame.function in row["at"] for frame in frames)
        placed = placed and ("code" not in row or any(re.search(row["code"], f.code) for f in frames[-1:]))
        if placed and (row.get("crash") or not crash) and re.search(row["pattern"], text):
            return Judgement(Verdict(row["verdict"]), reason=row["reason"])
    return None


def _removed(raised: Raised) -> Judgement | None:
    """For a name that the script misses because TVM has dropped it."""
    if _lacks_api(raised, _depth_in_tvm(raised.frames)):
        missing = re.findall(r"'([\w.]+)'", raised.message)
        # `cannot import name 'relay' from 'tvm'` has the module last.
        name = ".".join(reversed(missing[:2]) if "import name" in raised.message else missing[:2])
        for row in table("removed")["rows"]:
            if name in row["names"]:
                reason = f"{row['what']} is in no wheel: TVM {row['last']} was the last to have it"
                return Judgement(Verdict.INCOMPATIBLE, reason=reason, last_release=row["last"])
    return None


def _missing_package(raised: Raised) -> str | None:
    package = (raised.subject or "").partition(".")[0]
    return package if "ModuleNotFoundError" in raised.types and package and not _is_tvm(package) else None


def _below_script(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    last = max((n for n, frame in enumerate(frames) if frame.owner in ("script", "tvmscript")), default=-1)
    return frames[last + 1 :]


def _depth_in_tvm(frames: tuple[Frame, ...]) -> int:
    """How far the failure lies inside TVM, in Python frames below the script's last; C++ adds one."""
    below = _below_script(frames)
    python = sum(frame.owner == "tvm" for frame in below)
    return python + any(frame.owner == "native" and "tvm" in frame.file + frame.function for frame in below)


def _lacks_api(raised: Raised, depth: int) -> bool:
    last = raised.frames[-1] if raised.frames else None
    from_tvmscript = last is not None and last.owner == "tvmscript"
    if {"AttributeError", "ImportError"} & set(raised.types):
        # A module or an object may refuse a name from its own `__getattr__`, and a finder from `find_spec`.
        below = [frame.function for frame in _below_script(raised.frames) if frame.owner != "library"]
        asked = [bool(re.search("__getattr|find_spec", function)) for function in below]
        if not below:
            return _is_tvm(raised.subject) and any(f.owner in ("script", "tvmscript") for f in raised.frames)
        return all(asked) or (asked[0] and raised.explicit and "<module>" not in below)
    if "TypeError" in raised.types and _BAD_CALL.search(raised.message):
        # A decorator passes the script's arguments on as they came.
        callers = [frame for frame in raised.frames if not frame.file.endswith("/inspect.py")]
        forwarded = bool(callers) and depth <= 2 and bool(re.search(r"\*\*\w*kw", callers[-1].code))
        return from_tvmscript or forwarded or (not depth and _is_tvm(raised.subject))
    if "TypeError" in raised.types and _BAD_FFI_CALL.search(raised.message):
        # At most a thin wrapper lies between, so the arguments were the script's.
        return depth <= 2 and not any(frame.file.endswith(".cc") for frame in raised.frames)
    return depth <= 3 and bool(_MISSING_FUNCTION.search(raised.message))


def is_check(raised: Raised) -> bool:
    """Whether the script chose to fail, by itself or through a testing helper."""
    if "SystemExit" in raised.types:
        return not any(frame.file.endswith("argparse.py") for frame in raised.frames)
    if not raised.frames or raised.frames[-1].owner == "script":
        return raised.explicit
    return bool({"AssertionError", "Failed"} & set(raised.types)) and bool(
        re.search(r"/testing/|_pytest/|unittest/", raised.frames[-1].file)
    )


def _is_tvm(module: str | None) -> bool:
    return (module or "").partition(".")[0] in TVM_PACKAGES


def _invalid(reason: str) -> Judgement:
    return Judgement(Verdict.INVALID, reason=reason)
