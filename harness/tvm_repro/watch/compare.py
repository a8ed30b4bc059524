"""What an outcome means for the baseline. Pure."""

from msgspec.structs import replace

from tvm_repro.reports.model import Trend
from tvm_repro.repros.case import Case
from tvm_repro.runs.jobs import Outcome
from tvm_repro.store.keys import key_of
from tvm_repro.verdicts.verdict import Verdict
from tvm_repro.watch.baseline import Answer, Entry


def entry_for(outcome: Outcome) -> Entry | None:
    """None for an `error`, which says nothing about the case or TVM."""
    if outcome.verdict is Verdict.ERROR:
        return None
    case = outcome.job.case
    entry = Entry(_digest(case), inputs=_inputs(case))
    if not outcome.verdict.answers:
        return replace(entry, lapse=outcome.verdict)
    signature = str(outcome.signature) if outcome.signature else None
    return replace(entry, answer=Answer(_pinned(outcome), outcome.verdict, signature, _failure(outcome)))


def compare(old: Entry | None, new: Entry | None) -> tuple[Trend | None, Entry | None]:
    """What there is to report, and the entry to keep."""
    if not old or not new or is_edited(old, new):
        return None, new or old
    if not new.answer:
        stale = new.lapse in (Verdict.INCOMPATIBLE, Verdict.INVALID)
        trend: Trend = "stale" if stale else "unanswered"
        return (trend if new.lapse != old.lapse else None), replace(old, lapse=new.lapse, inputs=new.inputs)
    if not old.answer or old.answer.failure == new.answer.failure:
        return ("revived" if old.lapse else None), new
    return ("fixed" if not new.answer.failure else "changed" if old.answer.failure else "broke"), new


def is_edited(old: Entry, new: Entry) -> bool:
    return old.script != new.script or old.inputs not in (None, new.inputs)


def may_be_edited(old: Entry, new: Entry) -> bool:
    """Whether a difference between two answers could come from the case, and not from TVM."""
    if not (old.answer and new.answer) or old.answer.failure == new.answer.failure:
        return False
    return is_edited(old, new) or old.inputs is None


def _inputs(case: Case) -> str:
    return key_of([(file.name, file.digest) for file in case.files], case.requirements)[:12]


def _digest(case: Case) -> str:
    """Of the code and what it expects, so that a new title, comment or line end is no edit."""
    code = [line.rstrip() for line in case.source.splitlines() if line.strip() and not line.startswith("#")]
    return key_of(code, case.metadata.expected)[:12]


def _pinned(outcome: Outcome) -> str:
    spec, recipe = outcome.job.spec, outcome.recipe
    if recipe and recipe.commit and ":" in spec.name:
        return f"git:{recipe.commit}{str(spec).removeprefix(spec.name)}"
    return str(spec)


def _failure(outcome: Outcome) -> str | None:
    if outcome.job.case.metadata.expected and any(each.verdict is Verdict.BUG for each in outcome.judgements):
        return "stated"
    seen = outcome.signature
    return key_of(seen.message, seen.place, seen.family)[:12] if seen else None
