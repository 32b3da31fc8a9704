"""How often does the audit say "improved", where two improvers are alike and where they differ?

    python -m benchmarks.audit_power [--audits 1000]

An improver is its chance of a good edit, as in benchmarks/improvers.py, and the first's is 0.4.
Each edit goes through the real validation against a metric, and the real intervals judge them.
"""

import argparse
import asyncio
from statistics import fmean

from benchmarks.improvers import FIRST_CHANCE, FROZEN, Simulation, World
from regraft.records import Generation
from regraft.sampling.attempts import USUAL_PAIRS
from regraft.stats.groups import Member, difference_between, over_problems
from regraft.stats.intervals import Difference

LAST_CHANCES, NOISES = (FIRST_CHANCE, 0.65, 0.9), (0.0, 0.3)
DESIGNS = ((8, 1), (16, 1), (32, 1), (8, 5))  # edits by each improver, and problems


async def on_one_problem(last_chance: float, noise: float, edits: int, seed: int) -> Difference:
    trial = Simulation(FROZEN.changed(edits_are_samples=True), World(0, noise=noise), seed)
    await trial.judge(Generation(0, None))
    first = {f"0/{n}": trial.attempt(0) for n in range(USUAL_PAIRS)}
    members = []
    for number, chance in enumerate([FIRST_CHANCE, last_chance] * edits, 1):
        trial.levels[number] = 1 if trial.rng.random() < chance else -1
        await trial.judge(Generation(number, 0))
        is_kept = trial.search.is_to_be_challenged(trial.search.generations[number])
        members.append(
            Member(first, {n: trial.attempt(number) for n in first} if is_kept else first)
        )
    return difference_between(members[0::2], members[1::2], are_scores=False, are_edits=True)


async def share_improved(
    last_chance: float, noise: float, edits: int, problems: int, audits: int
) -> float:
    verdicts = []
    for audit in range(audits):
        seeds = range(audit * problems, (audit + 1) * problems)
        parts = [await on_one_problem(last_chance, noise, edits, seed) for seed in seeds]
        verdicts.append(over_problems(parts).low > 0)
    return fmean(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000)
    audits = parser.parse_args().audits
    print(f"| Edits | Problems | Noise | {' | '.join(map(str, LAST_CHANCES))} |\n{'|---' * 6}|")
    for edits, problems in DESIGNS:
        for noise in NOISES:
            shares = [
                asyncio.run(share_improved(chance, noise, edits, problems, audits))
                for chance in LAST_CHANCES
            ]
            cells = " | ".join(f"{share:.1%}" for share in shares)
            print(f"| {edits} | {problems} | {noise} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
