"""A step's time limit, which does not run while the gateway queues or retries."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self) -> None:
        self._spent = 0.0
        self._since = self._charged_until = time.monotonic()
        self._pauses = 0

    @property
    def elapsed(self) -> float:
        return self._spent + (0 if self._pauses else time.monotonic() - self._since)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._spent = self.elapsed
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._since = time.monotonic()

    def charge(self, seconds: float) -> None:
        """Count the last `seconds`, in which a call succeeded. Overlaps count once."""
        now = time.monotonic()
        self._spent += min(seconds, now - self._charged_until)
        self._charged_until = now

    async def run_out(self, limit: float) -> None:
        while (left := limit - self.elapsed) > 0:
            await asyncio.sleep(min(max(left, 0.05), 1))
