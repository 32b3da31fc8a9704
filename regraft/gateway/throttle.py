"""How many calls a provider gets at once: fewer when it pushes back, then more again."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    def __init__(self, most: int) -> None:
        self.most = most
        self.allowed = float(most)
        self._running = 0
        self._slowed_at = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._running >= int(self.allowed):
                self._freed.clear()
                await self._freed.wait()
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._freed.set()

    def slow_down(self, call_began: float) -> None:
        """Calls that were already in flight at the last slow-down are no new evidence."""
        if call_began > self._slowed_at:
            self.allowed = max(1.0, min(self.allowed, self._running) / 2)
            self._slowed_at = time.monotonic()

    def speed_up(self) -> None:
        self.allowed = min(self.most, self.allowed + 1 / self.allowed)
