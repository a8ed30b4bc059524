"""Reads the fork server's reply as plain data. Much of it comes from the case, which may be a stranger's."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.errors import MachineError
from tvm_repro.verdicts.observation import Caught, Chain, Compared, Crash, Frame, Intent, Observation

_STACK_LINE = re.compile(r'^  File "(.*)", line (\d+) in (.*)', re.MULTILINE)
_MOST_OF_A_KIND = 200
_Place = tuple[int, int]
# faulthandler's words.
_SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Floating": "SIGFPE",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
}


class _Report(msgspec.Struct):
    """The values of each event of the agent's report, in the order of their coming."""

    started: list[bool]
    agent_error: list[str]
    raised: list[Chain]
    exit: list[tuple[Frame, ...]]
    caught: list[tuple[str, int, Caught | None]]
    """An exception's name, how many places it has reached, and what is to be said of the last."""
    marked: list[list[_Place]]
    ran: list[_Place]
    tests: list[int]
    skipped: list[str]
    began: list[int]
    ended: list[int]
    crashed: list[str]
    compared: list[Compared]
    target: list[Annotated[str, msgspec.Meta(pattern=r"\A\w{1,20}\Z")]]
    lent: list[bool]
    shim: list[str]
    note: list[tuple[str, Any]]


_EVENTS = _Report.__struct_fields__


class Reply(msgspec.Struct):
    """The fork server's answer to one request."""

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
    try:
        # What follows the last newline was cut off by a kill.
        for line in scrub(reply.report).split("\n")[:-1]:
            name, value = msgspec.json.decode(line, type=tuple[str, Any])
            events[name].append(value)
        report = msgspec.convert(events, _Report)
    except (msgspec.DecodeError, KeyError, RecursionError):
        raise MachineError("the case wrote over its own report, or the report is too large") from None
    if report.agent_error or not (report.started or reply.stopped or reply.status < 0):
        detail = "\n".join(report.agent_error) or reply.output
        last = detail.strip().rpartition("\n")[2]
        raise MachineError(f"the script could not be started: {last}\n{detail}")
    if reply.stopped == "stall":
        raise MachineError("the machine was too busy to give the case its time")
    # Forks dump their stacks where their parent does.
    dumps = re.split("(?m)^(?=Fatal Python error: )", scrub(reply.stack))
    own = dumps.pop() if reply.status < 0 and not reply.stopped else dumps[-1] if reply.stopped else ""
    stopped = reply.stopped or ("disk" if reply.disk_full and reply.status else None)
    return Observation(
        status=reply.status,
        seconds=round(reply.seconds, 3),
        output=scrub(reply.output),
        truncated=reply.truncated,
        stopped=stopped,
        raised=report.raised[-1] if report.raised else (),
        caught=_last_reports(report),
        stack=_stack(own),
        shims=tuple(dict.fromkeys(report.shim[:_MOST_OF_A_KIND])),
        notes=dict(report.note),
        cold=cold,
        tests=max(report.tests, default=None),
        missed=tuple(sorted(set(report.marked[0]) - set(report.ran))) if report.marked else None,
        exit=report.exit[-1] if report.exit else (),
        skipped=tuple(report.skipped[:_MOST_OF_A_KIND]),
        crashes=tuple(
            Crash(signal, _stack(dump.partition("\n\nExtension modules")[0]))
            for dump in [*dumps, *report.crashed][:_MOST_OF_A_KIND]
            for words, signal in _SIGNALS.items()
            if dump.startswith(f"Fatal Python error: {words}")
        ),
        compared=tuple(dict.fromkeys(report.compared[:_MOST_OF_A_KIND])),
        target=report.target[-1] if report.target else None,
        lent=bool(report.lent),
        unfinished=len(set(report.began) - set(report.ended)),
        waited=round(reply.waited, 3),
    )


def _last_reports(report: _Report) -> tuple[Caught, ...]:
    """Each exception, where it ended."""
    last: dict[str, tuple[int, Caught | None]] = {}
    for name, hops, caught in report.caught:
        if name not in last or last[name][0] < hops:
            last[name] = hops, caught
    counts: Counter[Intent] = Counter()
    kept = []
    for _, caught in last.values():
        if caught and caught.chain and counts[caught.intent] < _MOST_OF_A_KIND:
            counts[caught.intent] += 1
            kept.append(caught)
    return tuple(kept)


def _stack(dump: str) -> tuple[Frame, ...]:
    """The main thread's frames in a dump by faulthandler, which lists that thread last."""
    frames = []
    for file, line, function in reversed(
        _STACK_LINE.findall(dump.rpartition("(most recent call first):")[2])
    ):
        if set(file.split("/")[:-1]).intersection(TVM_PACKAGES):
            frames.append(Frame(file, int(line), function, "tvm"))
        elif not file.startswith("agent/"):
            library = file.startswith(("/", "<", "site-packages/", "lib/")) and file != "<command>"
            frames.append(Frame(file, int(line), function, "library" if library else "script"))
    return tuple(frames)
