"""The time that all of a triage shares."""

import time


class Budget:
    """A deadline, counted from when it is made."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)
