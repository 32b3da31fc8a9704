"""A synthetic job whose failures have a long tail, and a scripted editor for it.

Each row is of one kind. An agent is the set of kinds that it knows, and passes exactly their rows.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

TRAIN, VAL, TEST, EDITS = 1000, 100, 200, 12
KNOWN_KINDS, UNKNOWN_KINDS = 33, 40  # at the start
START = 0.66  # The known kinds share this much equally. The others share the rest by Zipf's law.
SKEW = 0.7  # the exponent of that law
MOST_FIXED, BREAKS = 3, 0.3  # kinds that an edit fixes, and the chance that it also breaks one

_TAIL = [rank**-SKEW for rank in range(1, UNKNOWN_KINDS + 1)]
SHARES = [START / KNOWN_KINDS] * KNOWN_KINDS + [(1 - START) * w / sum(_TAIL) for w in _TAIL]
FIRST_AGENT = frozenset(range(KNOWN_KINDS))


class Job(NamedTuple):
    """The kind of each row."""

    train: list[int]
    val: list[int]
    test: list[int]

    @classmethod
    def draw(cls, seed: int) -> "Job":
        rng = random.Random(f"job {seed}")
        return cls(*(rng.choices(range(len(SHARES)), SHARES, k=n) for n in (TRAIN, VAL, TEST)))


def true_score(agent: frozenset[int]) -> float:
    return sum(SHARES[kind] for kind in agent)


def edit(agent: frozenset[int], failures: Sequence[int], rng: random.Random) -> frozenset[int]:
    """Fix the kinds of up to three failures, picked at random so that order gives no edge."""
    shuffled = rng.sample(sorted(failures), len(failures))
    fixed = list(dict.fromkeys(shuffled))[:MOST_FIXED]
    if fixed and rng.random() < BREAKS:
        agent = agent - {rng.choice(sorted(agent))}
    return agent.union(fixed)
