"""A step's time limit, which counts only what the agent itself takes."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TICK = 0.2  # seconds between readings of a clock that is being watched
LONGEST_GAP = 0.5  # A longer wait between two readings means that the runner was not running.

Elapsed = Callable[[], float]  # It returns the seconds since something began.


def from_now() -> Elapsed:
    began = time.monotonic()
    return lambda: time.monotonic() - began


class Clock:
    """It stands still while it is paused, and while the runner sleeps or is frozen.

    It can tell the second only from gaps between readings, so it keeps time only while
    `run_out` or `stopwatch` is watching it.
    """

    def __init__(self) -> None:
        self._spent = 0.0
        self._read_at = self._charged_until = time.monotonic()
        self._pauses = 0

    @property
    def elapsed(self) -> float:
        self._catch_up()
        return self._spent

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._catch_up()
        self._pauses += 1
        try:
            yield
        finally:
            self._catch_up()
            self._pauses -= 1

    def charge(self, seconds: float, *, began: float) -> None:
        """Count a call that took `seconds`, and was made when this clock read `began`.

        Calls that overlap count once. One that the record answered at once still counts whole.
        """
        now = time.monotonic()
        not_yet_counted = min(seconds, now - self._charged_until)
        self._spent = max(self.elapsed + not_yet_counted, began + seconds)
        self._charged_until = now

    async def run_out(self, limit: float) -> None:
        while (left := limit - self.elapsed) > 0:
            await asyncio.sleep(min(left, TICK) if not self._pauses else TICK)

    def refund(self, seconds: float) -> None:
        self._spent -= seconds

    def _catch_up(self) -> None:
        now = time.monotonic()
        if not self._pauses:
            self._spent += min(now - self._read_at, LONGEST_GAP)
        self._read_at = now


@contextmanager
def stopwatch() -> Iterator[Clock]:
    """Time what happens inside, less any time for which the runner sleeps or is frozen."""
    clock = Clock()
    watching = asyncio.create_task(clock.run_out(float("inf")))
    try:
        yield clock
    finally:
        watching.cancel()
