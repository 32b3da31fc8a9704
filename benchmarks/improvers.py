"""Drive the real choice of parents and improvers, in worlds where self-edits help or harm.

    python -m benchmarks.improvers [--seeds 1000] [--first-seed 10000]

An improver is its chance of a good task edit. Three edits in ten change only the meta agent, three
more change it too, and an improver's own turn always does. Each self-edit moves the chance by a
step, up or down. Seeds below 10,000 are for tuning, and the others for reporting.
"""

import argparse
import asyncio
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean, stdev
from typing import NamedTuple

from benchmarks.offline import ROW
from regraft.execution.seeds import rng_for
from regraft.objectives.metric import MetricObjective
from regraft.records import Generation, Result
from regraft.records.metric import Metric
from regraft.sampling.repeats import Repeats
from regraft.search.policies import POLICIES
from regraft.search.state import SearchState
from regraft.settings.project import Project
from regraft.settings.spec import RunSpec
from regraft.stats.sequential import MOST_ATTEMPTS

GENERATIONS, FIRST_CHANCE, FIRST_VALUE = 40, 0.4, 100.0
LOWEST_CHANCE, HIGHEST_CHANCE = 0.05, 0.95
ONLY_ITSELF, ITSELF_TOO = 0.3, 0.3


class World(NamedTuple):
    helps: float  # the share of self-edits that do
    step: float = 0.25
    noise: float = 0.0  # an attempt's standard deviation, where the first gain is 1
    shrinking: float = 1.0  # of each gain, and of the chance of the next

    def moved(self, chance: float, rng: random.Random) -> float:
        step = self.step if rng.random() < self.helps else -self.step
        return round(min(max(chance + step, LOWEST_CHANCE), HIGHEST_CHANCE), 2)


class Edit(NamedTuple):
    levels: int  # by which it moves the task's code
    chance: float | None  # of the improver that it leaves, if it is a self-edit


def draw_edit(
    world: World, rng: random.Random, chances: tuple[float, float], level: int, is_own_turn: bool
) -> Edit:
    """`chances` are those of the improver that runs, and of the one in its folder."""
    kind, levels, (running, given) = rng.random(), 0, chances
    if kind >= ONLY_ITSELF and not is_own_turn:
        levels = 1 if rng.random() < running * world.shrinking ** max(level, 0) else -1
    edits_itself = kind < ONLY_ITSELF + ITSELF_TOO or is_own_turn
    return Edit(levels, world.moved(given, rng) if edits_itself else None)


WORLDS = {
    "help or harm at even odds": World(helps=0.5),
    "harm four times in five": World(helps=0.2),
    "change nothing": World(helps=0.5, step=0.0),
    "even odds, with noise and shrinking gains": World(helps=0.5, noise=0.3, shrinking=0.95),
}
BY_RECORD = RunSpec(
    select="best", select_improver="record", project=Project(metric="value", minimize=False)
)
BY_PARENT, FROZEN = BY_RECORD.changed(select_improver="parent"), BY_RECORD.changed(freeze_meta=True)


class Outcome(NamedTuple):
    gain: float
    final_chance: float


class Simulation:
    """It takes the steps of a `Run` against a metric, one child at a time."""

    def __init__(self, spec: RunSpec, world: World, seed: int) -> None:
        self.spec, self.world, self.seed, self.rng = spec, world, seed, random.Random(seed)
        rows = [ROW] * MOST_ATTEMPTS
        self.search = SearchState(
            spec, Repeats(spec, MetricObjective([], Metric("m", False)), {"val": rows})
        )
        self._noise = rng_for(seed, "noise")
        self.levels, self.chances = {0: 0}, {0: FIRST_CHANCE}
        self.attempts: dict[int, list[Result]] = {}

    async def run(self, generations: int = GENERATIONS) -> Outcome:
        search = self.search
        await self.judge(Generation(0, None))
        for number in range(1, generations + 1):
            rng = rng_for(self.seed, number, "parent")
            parent = await POLICIES[self.spec.select].choose(search.history(number), rng)
            await self._edit(search.new_child(number, parent, number < generations - 1))
        winner = search.generations[await search.winner(None)]
        final = winner.held_improver
        if self.spec.goes_by_record:
            final = search.improvers(generations + 1).best()
        return Outcome(self._true_value(winner.id) - FIRST_VALUE, self.chances[final])

    async def _edit(self, child: Generation) -> None:
        level = self.levels[child.parent or 0]
        chances = self.chances[child.improver or 0], self.chances[child.given_improver]
        edit = draw_edit(self.world, self.rng, chances, level, child.is_own_turn)
        self.levels[child.id] = level + edit.levels
        if edit.chance is not None:
            self.chances[child.id], child = edit.chance, replace(child, self_edit=["meta_agent.py"])
        await self.judge(replace(child, task_edit=["work.txt"] * abs(edit.levels)))

    async def judge(self, child: Generation) -> None:
        self.search.generations.append(child)
        if self.search.is_only_a_self_edit(child):
            child = replace(child, status="self_edit")
        else:
            child = await self.search.validate(child, partial(self._measure, child.id))
        self.search.finish(child, self.attempts.get(child.id, []))

    async def _measure(self, generation: int, count: int) -> list[Result]:
        made = self.attempts.setdefault(generation, [])
        while len(made) < count:
            value = self.attempt(generation)
            made.append(Result(len(made), 0, "", value, None, None, 0, 0, 0, 0))
        return made[:count]

    def attempt(self, generation: int) -> float:
        return self._noise.gauss(self._true_value(generation), self.world.noise)

    def _true_value(self, generation: int) -> float:
        level = self.levels[generation]
        return FIRST_VALUE + min(level, 0) + sum(self.world.shrinking**n for n in range(level))


def outcomes(spec: RunSpec, world: World, seeds: range) -> list[Outcome]:
    async def all_of_them() -> list[Outcome]:
        return [await Simulation(spec, world, seed).run() for seed in seeds]

    return asyncio.run(all_of_them())


def ratio(own: list[Outcome], frozen: list[Outcome]) -> str:
    """Its 95% interval is by the delta method, over pairs of runs with one seed."""
    usual = fmean(each.gain for each in frozen)
    times = fmean(each.gain for each in own) / usual
    residuals = [a.gain - times * b.gain for a, b in zip(own, frozen, strict=True)]
    return f"{times:.2f} ± {1.96 * stdev(residuals) / len(own) ** 0.5 / usual:.2f}"


def table(seeds: range) -> Iterator[str]:
    yield "| Self-edits | By parent: gain | Ends worse | By record: gain | Ends worse |"
    yield "|---|---|---|---|---|"
    for name, world in WORLDS.items():
        frozen, cells = outcomes(FROZEN, world, seeds), [name]
        for spec in (BY_PARENT, BY_RECORD):
            own = outcomes(spec, world, seeds)
            worse = fmean(each.final_chance < FIRST_CHANCE for each in own)
            cells += [ratio(own, frozen), f"{worse:.0%}"]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=10_000)
    args = parser.parse_args()
    for line in table(range(args.first_seed, args.first_seed + args.seeds)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
