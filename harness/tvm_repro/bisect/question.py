"""What a bisect is asked, and what it may spend."""

from collections.abc import Sequence
from dataclasses import dataclass

from tvm_repro.bisect.core.state import Options
from tvm_repro.environments.specs import Spec, parse_spec
from tvm_repro.repros.case import Case

__all__ = ["Options", "Question", "questions_for"]


@dataclass(frozen=True)
class Question:
    """Which commits between two ends change how a case behaves?"""

    case: Case
    old: Spec | None = None
    new: Spec | None = None
    """An end that is None comes from the releases and main."""


def questions_for(cases: Sequence[Case], old: str | None, new: str | None) -> list[Question]:
    """Controls are bisected only when nothing else is named."""
    ends = [parse_spec(text) if text else None for text in (old, new)]
    return [Question(case, *ends) for case in [case for case in cases if not case.metadata.control] or cases]
