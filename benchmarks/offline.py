"""A run's own search code, over agents that are made up and need no sandbox."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Protocol

from regraft.execution.seeds import rng_for
from regraft.objectives import objective_of
from regraft.records import Generation, Result, Row, Split
from regraft.sampling.race import Racing
from regraft.search.policies import POLICIES
from regraft.search.state import SearchState
from regraft.search.training_rows import TrainingRows
from regraft.settings.spec import RunSpec

ROW = Row("tasks", "", "", "", {})


class World(Protocol):
    """Agents are known by their generation's number, and rows by their position."""

    def breed(self, parent: int, failed_rows: list[int]) -> None:
        """Add an agent, whose editor was shown these failures."""

    def passes(self, agent: int, split: Split, position: int) -> bool: ...


class OfflineSearch:
    """It takes the steps of a `Run`, one child at a time."""

    def __init__(self, spec: RunSpec, world: World, train: int, val: int, seed: int) -> None:
        self.world, self.seed, self.policy = world, seed, POLICIES[spec.select]
        self.state = SearchState(spec, Racing(spec, objective_of(spec), {"val": [ROW] * val}))
        self.training = TrainingRows(spec, train, partial(self.results, split="train"))
        self._results: dict[tuple[int, Split, int, int], Result] = {}

    @property
    def attempts(self) -> int:
        return len(self._results)

    async def add_generation(self) -> None:
        state, child = self.state, Generation(0, None)
        if number := len(state.generations):
            rng = rng_for(self.seed, number, "parent")
            parent = await self.policy.choose(state.history(number), rng)
            shown = await self.training.draw(parent, state.generations)
            await self.training.before_its_change(state.generations[parent], shown)
            results = await self.results(parent, shown, "train")
            self.world.breed(parent, [result.position for result in results if result.failed])
            child = Generation(number, parent, shown_rows=shown)
        state.generations.append(child)
        child = await state.validate(child, partial(self._validate, number))
        if state.ties_with_its_parent(child):
            child = replace(child, training_gain=await self.training.gain_of(child))
        state.finish(child, await self._validate(number, child.val_n))

    async def winner(self) -> int:
        return await self.state.winner(partial(self._validate, repeat=1))

    async def results(
        self, agent: int, positions: Iterable[int], split: Split, repeat: int = 0
    ) -> list[Result]:
        found = []
        for position in positions:
            if (key := (agent, split, repeat, position)) not in self._results:
                score = float(self.world.passes(agent, split, position))
                self._results[key] = Result(position, repeat, "", score, None, None, 0, 1, 1, 0)
            found.append(self._results[key])
        return found

    async def _validate(self, agent: int, count: int, repeat: int = 0) -> list[Result]:
        return await self.results(agent, range(count), "val", repeat)
