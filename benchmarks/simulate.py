"""Drive the real policy, racing and winner code over synthetic agents.

    python -m benchmarks.simulate [--seeds 200] [--first-seed 10000]
        [--table dollars|generations|errors]

An agent passes a task when its skill, its own knack for that task and a fresh draw of luck
together exceed the task's difficulty. A child inherits most of its parent's knack.
Seeds below 10,000 are for tuning, and the others for reporting.
"""

import argparse
import asyncio
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from benchmarks.offline import ROW, OfflineSearch
from regraft.objectives.paired_tasks import verdict_of
from regraft.objectives.winner import FINALISTS
from regraft.records import Split
from regraft.search.policies import POLICIES
from regraft.settings.spec import RunSpec
from regraft.stats.curtailment import race

GENERATIONS, TRAIN, VAL, TEST = 50, 200, 100, 200
FIRST_TASK: dict[Split, int] = {"val": 0, "test": VAL, "train": VAL + TEST}
TASK_DOLLARS, EDIT_COSTS = 0.001, (50, 500)  # An edit costs as much as so many tasks.
BUDGETS = {50: 5.0, 500: 20.0}  # dollars, which buy the reference about 30 generations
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
REFERENCE = RunSpec(select="score_child_prop", no_race=True)
ARMS = {
    "default": RunSpec(),
    "--no-race": RunSpec(no_race=True),
    **{f"--select {n}": RunSpec(select=n) for n in POLICIES if n != RunSpec().select},
}


@dataclass
class Agent:
    true_score: float
    knack: list[float]
    is_stone: bool = False

    def skill(self, luck: float) -> float:
        return NormalDist().inv_cdf(self.true_score) * math.hypot(1, KNACK, luck)


class World:
    def __init__(self, regime: Regime, seed: int, one_gain: float = 0.0) -> None:
        """With `one_gain`, a better child has exactly that much more than generation 0."""
        self.regime, self.one_gain, self.rng = regime, one_gain, random.Random(seed)
        self.difficulty = self._draws()
        self.agents = [Agent(START, self._draws())]

    def breed(self, parent_number: int, failed_rows: list[int]) -> None:
        """This editor learns nothing from the failures, though showing them is paid for."""
        parent = self.agents[parent_number]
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

    def passes(self, agent: int, split: Split, position: int) -> bool:
        own, task, luck = self.agents[agent], FIRST_TASK[split] + position, self.regime.luck
        form = own.skill(luck) + KNACK * own.knack[task] + self.rng.gauss(0, luck)
        return form > self.difficulty[task]

    def _draws(self) -> list[float]:
        return [self.rng.gauss(0, 1) for _ in range(VAL + TEST + TRAIN)]


class Outcome(NamedTuple):
    true_score: float
    evaluations: int
    claimed_gain: bool
    generations: int


async def simulate(spec: RunSpec, world: World, seed: int, edit_cost: int = 0) -> Outcome:
    """With an `edit_cost`, it goes on while its budget would pay for a child and for the end."""
    search, edits = OfflineSearch(spec, world, TRAIN, VAL, seed), 0

    def can_go_on() -> bool:
        if not edit_cost:
            return edits < (spec.generations or GENERATIONS)
        tasks = search.attempts + (edits + 1) * edit_cost + VAL + FINALISTS * VAL + 2 * TEST
        return tasks * TASK_DOLLARS <= BUDGETS[edit_cost]

    await search.add_generation()
    while can_go_on():
        await search.add_generation()
        edits += 1
    best = await search.winner()
    baseline, winner = [await search.results(n, range(TEST), "test") for n in (0, best)]
    test = verdict_of({"train": [], "test": [ROW] * TEST}, baseline, winner)
    return Outcome(world.agents[best].true_score, search.attempts, test.is_gain, edits)


async def outcomes(
    spec: RunSpec, regime: Regime, seeds: range, one_gain: float = 0, edit_cost: int = 0
) -> list[Outcome]:
    return [await simulate(spec, World(regime, s, one_gain), s, edit_cost) for s in seeds]


async def share_raced_out(deficit: float, seeds: range) -> float:
    dropped = []
    for seed in seeds:
        world = World(NO_GAIN, seed)
        world.breed(0, [])
        world.agents[1].true_score -= deficit
        leader, child = ([float(world.passes(n, "val", t)) for t in range(VAL)] for n in (0, 1))

        async def measure(count: int, child: list[float] = child) -> list[float]:
            return child[:count]

        dropped.append((await race(measure, VAL, leader)).dropped)
    return fmean(dropped)


def gap(own: list[Outcome], other: list[Outcome]) -> str:
    gaps = [100 * (a.true_score - b.true_score) for a, b in zip(own, other, strict=True)]
    return f"{fmean(gaps):+.1f} ± {1.96 * stdev(gaps) / len(gaps) ** 0.5:.1f}"


def at_equal_dollars(seeds: range) -> Iterator[str]:
    """Each arm meets every regime, on a share of the seeds."""
    yield "| Edit | Arm | True score | Beside the default | Generations | Editing |"
    yield "|---|---|---|---|---|---|"
    for cost in EDIT_COSTS:
        default: list[Outcome] = []
        for arm, spec in (ARMS | {"the reference": REFERENCE}).items():
            own = []
            for index, regime in enumerate(REGIMES.values()):
                share = seeds[index :: len(REGIMES)]
                own += asyncio.run(outcomes(spec, regime, share, edit_cost=cost))
            default, edits = default or own, fmean(o.generations for o in own)
            editing = edits * cost / (edits * cost + fmean(o.evaluations for o in own))
            yield (
                f"| {cost} tasks | {arm} | {fmean(o.true_score for o in own):.1%} | "
                f"{gap(own, default) if own is not default else ''} | {edits:.0f} | {editing:.0%} |"
            )


def at_equal_generations(seeds: range) -> Iterator[str]:
    yield "| Regime | Reference | Default | Gain | Evaluations | Bill at 50 | Bill at 500 |"
    yield "|---|---|---|---|---|---|---|"
    for name, regime in REGIMES.items():
        both = [asyncio.run(outcomes(arm, regime, seeds)) for arm in (REFERENCE, RunSpec())]
        cells = [f"{fmean(o.true_score for o in arm):.1%}" for arm in both]
        cells.append(gap(both[1], both[0]))
        theirs, ours = (fmean(o.evaluations for o in arm) for arm in both)
        for editing in (0, *(GENERATIONS * cost for cost in EDIT_COSTS)):
            cells.append(f"{(ours + editing) / (theirs + editing):.0%}")
        yield f"| {name} | {' | '.join(cells)} |"


def error_rates(seeds: range) -> Iterator[str]:
    yield "| True gain on offer | Runs that claim a gain |\n|---|---|"
    for gain in (0, 0.05, 0.1, 0.2):
        found = asyncio.run(
            outcomes(RunSpec(), REGIMES["typical"] if gain else NO_GAIN, seeds, gain)
        )
        yield f"| {100 * gain:.0f} points | {fmean(o.claimed_gain for o in found):.1%} |"
    yield "\n| A child truly behind by | Raced out |\n|---|---|"
    for deficit in (-0.05, 0, 0.05, 0.1, 0.2):
        yield f"| {100 * deficit:.0f} points | {asyncio.run(share_raced_out(deficit, seeds)):.0%} |"


TABLES = {"dollars": at_equal_dollars, "generations": at_equal_generations, "errors": error_rates}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--table", choices=TABLES, action="append")
    args = parser.parse_args()
    for table in args.table or TABLES:
        for line in TABLES[table](range(args.first_seed, args.first_seed + args.seeds)):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
