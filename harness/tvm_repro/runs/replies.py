"""Reads the fork server's reply as plain data. Much of it comes from the case, which may be a stranger's."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.errors import MachineError
from tvm_repro.verdicts.observation import Caught, Chain, Frame, Observation

_STACK_LINE = re.compile(r'^  File "(.*)", line (\d+) in (.*)', re.MULTILINE)
_EVENTS = ("started", "raised", "caught", "shim", "tests", "agent_error")
_MOST_EVENTS = 100


class Reply(msgspec.Struct):
    ready: bool = False
    error: str | None = None
    status: int = 0
    stopped: Literal["time", "memory", "processes", "stall"] | None = None
    seconds: float = 0
    waited: float = 0
    output: str = ""
    truncated: bool = False
    report: str = ""
    stack: str = ""
    disk_full: bool = False
    home: str = ""
    clean: bool = True


def observation_from(reply: Reply, folders: Mapping[str, str], cold: bool) -> Observation:
    """`folders` maps paths of this machine to the names that stand for them."""
    names = {**folders, f"{reply.home}/": ""}
    paths = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def scrub(text: str) -> str:
        return paths.sub(lambda path: names[path[0]], text)

    events: dict[str, list[Any]] = {name: [] for name in _EVENTS}
    notes: dict[str, Any] = {}
    try:
        # What follows the last newline was cut off by a kill.
        for line in scrub(reply.report).split("\n")[:-1]:
            name, value = msgspec.json.decode(line, type=tuple[str, Any])
            if name == "note":
                notes.update([msgspec.convert(value, tuple[str, Any])])
            elif len(events[name]) < _MOST_EVENTS:
                events[name].append(value)
        raised = msgspec.convert(events["raised"][-1], Chain) if events["raised"] else ()
        caught = tuple(each for each in msgspec.convert(events["caught"], list[Caught]) if each.chain)
        shims = msgspec.convert(events["shim"], tuple[str, ...])
        tests = max(msgspec.convert(events["tests"], list[int]), default=None)
    except (msgspec.DecodeError, KeyError, RecursionError):
        raise MachineError("the case wrote over its own report, or the report is too large") from None
    if events["agent_error"] or not (events["started"] or reply.stopped or reply.status < 0):
        detail = "\n".join(map(str, events["agent_error"])) or reply.output
        last = detail.strip().rpartition("\n")[2]
        raise MachineError(f"the script could not be started: {last}\n{detail}")
    if reply.stopped == "stall":
        raise MachineError("the machine was too busy to give the case its time")
    stopped = reply.stopped or ("disk" if reply.disk_full and reply.status else None)
    return Observation(
        status=reply.status,
        seconds=round(reply.seconds, 3),
        output=scrub(reply.output),
        truncated=reply.truncated,
        stopped=stopped,
        raised=raised,
        caught=caught,
        stack=_stack(scrub(reply.stack)),
        shims=shims,
        notes=notes,
        cold=cold,
        tests=tests,
        waited=round(reply.waited, 3),
    )


def _stack(dump: str) -> tuple[Frame, ...]:
    """The main thread's frames in a dump by faulthandler, which lists that thread last."""
    frames = []
    for file, line, function in reversed(
        _STACK_LINE.findall(dump.rpartition("(most recent call first):")[2])
    ):
        if set(file.split("/")[:-1]).intersection(TVM_PACKAGES):
            frames.append(Frame(file, int(line), function, "tvm"))
        elif not file.startswith("agent/"):
            frames.append(
                Frame(file, int(line), function, "library" if re.search("[/<]", file) else "script")
            )
    return tuple(frames)
