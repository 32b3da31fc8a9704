"""Say when a child may begin, and pick its parent and improver, so that timing changes nothing."""

import asyncio

from regraft.archive.store import Store
from regraft.engine.reserve import Reserve
from regraft.errors import OutOfBudget
from regraft.execution.seeds import rng_for
from regraft.records import Generation
from regraft.search.policies import History, ParentPolicy
from regraft.search.state import SearchState


class Turns:
    def __init__(
        self,
        store: Store,
        search: SearchState,
        reserve: Reserve,
        policy: ParentPolicy,
        offers_own_turns: bool,
    ) -> None:
        self._offers_own_turns = offers_own_turns
        self._store, self._search, self._reserve, self._policy = store, search, reserve, policy
        self.ended_by: str | None = None  # "patience", "target" or "ideas"
        self._abandoned: dict[int, OutOfBudget] = {}  # generations that a budget has left pending
        self._changed = asyncio.Condition()

    async def begin(self, number: int) -> Generation | None:
        """Return None if the search has reached its target, or the end of its patience."""
        search = self._search
        is_new = number >= len(search.generations)
        async with self._changed:
            await self._changed.wait_for(
                lambda: self._abandoned or (is_new and self.ended_by) or self.may_begin(number)
            )
        if is_new or not self.may_begin(number):
            self.raise_if_abandoned()
        if is_new:
            self.ended_by = self.ended_by or search.reason_to_end(number)
            if self.ended_by:
                await self._announce()
                return None
            if cap := self._reserve.cap_against_another_child():
                raise OutOfBudget(cap, f"The {cap.replace('_', ' ')} cannot pay for another child.")
            parent = await self._pick(number, search.history(number))
            # A new improver is of no use without generations to make.
            may_have_a_turn = self._offers_own_turns and number < search.spec.generations - 1
            search.generations.append(search.new_child(number, parent, may_have_a_turn))
            await self.save(search.generations[number])
        if (child := search.generations[number]).parent is not None:
            self._reserve.begin_child(number, child.parent)
        return child

    def may_begin(self, number: int) -> bool:
        """Say whether its turn has come. On a short budget, it waits to see what others leave."""
        search, reserve = self._search, self._reserve
        known = all(n in search.nodes for n in range(search.known_to(number)))
        if number < len(search.generations):  # It was begun before a resume.
            return known and search.generations[number].parent in (None, *search.nodes)
        if not known or number > len(search.generations):
            return False
        return not (reserve.has_children_under_way and reserve.cap_against_another_child())

    async def pick_among_all(self) -> int:
        return await self._pick(len(self._search.generations), self._search.whole_history())

    async def save(self, child: Generation) -> Generation:
        self._store.save_generation(child)
        self._search.generations[child.id] = child
        await self._announce()
        return child

    async def wait_for_earlier_edits(self, number: int) -> None:
        """Wait until the children that were begun beside this one, and before it, are archived."""
        generations = self._search.generations
        earlier = range(self._search.known_to(number), number)
        async with self._changed:
            await self._changed.wait_for(
                lambda: all(generations[n].tree_id or n in self._abandoned for n in earlier)
            )

    async def end(self, number: int) -> None:
        self._reserve.finished(number)
        await self._announce()

    async def abandon(self, number: int, because: OutOfBudget) -> None:
        """No new child is begun after this. Those under way finish, as far as the budget goes."""
        self._abandoned[number] = because
        await self.end(number)

    def raise_if_abandoned(self) -> None:
        if self._abandoned:
            raise next(iter(self._abandoned.values()))

    async def _pick(self, number: int, history: History) -> int:
        rng = rng_for(self._search.spec.seed, number, "parent")
        return await self._policy.choose(history, rng)

    async def _announce(self) -> None:
        async with self._changed:
            self._changed.notify_all()
