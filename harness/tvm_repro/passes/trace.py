"""The modules that went into and came out of each pass of one run."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from tvm_repro.data import table
from tvm_repro.passes.notes import series_in
from tvm_repro.runs.jobs import Job, Outcome, Tool


class Event(msgspec.Struct, frozen=True):
    """A pass that starts or ends."""

    when: Literal["before", "after"]
    name: str
    number: int
    depth: int
    module: str
    """Its digest."""


class Module(msgspec.Struct, frozen=True):
    """What was noted of one module."""

    problem: str | None = None
    """What TVM's own checks say is wrong with it."""
    text: str | None = None


class IllFormed(msgspec.Struct, frozen=True):
    """What is wrong with a pass's input, and where that began."""

    problem: str
    after: str | None
    """The pass that made it so. None if no pass was seen to."""
    following: str | None = None
    """With no `after`: the last pass to end before the module appeared. None if it is the first module."""


@dataclass(frozen=True)
class Trace:
    """The passes of one run, with each module under its digest."""

    events: tuple[Event, ...]
    modules: dict[str, Module]

    @classmethod
    def of(cls, outcome: Outcome) -> "Trace":
        modules = series_in(outcome, "module", Module)
        events = series_in(outcome, "event", Event).values()
        return cls(tuple(event for event in events if event.module in modules), modules)

    def effective(self) -> set[str]:
        """The passes that changed their module at least once, or did not finish."""
        inputs = {event.number: event for event in self.events if event.when == "before"}
        outputs = {event.number: event.module for event in self.events if event.when == "after"}
        return {event.name for number, event in inputs.items() if outputs.get(number) != event.module}

    def ill_formed(self, name: str, number: int) -> IllFormed | None:
        """What is wrong with the input of a pass, and since when."""
        inputs: dict[int, str] = {}
        running: list[Event] = []
        origins: dict[str, IllFormed] = {}
        previous: Event | None = None
        for event in self.events:
            del running[event.depth :]
            if event.when == "before":
                inputs[event.number] = event.module
            if problem := self.modules[event.module].problem:
                problem = problem.strip().partition("\n")[0]
                # A pass that was given an ill-formed module only hands the fault on.
                if event.when == "after":
                    given = origins.get(inputs.get(event.number, ""))
                    origin = given or IllFormed(problem, event.name)
                else:
                    origin = _origin_of_input(problem, origins, running, previous)
                origins.setdefault(event.module, msgspec.structs.replace(origin, problem=problem))
                if (event.name, event.number) == (name, number):
                    return origins[event.module]
            if event.number == number:
                break
            if event.when == "before":
                running.append(event)
            previous = event
        return None


def _origin_of_input(
    problem: str, origins: dict[str, IllFormed], running: list[Event], previous: Event | None
) -> IllFormed:
    """For a module that no pass gave back: TVM cuts modules up between passes, and makes new ones in them."""
    if same := [each for each in origins.values() if each.problem == problem]:
        return same[-1]
    if running:
        return origins.get(running[-1].module) or IllFormed(problem, running[-1].name)
    return IllFormed(problem, None, following=previous.name if previous else None)


def tracing(job: Job, *, texts: bool = False, until: int | None = None) -> Job:
    """With `until`, each module up to the input of that pass is checked, and the run ends there."""
    checks = table("stages")["checks"] if until is not None else []
    tool = Tool("pass_trace", {"texts": texts, "checks": checks, "until": until})
    return replace(job, tool=tool, runs=1, cold=False, stored=job.stored and not texts)


def is_pipeline(name: str) -> bool:
    return bool(re.search(table("stages")["pipelines"], name))
