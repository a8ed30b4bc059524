"""How long steps tell the user what is going on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol


class Update(Protocol):
    """Tells how far a step is."""

    def __call__(self, done: int, total: int) -> None: ...


class Progress(Protocol):
    """Where long work says what it is doing."""

    def say(self, line: str) -> None:
        """Show a line that stays."""

    def step(self, title: str) -> AbstractContextManager[Update]:
        """Show a step while it lasts, with the time left once it reports how far it is."""


class Silent:
    """A `Progress` that shows nothing."""

    def say(self, line: str) -> None:
        pass

    @contextmanager
    def step(self, title: str) -> Iterator[Update]:
        yield lambda done, total: None
