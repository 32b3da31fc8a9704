"""Drive the real search for a metric over synthetic children, beside "keep it if it is better".

    python -m benchmarks.noise [--seeds 500] [--first-seed 10000] [--edit-cost 0] [--times]

Both rules get the same budget, counted in attempts, which pays the plain rule for 99 children. An
edit costs `--edit-cost` attempts. regraft also pays for its first try, its repeats and its verdict.
All values are in standard deviations of one attempt, and higher is better. With `--times` they are
the logarithms of times instead. Seeds below 10,000 are for tuning, the others for reporting.
"""

import argparse
import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import fmean, stdev
from typing import NamedTuple

from regraft.objectives.metric import MetricObjective
from regraft.records import Generation, Result, Row, Rows
from regraft.records.metric import SECONDS, Metric
from regraft.records.verdict import HoldoutTest
from regraft.sampling.attempts import USUAL_PAIRS
from regraft.sampling.base import Sides
from regraft.sampling.repeats import Repeats
from regraft.search.state import SearchState
from regraft.settings.project import Project
from regraft.settings.spec import RunSpec
from regraft.stats.sequential import MOST_ATTEMPTS, USUAL_EDIT

ROW = Row("metric", "", "", "", {})
PLAIN_CHILDREN = 99
DEVIATION_OF_A_TIME, SLOW_SPELL = 0.02, 1.8


def normal(rng: random.Random) -> float:
    return rng.gauss(0, 1)


def with_slow_outliers(rng: random.Random) -> float:
    """A lognormal delay, as timings have, scaled to a mean of 0 and a standard deviation of 1."""
    return (math.exp(0.5) - rng.lognormvariate(0, 1)) / math.sqrt((math.e - 1) * math.e)


def with_stalls(rng: random.Random) -> float:
    """One attempt in ten takes three times as long."""
    return normal(rng) - (rng.random() < 0.1) * math.log(3) / DEVIATION_OF_A_TIME


class Regime(NamedTuple):
    """The shares of children that are better and worse. The others equal their parent."""

    better: float
    worse: float
    step: float  # the mean of an exponential gain. A loss is twice as large.
    noise: Callable[[random.Random], float] = normal
    is_a_time: bool = False
    spells: float = 0.0  # the chance at each attempt that the machine turns slow, or fast again


REGIMES = {
    "No edit matters": Regime(better=0, worse=0, step=1),
    "No edit matters, with outliers": Regime(better=0, worse=0, step=1, noise=with_slow_outliers),
    "Gains of 0.5": Regime(better=0.15, worse=0.5, step=0.5),
    "Gains of 1": Regime(better=0.15, worse=0.5, step=1),
    "Gains of 1, with outliers": Regime(better=0.15, worse=0.5, step=1, noise=with_slow_outliers),
    "Gains of 3": Regime(better=0.15, worse=0.5, step=3),
}
TIMES = {
    "No edit matters, with stalls and spells": Regime(0, 0, 1, with_stalls, True, spells=0.05),
    "Gains of 3": Regime(0.15, 0.5, 3, is_a_time=True),
    "Gains of 3, with stalls": Regime(0.15, 0.5, 3, with_stalls, is_a_time=True),
    "Gains of 3, with slow spells": Regime(0.15, 0.5, 3, is_a_time=True, spells=0.05),
}


class World:
    """The true values of a run's generations. Both rules meet the same edits in the same order."""

    def __init__(self, regime: Regime, seed: int, edit_cost: int = 0) -> None:
        self.regime, self.edit_cost, self.values = regime, edit_cost, [0.0]
        self.edits, self.luck = random.Random(f"edits {seed}"), random.Random(f"luck {seed}")
        self.left, self._is_slow = 1 + PLAIN_CHILDREN * (1 + edit_cost), False  # in attempts

    def breed(self, child: Generation) -> None:
        self.left -= self.edit_cost
        draw, step = self.edits.random(), self.edits.expovariate(1 / self.regime.step)
        change = 0.0
        if draw < self.regime.better:
            change = step
        elif draw < self.regime.better + self.regime.worse:
            change = -2 * step
        self.values.append(self.values[child.parent or 0] + change)

    def attempt(self, generation: int) -> float:
        self.left -= 1
        self._is_slow ^= self.luck.random() < self.regime.spells
        delay = self._is_slow * math.log(SLOW_SPELL) / DEVIATION_OF_A_TIME
        return self.values[generation] + self.regime.noise(self.luck) - delay


class Outcome(NamedTuple):
    true_gain: float
    claimed_gain: bool
    edits: int
    kept: int
    kept_no_better: int
    pairs: int = 0


def outcome_of(world: World, leaders: list[int], claimed: bool, pairs: int = 0) -> Outcome:
    values = [world.values[leader] for leader in leaders]
    no_better = sum(new <= old for old, new in pairwise(values))
    return Outcome(values[-1], claimed, len(world.values) - 1, len(values) - 1, no_better, pairs)


def keep_if_better(world: World) -> Outcome:
    first = best = world.attempt(0)
    leaders = [0]
    while world.left > world.edit_cost:
        world.breed(child := Generation(len(world.values), leaders[-1]))
        if (number := world.attempt(child.id)) > best:
            best = number
            leaders.append(child.id)
    return outcome_of(world, leaders, claimed=best > first)


class Search:
    """It takes the steps of a `Run` with a time budget."""

    def __init__(self, world: World, *, leaves_plateaus: bool = True) -> None:
        metric = Metric(SECONDS, True) if world.regime.is_a_time else Metric("m", False)
        self.world, self.seconds = world, USUAL_EDIT / (world.edit_cost or 0.6)
        spec = RunSpec(
            select="best",
            leaves_plateaus=leaves_plateaus,
            project=Project(eval=["x"], metric=metric.name),
            time_budget=world.left * self.seconds,
        )
        rows: Rows = {"val": [ROW] * MOST_ATTEMPTS, "test": [ROW] * USUAL_PAIRS}
        self.sampling = Repeats(spec, MetricObjective([], metric), rows)
        self.state, self.leaders = SearchState(spec, self.sampling), [0]
        self._made: dict[tuple[int, int], list[Result]] = defaultdict(list)

    async def run(self) -> Outcome:
        world, sampling, state = self.world, self.sampling, self.state
        world.attempt(0)
        await self._judge(Generation(0, None))
        first = state.generations[0]
        needed = world.edit_cost + sampling.planned("val", first)
        while world.left >= needed + 2 * sampling.planned("test", first):
            world.breed(child := state.new_child(len(world.values), self.leaders[-1], False))
            await self._judge(child)
        if not (best := self.leaders[-1]):
            return outcome_of(world, self.leaders, claimed=False)
        test = HoldoutTest([], best, True, None, 0, sizes=sampling.sizes_of_a_test(first))
        verdict = sampling.verdict(await sampling.test(test, 1, self._measure_both), test, 1)
        return outcome_of(world, self.leaders, verdict.is_gain, verdict.n)

    async def _judge(self, child: Generation) -> None:
        self.state.generations.append(child)
        judged = await self.state.validate(child, partial(self._measure, child.id), self._measure)
        self.state.finish(judged, self._made[child.id, 0])
        if judged.status == "evaluated" and child.id:
            self.leaders.append(child.id)

    async def _measure(self, generation: int, count: int, attempt_set: int = 0) -> list[Result]:
        made = self._made[generation, attempt_set]
        while len(made) < count:
            value = self.world.attempt(generation)
            number = (
                math.exp(-DEVIATION_OF_A_TIME * value) if self.world.regime.is_a_time else value
            )
            made.append(Result(len(made), 0, "", number, None, None, self.seconds, 0, 0, 0.0))
        return made[:count]

    async def _measure_both(self, count: int | None) -> Sides:
        sides = [0, self.leaders[-1]]
        for pair in range(count or 0):
            for generation in self.world.luck.sample(sides, 2):
                await self._measure(generation, pair + 1, attempt_set=-1)
        return self._made[0, -1], self._made[self.leaders[-1], -1]


class Comparison(NamedTuple):
    regraft: list[Outcome]
    plain: list[Outcome]


def compare(regime: Regime, seeds: range, edit_cost: int = 0) -> Comparison:
    return Comparison(
        regraft=[asyncio.run(Search(World(regime, seed, edit_cost)).run()) for seed in seeds],
        plain=[keep_if_better(World(regime, seed, edit_cost)) for seed in seeds],
    )


def false_claims(runs: list[Outcome]) -> float:
    return fmean(run.claimed_gain and run.true_gain <= 0 for run in runs)


def mean_gain(runs: list[Outcome]) -> float:
    return fmean(run.true_gain for run in runs)


def gain_in_words(runs: list[Outcome]) -> str:
    error = stdev(run.true_gain for run in runs) / math.sqrt(len(runs))
    return f"{mean_gain(runs):.1f} ± {1.96 * error:.1f}"


def table(regimes: dict[str, Regime], seeds: range, edit_cost: int) -> Iterator[str]:
    yield "| Edits | Gain | Plain | Share | Children | Duds kept | Pairs | Better | False | Plain |"
    yield "|---" * 10 + "|"
    for name, regime in regimes.items():
        ours, plain = compare(regime, seeds, edit_cost)
        cells = [
            *(name, gain_in_words(ours), gain_in_words(plain)),
            f"{mean_gain(ours) / mean_gain(plain):.0%}" if regime.better else "",
            f"{fmean(run.edits for run in ours):.0f}",
            f"{fmean(r.kept_no_better for r in ours):.1f} of {fmean(r.kept for r in ours):.1f}",
            f"{fmean(run.pairs for run in ours):.1f}",
            f"{fmean(run.claimed_gain for run in ours):.0%}",
            *(f"{false_claims(runs):.1%}" for runs in (ours, plain)),
        ]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--edit-cost", type=int, default=0)
    parser.add_argument("--times", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for line in table(TIMES if args.times else REGIMES, seeds, args.edit_cost):
        print(line, flush=True)


if __name__ == "__main__":
    main()
