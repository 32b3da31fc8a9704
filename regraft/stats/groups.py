"""The mean gain of a group of agents on the same tasks, and the difference between two groups.

There are two kinds of luck in it: which agents came about, and which tasks they all met. More
agents lessen only the first. The two margins add in quadrature, which counts their noise twice.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from regraft.stats.intervals import (
    Z_POWER,
    Difference,
    Z,
    chance_of_false_gain,
    mean_interval,
    mean_of,
    paired_difference,
    t_quantile,
)

UNSEEN_GAIN = 0.1  # of the scale. It stands for a gain where no member of either group has one.
Tasks = Mapping[str, float]  # by "domain/task". Higher is better, and every domain weighs the same.


class Member(NamedTuple):
    """An agent beside the one that it came from, on the tasks that both were scored on."""

    before: Tasks
    after: Tasks

    @property
    def gain(self) -> float:
        changes = _by_domain(self.before, self.after)
        return fmean(fmean(new) - fmean(old) for old, new in changes) if changes else 0.0


def gain_of(group: Sequence[Member], *, are_scores: bool) -> Difference:
    """Return its mean gain. Values that `are_scores` run from 0 to 1.

    A lone member stands for itself, and not for others of its kind.
    """
    tasks = _luck_of_tasks(*_profile(group), are_scores, 1)
    return _with_luck(fmean(member.gain for member in group), _margin_of(group), tasks)


def lead_of(member: Member, group: Sequence[Member], *, are_scores: bool) -> Difference:
    """Return by how much this one member's gain exceeds the group's mean."""
    tasks = _luck_of_tasks(*_on_one_footing(group, [member]), are_scores, 1)
    return _with_luck(member.gain - fmean(each.gain for each in group), _margin_of(group), tasks)


def difference_between(
    first: Sequence[Member],
    second: Sequence[Member],
    *,
    are_scores: bool,
    are_edits: bool = False,
    comparison: int = 1,
) -> Difference:
    """Return the second group's mean gain less the first's, with Welch's interval over members.

    Single edits mostly gain all or nothing, so a few may agree by chance. Each group's variance
    then includes a made-up failure and a made-up success, as in Agresti and Caffo (2000).
    """
    gains = [[member.gain for member in group] for group in (first, second)]
    unseen = UNSEEN_GAIN * (1 if are_scores else scale_of(first))
    made_up = [0.0, max(map(abs, gains[0] + gains[1])) or unseen] if are_edits else []
    errors = [variance(own + made_up) / len(own) for own in gains]
    margin = 0.0
    if spread := sum(error**2 / (len(own) - 1) for error, own in zip(errors, gains, strict=True)):
        freedom, tail = sum(errors) ** 2 / spread, chance_of_false_gain(comparison)
        margin = t_quantile(freedom, tail) * math.sqrt(sum(errors))
    tasks = _luck_of_tasks(*_on_one_footing(first, second), are_scores, comparison)
    return _with_luck(fmean(gains[1]) - fmean(gains[0]), margin, tasks)


def scale_of(group: Sequence[Member]) -> float:
    """Return the first value's size, or the largest gain if that is more, as it is from 0."""
    first = fmean(group[0].before.values()) if group[0].before else 0
    return max(abs(first), *(abs(member.gain) for member in group)) or 1


def over_problems(parts: Sequence[Difference], comparison: int = 1) -> Difference:
    """The problem is the unit. Problems that happen to agree are no surer than their own parts."""
    within = mean_of(parts)
    if len(parts) == 1:
        return within
    across = mean_interval([part.delta for part in parts], comparison)
    return Difference(within.delta, min(within.low, across.low), max(within.high, across.high))


def detectable(found: Difference) -> float:
    """Return the true difference that an interval so wide would show about 4 times in 5."""
    return (found.delta - found.low) * (Z + Z_POWER) / Z


def _margin_of(group: Sequence[Member]) -> float:
    if len(group) == 1:
        return 0.0
    middle, _, high = mean_interval([member.gain for member in group])
    return high - middle


def _on_one_footing(first: Sequence[Member], second: Sequence[Member]) -> tuple[Tasks, Tasks]:
    """Return where each group would end on each task, if both began where the first does."""
    (start, end), (other_start, other_end) = _profile(first), _profile(second)
    shared = start.keys() & other_start.keys()
    return end, {task: other_end[task] + (start[task] - other_start[task]) for task in shared}


def _profile(group: Sequence[Member]) -> tuple[Tasks, Tasks]:
    """Return the group's mean value on each task, before and after."""
    pairs = defaultdict(list)
    for member in group:
        for task in member.before:
            pairs[task].append((member.before[task], member.after[task]))
    before = {task: fmean(old for old, _ in own) for task, own in pairs.items()}
    return before, {task: fmean(new for _, new in own) for task, own in pairs.items()}


def _luck_of_tasks(before: Tasks, after: Tasks, are_scores: bool, comparison: int) -> Difference:
    parts = []
    for old, new in _by_domain(before, after):
        if are_scores:
            parts.append(paired_difference(old, new, comparison))
        elif len(old) > 1:
            parts.append(mean_interval([b - a for a, b in zip(old, new, strict=True)], comparison))
    return mean_of(parts) if parts else Difference(0, 0, 0)


def _by_domain(before: Tasks, after: Tasks) -> list[tuple[list[float], list[float]]]:
    domains: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for task in sorted(before.keys() & after.keys()):
        old, new = domains[task.rpartition("/")[0]]
        old.append(before[task])
        new.append(after[task])
    return list(domains.values())


def _with_luck(delta: float, margin: float, tasks: Difference) -> Difference:
    below, above = tasks.delta - tasks.low, tasks.high - tasks.delta
    return Difference(delta, delta - math.hypot(margin, below), delta + math.hypot(margin, above))
