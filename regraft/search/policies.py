"""Parent policies. Most are a few lines of weights for one sampler."""

import inspect
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, Protocol, cast

from regraft.errors import InputError
from regraft.plugins import Registry, must_take
from regraft.records import SearchNode

BARREN_AFTER = 3  # failed children in a row


@dataclass(frozen=True)
class History:
    """What the choice of one child's parent may depend on."""

    nodes: Sequence[SearchNode]  # finished generations, by id
    children: Counter[int]  # by parent, unfinished ones included
    parents_edit: bool = True  # whether a parent's own meta agent makes its children

    @cached_property
    def candidates(self) -> list[SearchNode]:
        """Generations that run, less those whose meta agent keeps crashing."""
        failures: Counter[int | None] = Counter()
        for node in self.nodes:
            failures[node.parent] = failures[node.parent] + 1 if node.status == "failed" else 0
        working = [node for node in self.nodes if node.works]
        fertile = [node for node in working if failures[node.id] < BARREN_AFTER]
        return fertile if fertile and self.parents_edit else working


class ParentPolicy(Protocol):
    async def choose(self, history: History, rng: random.Random) -> int:
        """Return the id of one of `history.candidates`."""


@dataclass(frozen=True)
class Weighted:
    weigh: Callable[[History, random.Random], list[float]]  # one weight for each candidate

    async def choose(self, history: History, rng: random.Random) -> int:
        try:
            return rng.choices(history.candidates, list(self.weigh(history, rng)))[0].id
        except Exception as error:
            raise InputError(
                f"The policy {self.weigh.__name__} must give one weight for each candidate, and "
                f"not all 0. {type(error).__name__}: {error}."
            ) from None


def latest(history: History, _: random.Random) -> list[float]:
    return _all_on_highest([node.id for node in history.candidates])


def uniform(history: History, _: random.Random) -> list[float]:
    return [1.0] * len(history.candidates)


def best(history: History, _: random.Random) -> list[float]:
    """Keep or discard: a child takes over only by beating the best so far."""
    return _all_on_highest([node.standing for node in history.candidates])


def climb(history: History, _: random.Random) -> list[float]:
    """Choose as `best` does, but each child past two costs a point, so that rivals get a turn."""
    fatigue = [0.01 * max(0, history.children[node.id] - 2) for node in history.candidates]
    pairs = zip(history.candidates, fatigue, strict=True)
    tired = [(round(n.score - cost, 9), round(n.training_gain, 6), n.merit) for n, cost in pairs]
    return _all_on_highest(tired)


def score_prop(history: History, _: random.Random) -> list[float]:
    scores = [node.score for node in history.candidates]
    middle = fmean(sorted(scores)[-3:])
    return [_sigmoid(10 * (score - middle)) for score in scores]


def score_child_prop(history: History, rng: random.Random) -> list[float]:
    # Dividing through by the largest factor keeps them from all underflowing to zero.
    penalties = [(history.children[node.id] / 8) ** 3 for node in history.candidates]
    least = min(penalties)
    pairs = zip(score_prop(history, rng), penalties, strict=True)
    return [weight * math.exp(least - penalty) for weight, penalty in pairs]


def dgm(history: History, _: random.Random) -> list[float]:
    return [
        _sigmoid(10 * (node.score - 0.5)) / (1 + history.children[node.id])
        for node in history.candidates
    ]


def pareto(history: History, rng: random.Random) -> list[float]:
    """Weigh an agent by the tasks on which it is best, unless another is best on all of those."""
    top: dict[int, float] = defaultdict(float)
    for node in history.candidates:
        for task, score in enumerate(node.tasks):
            top[task] = max(top[task], score)
    # Each is a set of tasks, held as the bits of a number.
    wins = [
        sum(1 << task for task, score in enumerate(node.tasks) if 0 < score == top[task])
        for node in history.candidates
    ]
    front: list[int] = []
    for won in sorted(set(wins), key=int.bit_count, reverse=True):
        if not any(won & other == won for other in front):
            front.append(won)
    weights = [float(won.bit_count()) if won in front else 0.0 for won in wins]
    return weights if any(weights) else uniform(history, rng)


def clade(history: History, rng: random.Random) -> list[float]:
    """Thompson sampling on the passes and failures of each node's whole subtree."""
    passes: dict[int | None, float] = defaultdict(float)
    failures: dict[int | None, float] = defaultdict(float)
    for node in reversed(history.nodes):
        passed = min(sum(node.tasks), len(node.tasks))
        for tally, own in ((passes, passed), (failures, len(node.tasks) - passed)):
            tally[node.id] += own
            tally[node.parent] += tally[node.id]
    draws = [rng.betavariate(1 + passes[n.id], 1 + failures[n.id]) for n in history.candidates]
    return _all_on_highest(draws)


def _all_on_highest(values: Sequence[Any]) -> list[float]:
    first = values.index(max(values))
    return [float(index == first) for index in range(len(values))]


def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def _as_a_policy(found: Any) -> ParentPolicy:
    """An entry point names a function that gives weights, or a class with `choose`."""
    if inspect.isclass(found):
        return cast(ParentPolicy, found())
    must_take(found, "history", "rng")
    return Weighted(found)


POLICIES = Registry("policies", _as_a_policy)
