"""Caps on money and tokens, which hold with any number of calls in flight."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from regraft.errors import OutOfBudget


class Amount(NamedTuple):
    """The fields are named after the settings that cap them."""

    budget: float = 0.0  # US dollars
    token_budget: float = 0.0


class Budget:
    def __init__(self, dollars: float | None, tokens: int | None, spent: Amount) -> None:
        self.cap = Amount(dollars or math.inf, tokens or math.inf)
        self.spent = spent
        self.held_back = Amount()  # for the test split, while the search runs
        self._reserved: list[Amount] = []
        self._queue = asyncio.Lock()  # First come, first served: large calls do not starve.
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, worst_case: Amount) -> AsyncIterator[None]:
        """Wait until the worst case fits. It is too much only if it does not fit on its own."""
        async with self._queue:
            while cap := self._broken_by(worst_case):
                if not self._reserved:
                    raise OutOfBudget(cap)
                self._settled.clear()
                await self._settled.wait()
            self._reserved.append(worst_case)
        try:
            yield
        finally:
            self._reserved.remove(worst_case)
            self._settled.set()

    def spend(self, amount: Amount) -> None:
        self.spent = _total(self.spent, amount)

    def _broken_by(self, amount: Amount) -> str | None:
        needed = _total(self.spent, self.held_back, amount, *self._reserved)
        pairs = zip(Amount._fields, needed, self.cap, strict=True)
        return next((name for name, need, cap in pairs if need > cap), None)


def _total(*amounts: Amount) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))
