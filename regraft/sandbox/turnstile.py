"""Start jobs a few at a time.

Jobs that all start at once share the processors, so they all reach the model late, get their
replies together, and hold each other up again. In turn, one starts while the others wait.
"""

import asyncio
import os
from collections.abc import Callable

LONGEST_TURN = 0.05  # seconds, for a job that is slow to make a call, or makes none


class Turnstile:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(os.cpu_count() or 1)

    async def enter(self) -> Callable[[], None]:
        """Wait for a turn. Returns what ends it, which may be called any number of times."""
        await self._free.acquire()

        def leave() -> None:
            if not timer.cancelled():
                timer.cancel()
                self._free.release()

        timer = asyncio.get_running_loop().call_later(LONGEST_TURN, leave)
        return leave
