"""What the harness knows of a fork server's tree of parents, and which of them to give up."""

from collections.abc import Sequence

import msgspec

from tvm_repro.settings import GIB
from tvm_repro.store.stamps import stamp_of

ROOT = ""
_MOST_PROCESSES = 64
_MOST_BYTES = GIB + GIB // 2
Route = tuple[str, ...]


class Parent(msgspec.Struct, frozen=True):
    """A process that has done some steps."""

    route: Route = ()
    """A step that finds nothing left to do has the route of the step before it."""
    size: int = 0
    """The bytes that its last step added."""
    files: tuple[str, ...] = ()
    """What that step read of an installation that can change."""
    stamp: str | None = None
    collected: str | None = None
    """The name of the staged folder, if that step collected a pytest file."""


class Parents(msgspec.Struct):
    """By the key of all the steps up to each, the longest unused first."""

    known: dict[str, Parent] = {}

    def touch(self, keys: Sequence[str]) -> None:
        # From the last back, so that a parent is never older than its children.
        for key in reversed(keys):
            self.known[key] = self.known.pop(key)

    def forget(self, route: Route) -> list[Parent]:
        """A parent and all below it."""
        gone = [key for key, parent in self.known.items() if parent.route[: len(route)] == route]
        return [self.known.pop(key) for key in gone]

    def spare(self, needed: Route) -> Route | None:
        """One to give up, if there are too many."""
        routes = [parent.route for key, parent in self.known.items() if parent.route[-1:] == (key,)]
        if len(routes) <= _MOST_PROCESSES and sum(each.size for each in self.known.values()) <= _MOST_BYTES:
            return None
        return next((route for route in routes if route != needed[: len(route)]), None)

    def stale(self) -> list[Route]:
        """Those that have read something that has changed since, the highest first."""
        changed = (each for each in self.known.values() if each.files and each.stamp != stamp_of(each.files))
        return sorted((parent.route for parent in changed), key=len)
