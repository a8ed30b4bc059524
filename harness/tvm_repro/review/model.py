"""What `review` and `backports` answer. Their JSON is made of these: add keys, and never change one."""

from enum import StrEnum

import msgspec


class Role(StrEnum):
    """Why a case ran."""

    OWN = "own"
    """The change adds or edits this test."""
    NAMED = "named"
    """It is the repro of an issue that the change names."""
    EXISTING = "existing"


CLAIMED = (Role.OWN, Role.NAMED)
"""The cases that a change should fix."""


class Effect(StrEnum):
    """What the change does to a case."""

    FIXED = "fixed"
    BROKEN = "broken"
    PASSES = "passes"
    FAILS = "fails"
    """With the change and without."""
    UNCLEAR = "unclear"
    """The two sides differ, but that may come from chance or from the pair."""
    NO_ANSWER = "no-answer"


class Finding(msgspec.Struct, frozen=True):
    """One case, before and after the change."""

    name: str
    role: Role
    effect: Effect
    detail: str | None = None
    """The failure, or why there is no answer."""
    reached: bool = False
    """Whether it was seen to run code that the change edits."""
    command: str = ""


class Sides(msgspec.Struct, frozen=True):
    """The two TVMs that stood for before and after."""

    before: str
    after: str
    release: str | None
    """The wheel that both are made from. None for builds."""
    method: str
    distance: int | None
    """The commits between them and the change's own base. None if the clone lacks the wheel's commit."""


class Review(msgspec.Struct, frozen=True):
    """All that is known of one change."""

    change: str
    subject: str | None = None
    base: str = ""
    head: str = ""
    pair: Sides | None = None
    reason: str | None = None
    """Why nothing ran."""
    runs_nothing: bool = False
    """It changes only files that no run can see, such as docs."""
    findings: tuple[Finding, ...] = ()
    left_out: tuple[str, ...] = ()
    """Tests that may bear on the change, and did not run."""
    uncovered: dict[str, tuple[int, ...]] = {}
    """The changed lines of Python functions that nothing ran, by file."""
    notes: tuple[str, ...] = ()

    def having(self, effect: Effect, *roles: Role) -> list[Finding]:
        return [each for each in self.findings if each.effect is effect and each.role in (roles or Role)]

    @property
    def status(self) -> int:
        """0 answered, 1 something breaks, 3 no answer."""
        if self.having(Effect.BROKEN):
            return 1
        answers = (self.having(Effect.FIXED), self.having(Effect.PASSES), self.having(Effect.FAILS, *CLAIMED))
        return 0 if self.runs_nothing or any(answers) else 3

    def json(self) -> bytes:
        def names(effect: Effect, *roles: Role) -> list[str]:
            return [each.name for each in self.having(effect, *roles)]

        lists = {
            "fixes": names(Effect.FIXED),
            "breaks": names(Effect.BROKEN),
            "still_failing": names(Effect.FAILS, *CLAIMED),
            "not_run": [*names(Effect.NO_ANSWER), *self.left_out],
            "unclear": names(Effect.UNCLEAR),
        }
        return to_json({"schema": 1, **lists, **msgspec.to_builtins(self)})


class Backport(msgspec.Struct, frozen=True):
    """One fix of main, tried on a release. None stands for unknown."""

    commit: str
    subject: str
    has_bug: bool | None = None
    applies: bool | None = None
    red_green: bool | None = None
    """Whether its tests fail on the release, and pass once it is applied."""
    reason: str | None = None
    fixes: tuple[str, ...] = ()
    breaks: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
