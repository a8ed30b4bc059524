"""Finds where the IR of two runs first differs. Pure."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from typing import Literal

from tvm_repro.data import table
from tvm_repro.passes.trace import Event, Trace, is_pipeline

_MOST_EVENTS = 4000


@dataclass(frozen=True)
class Divergence:
    """The first point at which two traces differ."""

    kind: Literal["input", "after", "unmatched", "none", "unknown"]
    """`input`: what is handed to a pass differs. `unmatched`: only one run has the pass."""
    name: str | None = None
    old: str = ""
    new: str = ""
    reason: str | None = None

    def diff(self, old: str, new: str) -> str:
        return "".join(unified_diff(self.old.splitlines(True), self.new.splitlines(True), old, new))


@dataclass(frozen=True)
class _Step:
    event: Event
    text: str | None

    @property
    def key(self) -> tuple[str, str]:
        # A pass keeps its name when it moves, as from `tir.` to `s_tir.`.
        return self.event.when, self.event.name.rpartition(".")[2]


def diverge(old: Trace, new: Trace, finished: bool = True) -> Divergence:
    """`finished` is False if TVM stopped a run, whose later passes are then missing for that reason."""
    sides = olds, news = _steps(old), _steps(new)
    if not (olds and news):
        return Divergence("unknown", reason=f"no pass runs on the {'new' if olds else 'old'} TVM")
    old_keys, new_keys = ([step.key for step in side[:_MOST_EVENTS]] for side in sides)
    matcher = SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    unmatched: list[str] = []
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        if tag != "equal":
            unmatched += [*_changing(olds, start, end), *_changing(news, other_start, other_end)]
            continue
        for one, other in zip(olds[start:end], news[other_start:other_end], strict=True):
            name = other.event.name
            if one.text is None or other.text is None:
                return Divergence(
                    "unknown", name, reason=f"the IR at {name} is too large, or cannot be printed"
                )
            if one.text != other.text:
                if unmatched:
                    return Divergence("unmatched", unmatched[0], one.text, other.text)
                return Divergence(
                    "after" if one.event.when == "after" else "input", name, one.text, other.text
                )
            unmatched = []
    if max(map(len, sides)) > _MOST_EVENTS:
        return Divergence(
            "unknown", reason=f"the first {_MOST_EVENTS // 2} passes agree, and no more are compared"
        )
    if finished and unmatched and olds[-1].text != news[-1].text:
        return Divergence("unmatched", unmatched[0], olds[-1].text or "", news[-1].text or "")
    if finished or olds[-1].key == news[-1].key:
        return Divergence("none")
    shorter, side = (olds, "old") if len(olds) < len(news) else (news, "new")
    last = shorter[-1].event
    where = f"{'in' if last.when == 'before' else 'after'} {last.name}"
    return Divergence("none", reason=f"the run on the {side} TVM ends {where}")


def _steps(trace: Trace) -> list[_Step]:
    """Leaves out what a pass runs for its own ends, such as FoldConstant's compiling of kernels."""
    texts = {digest: each.text and _respelled(each.text) for digest, each in trace.modules.items()}
    steps = []
    around: list[str] = []
    for event in trace.events:
        around[event.depth :] = [event.name]
        if all(map(is_pipeline, around[:-1])):
            steps.append(_Step(event, texts[event.module]))
    return steps


def _changing(steps: list[_Step], start: int, end: int) -> list[str]:
    """The passes among some steps that changed the module."""
    return [
        steps[at].event.name
        for at in range(max(start, 1), end)
        if steps[at].event.when == "after" and steps[at].text != steps[at - 1].text
    ]


def _respelled(text: str) -> str:
    for pattern, spelling in table("stages")["spellings"]:
        text = re.sub(pattern, spelling, text)
    return text.strip() + "\n"
