"""Caps on money and tokens, which hold with any number of calls in flight."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from regraft.errors import OutOfBudget
from regraft.progress.figures import dollars


class Amount(NamedTuple):
    """The fields are named after the settings that cap them."""

    budget: float = 0.0  # US dollars
    token_budget: float = 0.0

    def times(self, factor: float) -> "Amount":
        return Amount(self.budget * factor, self.token_budget * factor)

    def in_words(self, cap: str) -> str:
        """Describe the part of it that the named cap limits."""
        return dollars(self.budget) if cap == "budget" else f"{self.token_budget:,.0f} tokens"


def total(*amounts: Amount) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


def largest(*amounts: Amount) -> Amount:
    return Amount(*map(max, zip(Amount(), *amounts, strict=True)))


class WorstCase(NamedTuple):
    """The most that a call can use."""

    prompt: Amount
    each_reply_token: Amount

    def with_reply(self, tokens: int) -> Amount:
        return total(self.prompt, self.each_reply_token.times(tokens))


class ReplyRoom(NamedTuple):
    """The lengths, in tokens, at which a call's reply may be limited."""

    asked: int  # what the request wants
    ample: int  # what will very likely do, if `asked` cannot be paid for just now
    least: int  # below which the call is not worth making


class Budget:
    def __init__(self, dollars: float | None, tokens: int | None, spent: Amount) -> None:
        self.cap = Amount(dollars or math.inf, tokens or math.inf)
        self.spent = spent
        self.held_for_test = Amount()  # No call may use this while the search runs.
        self.held_for_children = Amount()  # This evaluates edits, so no edit may use it.
        self._reserved: list[Amount] = []
        self._queue = asyncio.Lock()  # First come, first served: large calls do not starve.
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(
        self, worst: WorstCase, room: ReplyRoom, *, for_an_edit: bool
    ) -> AsyncIterator[int]:
        """Wait until the call fits, and give the reply length that has been reserved for it."""
        async with self._queue:
            while (length := self._length_that_fits(worst, room, for_an_edit)) is None:
                self._settled.clear()
                await self._settled.wait()
            self._reserved.append(amount := worst.with_reply(length))
        try:
            yield length
        finally:
            self._reserved.remove(amount)
            self._settled.set()

    def spend(self, amount: Amount) -> None:
        self.spent = total(self.spent, amount)

    def broken_by(self, amount: Amount) -> str | None:
        """Name the cap, if any, that leaves no room for this on top of what is spent."""
        pairs = zip(Amount._fields, total(self.spent, amount), self.cap, strict=True)
        return next((name for name, needed, cap in pairs if needed > cap), None)

    def _length_that_fits(self, worst: WorstCase, room: ReplyRoom, for_an_edit: bool) -> int | None:
        """None means that the calls in flight have to settle first."""
        taken = total(self.held_for_test, *self._reserved)
        if for_an_edit:
            taken = total(taken, self.held_for_children)
        for length in (room.asked, room.ample):
            if not self.broken_by(total(taken, worst.with_reply(length))):
                return length
        if self._reserved:
            return None
        if cap := self.broken_by(total(taken, worst.with_reply(room.least))):
            raise OutOfBudget(cap)
        used = total(self.spent, taken, worst.prompt)
        limits = zip(self.cap, used, worst.each_reply_token, strict=True)
        return int(min((cap - gone) / each for cap, gone, each in limits if each))
