"""Race the agents of recorded searches, with their tasks in random orders.

    python -m benchmarks.lineages FILE... [--orders 2000] [--first-seed 10000]

A file is JSON, whose `scores` has each agent's score on each validation task, in the order in which
the agents were made. A task that some agent has no score for is left out.
"""

import argparse
import asyncio
import json
import random
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from regraft.search.format_1 import PlainRace
from regraft.search.racing import RacingRule, race

RULES = {"today's": RacingRule(), "the release's": PlainRace()}


class Outcome(NamedTuple):
    share: float  # of all the evaluations
    lost_the_best: bool


def complete_tasks(path: Path) -> list[tuple[float, ...]]:
    """Return the scores on each task, by agent."""
    tasks = zip(*json.loads(path.read_bytes())["scores"], strict=True)
    return [task for task in tasks if None not in task]


async def race_all(tasks: list[tuple[float, ...]], rule: RacingRule, seed: int) -> Outcome:
    agents = list(zip(*random.Random(seed).sample(tasks, len(tasks)), strict=True))
    leader, evaluations = agents[0], len(tasks)
    for agent in agents[1:]:

        async def measure(count: int, agent: tuple[float, ...] = agent) -> list[float]:
            return list(agent[:count])

        outcome = await race(measure, len(tasks), leader, rule)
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
    print("| Search | Agents | Tasks | Rule | Evaluations | Best lost |\n|---|---|---|---|---|---|")
    for path in args.files:
        tasks = complete_tasks(path)
        for name, rule in RULES.items():
            found = [asyncio.run(race_all(tasks, rule, seed)) for seed in seeds]
            print(
                f"| {path.stem} | {len(tasks[0])} | {len(tasks)} | {name} | "
                f"{fmean(o.share for o in found):.0%} | "
                f"{fmean(o.lost_the_best for o in found):.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
