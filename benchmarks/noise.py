"""Drive the real search for a metric over synthetic children, beside "keep it if it is better".

    python -m benchmarks.noise [--seeds 500] [--first-seed 10000] [--attempts 100]

Both get the same number of attempts, and edits are free. The plain rule spends each attempt on a
new child. regraft also pays for its repeats and its verdict. All values are in standard deviations
of one attempt, and higher is better. Seeds below 10,000 are for tuning, the others for reporting.
"""

import argparse
import asyncio
import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import fmean, stdev
from typing import NamedTuple

from regraft.objectives import objective_of
from regraft.records import Generation, Result, Row
from regraft.sampling.repeats import USUAL_PAIRS, Repeats
from regraft.search.state import SearchState
from regraft.settings.project import Project
from regraft.settings.spec import RunSpec
from regraft.stats.sequential import MOST_ATTEMPTS

ROW = Row("metric", "", "", "", {})
SETTINGS = RunSpec(select="best", project=Project(eval=["x"], metric="m"))


def normal(rng: random.Random) -> float:
    return rng.gauss(0, 1)


def with_slow_outliers(rng: random.Random) -> float:
    """A lognormal delay, as timings have, scaled to a mean of 0 and a standard deviation of 1."""
    return (math.exp(0.5) - rng.lognormvariate(0, 1)) / math.sqrt((math.e - 1) * math.e)


class Regime(NamedTuple):
    """The shares of children that are better and worse. The others equal their parent."""

    better: float
    worse: float
    step: float  # the mean of an exponential gain. A loss is twice as large.
    noise: Callable[[random.Random], float] = normal


REGIMES = {
    "No edit matters": Regime(better=0, worse=0, step=1),
    "No edit matters, with outliers": Regime(better=0, worse=0, step=1, noise=with_slow_outliers),
    "Gains of 0.5": Regime(better=0.15, worse=0.5, step=0.5),
    "Gains of 1": Regime(better=0.15, worse=0.5, step=1),
    "Gains of 1, with outliers": Regime(better=0.15, worse=0.5, step=1, noise=with_slow_outliers),
    "Gains of 3": Regime(better=0.15, worse=0.5, step=3),
}


class World:
    """The true values of a run's generations. Both rules meet the same edits in the same order."""

    def __init__(self, regime: Regime, seed: int) -> None:
        self.regime, self.values, self.attempts = regime, [0.0], 0
        self.edits, self.luck = random.Random(f"edits {seed}"), random.Random(f"luck {seed}")

    def breed(self, parent: int) -> int:
        draw, step = self.edits.random(), self.edits.expovariate(1 / self.regime.step)
        change = 0.0
        if draw < self.regime.better:
            change = step
        elif draw < self.regime.better + self.regime.worse:
            change = -2 * step
        self.values.append(self.values[parent] + change)
        return len(self.values) - 1

    def attempt(self, generation: int) -> float:
        self.attempts += 1
        return self.values[generation] + self.regime.noise(self.luck)


class Outcome(NamedTuple):
    true_gain: float
    reported_gain: float
    claimed_gain: bool
    edits: int
    kept: int
    kept_no_better: int


class Comparison(NamedTuple):
    regraft: list[Outcome]
    plain: list[Outcome]
    plain_with_as_many_edits: list[Outcome]


def outcome_of(world: World, leaders: list[int], reported: float, claimed: bool) -> Outcome:
    values = [world.values[leader] for leader in leaders]
    no_better = sum(new <= old for old, new in pairwise(values))
    return Outcome(values[-1], reported, claimed, len(world.values) - 1, len(values) - 1, no_better)


def keep_if_better(world: World, attempts: int) -> Outcome:
    first = best = world.attempt(0)
    leaders = [0]
    while world.attempts < attempts:
        child = world.breed(leaders[-1])
        if (number := world.attempt(child)) > best:
            best = number
            leaders.append(child)
    return outcome_of(world, leaders, best - first, claimed=best > first)


async def regraft_search(world: World, attempts: int) -> Outcome:
    sampling = Repeats(SETTINGS, objective_of(SETTINGS), {"val": [ROW] * MOST_ATTEMPTS})
    search, leaders = SearchState(SETTINGS, sampling), [0]

    async def measure(generation: int, made: list[Result], count: int) -> list[Result]:
        for position in range(len(made), count):
            number = world.attempt(generation)
            made.append(Result(position, 0, "", number, None, None, 1.0, 0, 0, 0.0))
        return made[:count]

    async def add(generation: Generation) -> None:
        results: list[Result] = []
        search.generations.append(generation)
        judged = await search.validate(generation, partial(measure, generation.id, results))
        search.finish(judged, results)
        if search.leader().id != leaders[-1]:
            leaders.append(search.leader().id)

    async def measure_both(count: int | None) -> tuple[list[Result], list[Result]]:
        assert count
        return await measure(0, [], count), await measure(leaders[-1], [], count)

    await add(Generation(0, None))
    while world.attempts + MOST_ATTEMPTS + 2 * USUAL_PAIRS <= attempts:
        await add(Generation(world.breed(leaders[-1]), leaders[-1]))
    if not (best := await search.winner(None)):
        return outcome_of(world, leaders, 0.0, claimed=False)
    sides = await sampling.test(search.generations[0], best, measure_both)
    verdict = search.objective.verdict({"test": [ROW] * USUAL_PAIRS}, *sides, comparison=1)
    return outcome_of(world, leaders, verdict.delta, verdict.is_gain)


def compare(regime: Regime, seeds: range, attempts: int) -> Comparison:
    ours = [asyncio.run(regraft_search(World(regime, seed), attempts)) for seed in seeds]
    return Comparison(
        regraft=ours,
        plain=[keep_if_better(World(regime, seed), attempts) for seed in seeds],
        plain_with_as_many_edits=[
            keep_if_better(World(regime, seed), run.edits + 1)
            for seed, run in zip(seeds, ours, strict=True)
        ],
    )


def false_claims(runs: list[Outcome]) -> float:
    return fmean(run.claimed_gain and run.true_gain <= 0 for run in runs)


def cells(runs: list[Outcome]) -> list[str]:
    gains = [run.true_gain for run in runs]
    return [
        f"{fmean(run.edits for run in runs):.0f}",
        f"{fmean(run.kept_no_better for run in runs):.1f} of {fmean(run.kept for run in runs):.1f}",
        f"{fmean(gains):.1f} ± {1.96 * stdev(gains) / math.sqrt(len(runs)):.1f}",
        f"{fmean(run.reported_gain for run in runs):.1f}",
        f"{false_claims(runs):.1%}",
    ]


def table(seeds: range, attempts: int) -> Iterator[str]:
    yield "| Edits | Rule | Children | Kept, no better | True gain | Reported | False claims |"
    yield "|---|---|---|---|---|---|---|"
    for name, regime in REGIMES.items():
        comparison = compare(regime, seeds, attempts)
        for rule, runs in comparison._asdict().items():
            yield f"| {name} | {rule.replace('_', ' ')} | {' | '.join(cells(runs))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--attempts", type=int, default=100)
    args = parser.parse_args()
    for line in table(range(args.first_seed, args.first_seed + args.seeds), args.attempts):
        print(line, flush=True)


if __name__ == "__main__":
    main()
