"""While a run works, keep its clock, its display and its time budget."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from regraft.archive.directory import RunDirectory
from regraft.engine.reserve import Reserve
from regraft.errors import OutOfBudget
from regraft.execution.clock import Elapsed
from regraft.gateway.gateway import Gateway
from regraft.progress import Progress
from regraft.search.state import SearchState

T = TypeVar("T")
TICK = 0.25  # seconds


class InTime(Protocol):
    """Does some work under a timekeeper's watch."""

    async def __call__(self, work: Callable[[], Awaitable[T]]) -> T: ...


class Timekeeper:
    def __init__(
        self,
        directory: RunDirectory,
        gateway: Gateway,
        search: SearchState,
        reserve: Reserve,
        progress: Progress,
        elapsed: Elapsed,
    ) -> None:
        self.store, self.gateway, self.search = directory.store, gateway, search
        self.reserve, self.progress, self._elapsed = reserve, progress, elapsed
        self._test_ends: float | None = None  # by estimate
        self._pace = (self._elapsed(), len(search.nodes))  # when, and with how many done

    async def watch(self, work: Callable[[], Awaitable[T]]) -> T:
        """Raises OutOfBudget, and stops the work, once only the test's time is left."""
        task, gateway = asyncio.ensure_future(work()), self.gateway
        try:
            while not task.done():
                self.store.set_notes(seconds=self._elapsed())
                left = self.reserve.seconds_left()
                if left is not None and left <= self.reserve.seconds:
                    raise OutOfBudget("time_budget")
                self.progress.totals(gateway.spent, self._estimate(left), gateway.waiting_because)
                await asyncio.wait([task], timeout=TICK)
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def begin_the_test(self) -> None:
        """What was held back for it may now be spent."""
        self._test_ends = self._elapsed() + self.reserve.seconds
        self.reserve.release()

    def _estimate(self, allowed: float | None) -> float | None:
        """Return the seconds that the run still needs."""
        if self._test_ends:
            return max(self._test_ends - self._elapsed(), 1)
        (since, before), done = self._pace, len(self.search.nodes)
        if done == before:
            return None
        total = 1 + self.search.spec.generations
        to_do = 0 if self.store.note("search_ended_by") else total - done
        estimate = to_do * (self._elapsed() - since) / (done - before) + self.reserve.seconds
        return min(estimate, allowed or estimate) or None
