"""Divide tasks into train, validation and test, by the split seed alone."""

import heapq
import random
from collections import defaultdict
from collections.abc import Callable

from regraft.datasets.task import Task
from regraft.errors import InputError
from regraft.records import SPLITS, Split

# The most rows that a split gets unless asked for more, and its share of a small file.
DEFAULT_SIZES: dict[Split, int] = {"train": 1000, "val": 100, "test": 200}
SHARES: dict[Split, float] = {"test": 0.35, "val": 0.25}

Sizes = dict[Split, int | None]


def split_tasks(
    tasks: list[Task], sizes: Sizes, rng: random.Random, say: Callable[[str], None]
) -> dict[Split, list[Task]]:
    """Each split comes shuffled, so that any prefix of it is a random sample."""
    given = {split: [task for task in tasks if task.split == split] for split in SPLITS}
    if not any(given.values()):
        splits = _carve(tasks, ["test", "val"], sizes, DEFAULT_SIZES["train"], rng)
    else:
        lacking = [split for split in SHARES if not given[split]]
        if lacking:
            say(f"The data has no {' or '.join(lacking)} split, so some training rows are used.")
        splits = _carve(given["train"], lacking, sizes, len(tasks), rng)
        for split in SHARES.keys() - lacking:
            _require(sizes[split] or 0, len(given[split]), f"{split} rows")
        splits |= {s: _sample(given[s], sizes[s], rng) for s in SHARES if s not in lacking}
    for split in SPLITS:
        rng.shuffle(splits[split])
    return splits


def same_for_all(tasks: list[Task], rng: random.Random) -> dict[Split, list[Task]]:
    return dict.fromkeys(SPLITS, rng.sample(tasks, len(tasks)))


def _carve(
    pool: list[Task], held_out: list[Split], sizes: Sizes, most_train: int, rng: random.Random
) -> dict[Split, list[Task]]:
    counts: dict[Split, int] = {s: size for s in ("train", *held_out) if (size := sizes[s])}
    free = len(pool) - sum(counts.values())
    for split in held_out:
        counts.setdefault(split, max(1, min(DEFAULT_SIZES[split], round(free * SHARES[split]))))
    counts.setdefault("train", max(1, min(most_train, len(pool) - sum(counts.values()))))
    _require(sum(counts.values()), len(pool), "rows with different inputs to split")
    order = iter(_sample(pool, sum(counts.values()), rng))
    return {s: [next(order) for _ in range(counts[s])] for s in (*held_out, "train")}


def _sample(pool: list[Task], count: int | None, rng: random.Random) -> list[Task]:
    """Sample in random order. Every stretch holds the slices in proportion, or else the labels."""
    count, has_slices = count or len(pool), any(task.slices for task in pool)
    by_label: dict[object, list[Task]] = defaultdict(list)
    for task in pool:
        by_label[task.slices if has_slices else task.target.casefold()].append(task)
    if len(by_label) > min(len(pool) // 3, 10_000):
        return rng.sample(pool, count)
    places = []
    for group in by_label.values():
        offset, needed = rng.random(), min(len(group), count * len(group) // len(pool) + 2)
        places += [((i + offset) / len(group), t) for i, t in enumerate(rng.sample(group, needed))]
    return [task for _, task in heapq.nsmallest(count, places, key=lambda place: place[0])]


def _require(needed: int, available: int, what: str) -> None:
    if needed > available:
        raise InputError(
            f"The splits need {needed:,} {what}, and there are {available:,}. "
            "Add rows, or lower --train-size, --val-size and --test-size."
        )
