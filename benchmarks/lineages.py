"""Race the agents of recorded searches, with their tasks in random orders.

    python -m benchmarks.lineages LOG... [--orders 2000] [--first-seed 10000]

A log is GEPA's, or a notebook that holds one. It has each new agent's score on each validation
task, in the order in which the agents were made.
"""

import argparse
import ast
import asyncio
import random
import re
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from regraft.stats.curtailment import race

SCORES = re.compile(r"Individual valset scores for new program: (\[[^\]]*\])")


class Outcome(NamedTuple):
    share: float  # of all the evaluations
    lost_the_best: bool


def tasks_in(path: Path) -> list[tuple[float, ...]]:
    """Return the scores on each task, by agent."""
    agents = map(ast.literal_eval, SCORES.findall(path.read_text("utf-8")))
    return list(zip(*agents, strict=True))


async def race_all(tasks: list[tuple[float, ...]], seed: int) -> Outcome:
    agents = list(zip(*random.Random(seed).sample(tasks, len(tasks)), strict=True))
    leader, evaluations = agents[0], len(tasks)
    for agent in agents[1:]:

        async def measure(count: int, agent: tuple[float, ...] = agent) -> list[float]:
            return list(agent[:count])

        outcome = await race(measure, len(tasks), leader)
        evaluations += len(outcome.scores)
        if not outcome.dropped and fmean(agent) > fmean(leader):
            leader = agent
    is_lost = fmean(leader) < max(map(fmean, agents)) - 1e-9
    return Outcome(evaluations / (len(agents) * len(tasks)), is_lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--orders", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=10_000)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.orders)
    print("| Search | Agents | Tasks | Evaluations | Best lost |\n|---|---|---|---|---|")
    for path in args.files:
        tasks = tasks_in(path)
        found = [asyncio.run(race_all(tasks, seed)) for seed in seeds]
        share, lost = fmean(o.share for o in found), fmean(o.lost_the_best for o in found)
        print(f"| {path.stem} | {len(tasks[0])} | {len(tasks)} | {share:.0%} | {lost:.1%} |")


if __name__ == "__main__":
    main()
