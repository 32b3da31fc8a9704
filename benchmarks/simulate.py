"""Drive the real policy, racing and winner code over synthetic agents.

    python -m benchmarks.simulate [--seeds 200] [--first-seed 10000] [--all-policies]

An agent passes a task when its skill, its own knack for that task and a fresh draw of luck
together exceed the task's difficulty. A child inherits most of its parent's knack.
Seeds below 10,000 are for tuning, and the others for reporting.
"""

import argparse
import asyncio
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from regraft.execution.seeds import rng_for
from regraft.records import Generation, Result, Row
from regraft.search.policies import POLICIES
from regraft.search.racing import race
from regraft.search.state import SearchState
from regraft.search.verdict import verdict_of
from regraft.settings import Settings

GENERATIONS, VAL, TEST = 50, 100, 200
START = 0.35  # generation 0's true score
KNACK, INHERITED = 0.4, 0.8  # beside a difficulty of standard deviation 1
LOSS, GAIN = 0.08, 0.04  # means of the exponential steps that worse and better children take


class Regime(NamedTuple):
    """The shares of children. The rest are worse than their parent."""

    broken: float
    neutral: float
    better: float
    luck: float = 0.25
    needs_stone: bool = False  # Only a neutral child's own children can be better.


REGIMES = {
    "typical": Regime(broken=0.25, neutral=0.15, better=0.15),
    "none broken": Regime(broken=0, neutral=0.2, better=0.15),
    "stepping stone": Regime(broken=0.15, neutral=0.25, better=0.3, needs_stone=True),
    "noisy": Regime(broken=0.25, neutral=0.15, better=0.15, luck=0.8),
}
NO_GAIN = Regime(broken=0, neutral=1, better=0)  # the hardest case: nothing but ties
REFERENCE = Settings(select="score_child_prop", no_race=True)
DEFAULTS = {f"default, {n} generations": Settings(generations=n) for n in (GENERATIONS, 28, 17)}


@dataclass
class Agent:
    true_score: float
    knack: list[float]
    is_stone: bool = False
    results: dict[tuple[str, int], list[Result]] = field(default_factory=dict)


class World:
    def __init__(self, regime: Regime, seed: int, one_gain: float = 0.0) -> None:
        """With `one_gain`, a better child has exactly that much more than generation 0."""
        self.regime, self.one_gain, self.rng = regime, one_gain, random.Random(seed)
        self.difficulty = self._draws()
        self.agents = [Agent(START, self._draws())]
        self.evaluations = 0

    def breed(self, parent: Agent) -> None:
        regime, draw, score = self.regime, self.rng.random(), parent.true_score
        neutral = regime.broken <= draw < regime.broken + regime.neutral
        if draw < regime.broken:
            score *= 0.1
        elif draw > 1 - regime.better and (parent.is_stone or not regime.needs_stone):
            gained = score + self.rng.expovariate(1 / GAIN)
            score = START + self.one_gain if self.one_gain else gained
        elif not neutral:
            score -= self.rng.expovariate(1 / LOSS)
        new = math.sqrt(1 - INHERITED**2)
        knack = [INHERITED * k + new * d for k, d in zip(parent.knack, self._draws(), strict=True)]
        self.agents.append(Agent(min(max(score, 0.001), 0.98), knack, neutral))

    async def measure(
        self, number: int, count: int, split: str = "val", repeat: int = 0
    ) -> list[Result]:
        agent, luck = self.agents[number], self.regime.luck
        skill = NormalDist().inv_cdf(agent.true_score) * math.hypot(1, KNACK, luck)
        results = agent.results.setdefault((split, repeat), [])
        for position in range(len(results), count):
            task = VAL + position if split == "test" else position
            form = skill + KNACK * agent.knack[task] + self.rng.gauss(0, luck)
            passed = float(form > self.difficulty[task])
            results.append(Result(position, repeat, "", passed, None, None, 0, 1, 1, 0))
            self.evaluations += 1
        return results[:count]

    async def passes(self, number: int, count: int) -> list[float]:
        return [result.score or 0.0 for result in await self.measure(number, count)]

    def _draws(self) -> list[float]:
        return [self.rng.gauss(0, 1) for _ in range(VAL + TEST)]


class Outcome(NamedTuple):
    true_score: float
    evaluations: int
    claimed_gain: bool


async def simulate(settings: Settings, world: World, seed: int) -> Outcome:
    rows = [Row("tasks", "", "", "", {})] * TEST
    search, parents = SearchState(settings, rows[:VAL]), set()
    for number in range((settings.generations or GENERATIONS) + 1):
        parent = None
        if number:
            rng = rng_for(seed, number, "parent")
            parent = await POLICIES[settings.select].choose(search.history(number), rng)
            parents.add(parent)
            world.breed(world.agents[parent])
        search.generations.append(Generation(number, parent))
        child = await search.validate(search.generations[-1], partial(world.measure, number))
        search.finish(child, await world.measure(number, child.val_n))
    best = await search.winner(lambda number: world.measure(number, VAL, repeat=1))
    baseline, winner = [await world.measure(n, TEST, "test") for n in (0, best)]
    test = verdict_of({"train": [], "test": rows}, baseline, winner)
    evaluations = world.evaluations + settings.trace_rows * len(parents)
    return Outcome(world.agents[best].true_score, evaluations, test.is_gain)


async def outcomes(
    settings: Settings, regime: Regime, seeds: range, one_gain: float = 0
) -> list[Outcome]:
    return [await simulate(settings, World(regime, seed, one_gain), seed) for seed in seeds]


async def share_raced_out(deficit: float, seeds: range) -> float:
    dropped = []
    for seed in seeds:
        world = World(NO_GAIN, seed)
        world.breed(world.agents[0])
        world.agents[1].true_score -= deficit

        async def measure(count: int, world: World = world) -> list[float]:
            return await world.passes(1, count)

        dropped.append((await race(measure, VAL, await world.passes(0, VAL))).dropped)
    return fmean(dropped)


def compare(arms: dict[str, Settings], seeds: range) -> Iterator[str]:
    yield (
        "| Regime | Arm | True score | Beside the reference | Evaluations | Share "
        "|\n|---|---|---|---|---|---|"
    )
    for name, regime in REGIMES.items():
        reference = asyncio.run(outcomes(REFERENCE, regime, seeds))
        spent = fmean(o.evaluations for o in reference)
        yield (
            f"| {name} | reference | {fmean(o.true_score for o in reference):.3f} | | "
            f"{spent:,.0f} | |"
        )
        for arm, settings in arms.items():
            own = asyncio.run(outcomes(settings, regime, seeds))
            gaps = [a.true_score - b.true_score for a, b in zip(own, reference, strict=True)]
            used, margin = fmean(o.evaluations for o in own), 1.96 * stdev(gaps) / len(gaps) ** 0.5
            yield (
                f"| {name} | {arm} | {fmean(o.true_score for o in own):.3f} | "
                f"{fmean(gaps):+.3f} ± {margin:.3f} | {used:,.0f} | {used / spent:.0%} |"
            )


def error_rates(seeds: range) -> Iterator[str]:
    yield "\n| True gain on offer | Runs that claim a gain |\n|---|---|"
    for gain in (0, 0.05, 0.1, 0.2):
        found = asyncio.run(
            outcomes(Settings(), REGIMES["typical"] if gain else NO_GAIN, seeds, gain)
        )
        yield f"| {100 * gain:.0f} points | {fmean(o.claimed_gain for o in found):.1%} |"
    yield "\n| A child truly behind by | Raced out |\n|---|---|"
    for deficit in (-0.05, 0, 0.05, 0.1, 0.2):
        yield f"| {100 * deficit:.0f} points | {asyncio.run(share_raced_out(deficit, seeds)):.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--all-policies", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    arms = {name: Settings(select=name) for name in POLICIES} if args.all_policies else DEFAULTS
    for table in (compare(arms, seeds), error_rates(seeds)):
        for line in table:
            print(line, flush=True)


if __name__ == "__main__":
    main()
