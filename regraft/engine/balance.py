"""Weigh two trees that are no generations against each other, never on the test split."""

import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from regraft.engine.measurer import Measurer
from regraft.engine.rescorer import rescorings
from regraft.engine.reserve import Reserve
from regraft.errors import OutOfBudget
from regraft.evaluation.evaluator import Evaluation
from regraft.evaluation.sides import measure_together
from regraft.files.tree import Tree
from regraft.records import Result, Split
from regraft.stats.breakdown import broken_bounds
from regraft.stats.scores import in_set, summarise
from regraft.workspace.git import Objects

Losses = list[float]  # of the second tree beside the first, on each task or pair of attempts


class Balance:
    def __init__(self, measurer: Measurer, reserve: Reserve, winner: int) -> None:
        self._measurer, self._reserve, self._winner = measurer, reserve, winner
        self._run, self._search = measurer.run, measurer.search
        self._objects, self._longest = Objects(measurer.run.objects), 0.0
        # On rows, a tree is measured once, and these two have been.
        self._on_rows = {
            str(self._search.generations[n].tree_id): self._validation_of(n) for n in (0, winner)
        }

    async def losses(
        self, purpose: str, trees: tuple[Tree, Tree], is_enough: Callable[[Losses], bool]
    ) -> Losses | None:
        """Return None if the second does not work. What is found is stored, for a resume.

        Raises OutOfBudget if what is left is needed to validate and test the result.
        """
        names = [self._objects.write(tree) for tree in trees]
        note = f"weighed/{len(rescorings(self._run.store))}/{purpose}/{'/'.join(names)}"
        if (found := self._run.store.note(note)) is None:
            if cap := self._reserve.cap_against_weighing(self._winner, self._longest):
                raise OutOfBudget(cap)
            began = time.monotonic()
            found = await self._weigh(trees, names, is_enough) or []
            self._longest = max(self._longest, time.monotonic() - began)
            self._run.store.set_notes(**{note: found})
        return found or None

    async def _weigh(
        self, trees: tuple[Tree, Tree], names: list[str], is_enough: Callable[[Losses], bool]
    ) -> Losses | None:
        sampling, evaluator = self._search.sampling, self._measurer.evaluator
        split: Split = "val" if sampling.shares_rows else "train"  # which has seeds to spare
        heritage = self._measurer.heritage_of([self._winner, 0])
        async with AsyncExitStack() as stack:
            sides: list[Evaluation] = []
            for tree in trees:
                rows = self._run.rows[split]
                opening = evaluator.open(
                    tree, rows, split, self._winner, is_trial=True, heritage=heritage
                )
                sides.append(await stack.enter_async_context(opening))
            if names[1] not in self._on_rows and await sides[1].why_invalid():
                return None
            if sampling.shares_rows:
                for name, side in zip(names, sides, strict=True):
                    self._on_rows[name] = self._on_rows.get(name) or await side.measure()
                old, new = (self._on_rows[name] for name in names)
                return self._between(old, new, names[1], split)
            for count in sampling.looks_to_weigh(self._search.generations[0]):
                old, new = await measure_together(sides, range(count))
                if not (losses := self._between(old, new, names[1], split)) or is_enough(losses):
                    break
            return losses

    def _between(
        self, old: Sequence[Result], new: Sequence[Result], name: str, split: Split
    ) -> Losses | None:
        objective, first_id = self._search.objective, str(self._search.generations[0].tree_id)
        first = self._on_rows[first_id]
        before, after = objective.merits(old, first), objective.merits(new, first)
        losses = [before[position] - after[position] for position in before if position in after]
        if name == first_id:
            return losses if losses[1:] else None
        fails, failed = (sum(r.gave_no_number or r.crashed for r in side) for side in (new, old))
        if fails > failed or not losses[1:]:
            return None
        summary = summarise(self._run.rows[split], new)
        is_good = objective.is_good_enough(summary.score or 0, self._search.nodes[0].validation)
        return losses if is_good and not broken_bounds(summary, objective.bounds) else None

    def _validation_of(self, generation: int) -> list[Result]:
        return in_set(self._run.store.results(generation, "val"), 0, self._run.spec.repeats)
