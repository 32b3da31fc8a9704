"""Take the winner's diff apart before the test, and keep only what earns its place."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from regraft.engine.balance import Balance, Losses
from regraft.engine.measurer import Measurer
from regraft.engine.reserve import Reserve
from regraft.engine.timekeeper import InTime
from regraft.errors import OutOfBudget
from regraft.files.tree import Tree
from regraft.progress.figures import counted, some_of
from regraft.records import Generation
from regraft.records.pruning import Change, Pruning
from regraft.search.lookup import latest_pruned
from regraft.search.pruning import Selection, is_clear
from regraft.stats.intervals import mean_interval, trimmed_interval
from regraft.workspace.ideas import Idea, Ideas

PAIRS_FOR_A_WORTH, PRECISION = 10, 0.1  # Fewer do if the interval is within this share of the gain.
NO_GAIN = "the winner gained nothing when it was measured again"
Archive = Callable[[Tree, str], Awaitable[Generation]]  # makes a child, with this hypothesis


class Pruner:
    def __init__(self, measurer: Measurer, reserve: Reserve, winner: int, in_time: InTime) -> None:
        self._in_time = in_time
        self._measurer, self._balance = measurer, Balance(measurer, reserve, winner)
        self._winner, self._allowance = winner, measurer.run.spec.prune_allowance
        self._first, self._whole = measurer.tree_of(0), measurer.tree_of(winner)
        self._ideas = Ideas(self._first, self._whole)
        self._selection = Selection(self._ideas, list(self._ideas.all))
        self._stopped_because: str | None = None
        # A time's outliers are the machine's doing. Any other number's may be the code's.
        self._estimate = trimmed_interval if measurer.search.sampling.is_a_time else mean_interval

    async def prune(self, archive: Archive) -> Pruning:
        """What remains is validated before any budget goes on saying what its parts are worth."""
        progress, ideas, selection = self._measurer.progress, self._ideas, self._selection
        progress.stage(self._winner, "prune")
        with self._unless_out_of_budget():
            await self._in_time(self._select)
        progress.leave(self._winner)
        child = None
        if selection.dropped or latest_pruned(self._measurer.search.generations, self._winner):
            dropped = some_of(list(map(ideas.name, selection.dropped)), 10) or "nothing"
            said = f"Generation {self._winner}, less {counted(len(selection.dropped), 'change')}"
            with self._unless_out_of_budget():
                child = await archive(ideas.tree(selection.kept), f"{said}: {dropped}.")
        progress.stage(self._winner, "prune")
        changes = list(map(self._change, selection.kept))
        with self._unless_out_of_budget():
            for place, idea in enumerate(selection.kept):
                changes[place] = await self._in_time(partial(self._weighed, idea))
        progress.leave(self._winner)
        return Pruning(
            winner=self._winner,
            allowance=self._allowance,
            lines_before=ideas.size(ideas.all),
            lines_after=ideas.size(selection.kept),
            changes=changes + [replace(self._change(i), fate="dropped") for i in selection.dropped],
            generation=child.id if child and selection.dropped else None,
            stopped_because=self._stopped_because,
        )

    async def _select(self) -> None:
        ideas = self._ideas
        if not (ideas.all[1:] or any(map(ideas.loose_parts, ideas.all))):
            return
        if (gain := await self._gain_of(self._whole)) <= 0:
            self._stopped_because = NO_GAIN
            return
        allowed = (self._allowance + 1e-9) * gain

        async def is_as_good(rest: list[Idea]) -> bool | None:
            trees, purpose = (self._whole, ideas.tree(rest)), f"within {self._allowance}"
            losses = await self._balance.losses(
                purpose, trees, lambda so_far: is_clear(self._estimate(so_far), allowed)
            )
            return self._estimate(losses).delta <= allowed if losses else None

        await self._selection.thin_out(is_as_good)

    async def _weighed(self, idea: Idea) -> Change:
        """It is measured afresh, since the attempts that let it stay would flatter it."""
        change, kept = self._change(idea), self._selection.kept
        if self._stopped_because:
            return change
        if not (rest := [other for other in kept if other != idea]):
            return replace(change, fate="kept", worth=1.0, ci95=(1.0, 1.0))
        whole = self._ideas.tree(kept)
        gain = await self._gain_of(whole)
        trees = whole, self._ideas.tree(rest)
        losses = await self._balance.losses("worth", trees, partial(self._suffice, gain))
        if not losses:
            return replace(change, fate="needed")
        if gain <= 0:
            self._stopped_because = NO_GAIN
            return change
        worth, low, high = self._estimate([loss / gain for loss in losses])
        return replace(change, fate="kept", worth=worth, ci95=(low, high))

    async def _gain_of(self, tree: Tree) -> float:
        def suffice(gains: Losses) -> bool:
            return self._suffice(self._estimate(gains).delta, gains)

        gains = await self._balance.losses("gain", (tree, self._first), suffice)
        return self._estimate(gains).delta if gains else 0.0

    def _suffice(self, gain: float, losses: Losses) -> bool:
        loss = self._estimate(losses)
        return len(losses) >= PAIRS_FOR_A_WORTH or loss.high - loss.delta <= PRECISION * gain

    def _change(self, idea: Idea) -> Change:
        return Change(self._ideas.name(idea), *self._ideas.size([idea]), "untried")

    @contextmanager
    def _unless_out_of_budget(self) -> Iterator[None]:
        try:
            yield
        except OutOfBudget as spent:
            self._stopped_because = f"the {spent.cap.replace('_', ' ')} left no room for more"
