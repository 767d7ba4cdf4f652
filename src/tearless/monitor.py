"""What a running fit tells the outside, and how it learns that its time is up."""

from collections.abc import Callable
from math import inf
from time import monotonic


class Monitor:
    """Long loops return to Python several times a second and ask `expired`. Ctrl-C lands there."""

    def __init__(
        self, time_limit: float | None = None, show: Callable[[str, str], None] | None = None
    ) -> None:
        self.deadline = inf if time_limit is None else monotonic() + time_limit
        self.timed_out = False
        self._show = show
        self._whole: Monitor | None = None

    def report(self, stage: str, detail: str = "") -> None:
        """Say what is running, such as ("Refining", "restart 3 of 20")."""
        if self._show:
            self._show(stage, detail)

    def expired(self) -> bool:
        """Whether the time limit has passed. A caller that hears yes returns its best so far."""
        self.timed_out |= monotonic() > self.deadline or bool(self._whole and self._whole.expired())
        return self.timed_out

    def part(self, share: float = 1.0) -> "Monitor":
        """A monitor for a step that may take this share of the remaining time."""
        part = Monitor(share * (self.deadline - monotonic()), self._show)
        part._whole = self
        return part
