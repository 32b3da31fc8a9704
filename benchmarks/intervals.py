"""Simulate how often the interval for graded scores holds the truth, and what repeated looks cost.

    python -m benchmarks.intervals [--samples 4000]

Each shape is that of the change in one task's score. Its true mean is that of a million draws.
"""

import argparse
import random
from collections.abc import Callable
from statistics import fmean

from regraft.stats.intervals import Difference, paired_difference

Shape = Callable[[random.Random], float]
SHAPES: dict[str, Shape] = {
    "normal: mean 0.05, deviation 0.1": lambda r: r.gauss(0.05, 0.1),
    "skewed scores: beta(1, 9) less beta(0.5, 9)": lambda r: (
        r.betavariate(1, 9) - r.betavariate(0.5, 9)
    ),
    "skewed: 0.05 less an exponential of mean 0.05": lambda r: 0.05 - r.expovariate(20),
    "heavy tails: 0.03 × t with 2 degrees": lambda r: 0.03 * r.gauss() / r.expovariate(1) ** 0.5,
    "both: 0.05 less 0.02 × lognormal(0, 1.5)": lambda r: 0.05 - 0.02 * r.lognormvariate(0, 1.5),
    "sparse: 1 task in 10 moves, by -0.6 to 0.3": lambda r: (
        r.uniform(-0.6, 0.3) * (r.random() < 0.1)
    ),
    "rare crashes: +0.05, but -0.95 on 1 task in 20": lambda r: 0.05 - (r.random() < 0.05),
}
SIZES, LOOKS = (20, 50, 200), 10


def draw(shape: Shape, rng: random.Random, count: int) -> list[float]:
    return [max(-1.0, min(1.0, shape(rng))) for _ in range(count)]


def interval(changes: list[float], comparison: int = 1) -> Difference:
    """Generation 0 scores 0.95 on each task, or as near to that as the change allows."""
    before = [min(max(0.95, -change), 1 - change) for change in changes]
    after = [round(old + change, 12) for old, change in zip(before, changes, strict=True)]
    return paired_difference(before, after, comparison)


def coverage(shape: Shape, rng: random.Random, samples: int) -> list[str]:
    truth, cells = fmean(draw(shape, rng, 10**6)), []
    for size in SIZES:
        found = [interval(draw(shape, rng, size)) for _ in range(samples)]
        covered = fmean(each.low <= truth <= each.high for each in found)
        cells.append(f"{covered:.1%} ({fmean(each.low > truth for each in found):.1%})")
    return cells


def false_gains(rng: random.Random, samples: int, corrected: bool) -> float:
    """Two equal agents differ on a fifth of 200 tasks, afresh at each look."""

    def claims(comparison: int) -> bool:
        changes = rng.choices([-1.0, 0.0, 1.0], [1, 8, 1], k=200)
        return interval(changes, comparison if corrected else 1).low > 0

    return fmean(any(map(claims, range(1, LOOKS + 1))) for _ in range(samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=4000)
    samples, rng = parser.parse_args().samples, random.Random(0)
    print(f"| Change in a task's score | {' | '.join(f'{n} tasks' for n in SIZES)} |")
    print(f"|{'---|' * (1 + len(SIZES))}")
    for name, shape in SHAPES.items():
        print(f"| {name} | {' | '.join(coverage(shape, rng, samples))} |", flush=True)
    without, with_it = (false_gains(rng, samples, corrected) for corrected in (False, True))
    print(f'{LOOKS} looks give a false "better" in {with_it:.1%}, and {without:.1%} uncorrected.')
    print("50 tasks that each gain 0.05:", interval([0.05] * 50))


if __name__ == "__main__":
    main()
