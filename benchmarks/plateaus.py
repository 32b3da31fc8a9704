"""Drive the real search with and without fresh lines, where there are local optima and where not.

    python -m benchmarks.plateaus [--seeds 400] [--first-seed 20000]

Each run has the 100 attempts of benchmarks/noise.py. No editor says that it is out of ideas, and
one that combines two lines is taken to do no better than any other.
"""

import argparse
import asyncio
import math
from statistics import fmean, stdev

from benchmarks.noise import REGIMES, Regime, Search, World, gain_in_words
from regraft.records import Generation

USUAL_CEILING = 30  # standard deviations of an attempt


class WithLocalOptima(World):
    """Each child of generation 0 takes an approach, and no descendant can pass its ceiling."""

    def __init__(self, regime: Regime, seed: int) -> None:
        super().__init__(regime, seed)
        self.ceilings = [0.0]

    def breed(self, child: Generation) -> None:
        super().breed(child)
        drawn = USUAL_CEILING * self.edits.lognormvariate(0, 0.5)
        self.ceilings.append(self.ceilings[child.parent] if child.parent else drawn)
        self.values[-1] = min(self.values[-1], self.ceilings[-1])


WORLDS: dict[str, tuple[type[World], Regime]] = {
    "Local optima, soon reached": (WithLocalOptima, Regime(better=0.5, worse=0.3, step=20)),
    "Local optima, slowly reached": (WithLocalOptima, Regime(better=0.3, worse=0.4, step=8)),
    **{name: (World, regime) for name, regime in REGIMES.items() if regime.better},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=20_000)
    args = parser.parse_args()
    print("| Edits | One line | Fresh lines | Difference |\n|---|---|---|---|")
    for name, (kind, regime) in WORLDS.items():
        one, fresh = (
            [
                asyncio.run(Search(kind(regime, seed), leaves_plateaus=leaves).run())
                for seed in range(args.first_seed, args.first_seed + args.seeds)
            ]
            for leaves in (False, True)
        )
        changes = [new.true_gain - old.true_gain for old, new in zip(one, fresh, strict=True)]
        change = f"{fmean(changes):+.2f} ± {1.96 * stdev(changes) / math.sqrt(len(changes)):.2f}"
        print(f"| {name} | {gain_in_words(one)} | {gain_in_words(fresh)} | {change} |", flush=True)


if __name__ == "__main__":
    main()
