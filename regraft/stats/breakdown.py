"""The means of a scorer's named metrics, and of each slice, under the names that --require uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from regraft.progress.figures import figure
from regraft.records import DomainScore, EvaluationSummary, Result, Row
from regraft.records.metric import Bound

SCORE = "score"
BREAKS = "it breaks"  # How a generation's reason begins, if it is about a bound.
MOST_METRICS = 100  # names, of which the commonest are kept


def values_by_task(rows: Sequence[Row], results: Iterable[Result]) -> dict[str, dict[int, float]]:
    """Return each task's mean, by position, for names such as recall and score[kind=refund].

    An answer that gave no metric, as after a crash, has 0 for all of its domain's. Otherwise an
    agent could meet a floor by failing where it would do badly.
    """
    scored = [result for result in results if result.score is not None]
    given = Counter((rows[r.position].domain, name) for r in scored for name in r.metrics)
    kept = [pair for pair, _ in given.most_common(MOST_METRICS)]
    values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in scored:
        row = rows[result.position]
        names = [name for domain, name in kept if domain == row.domain]
        if result.metrics or result.score:
            names = [name for name in names if name in result.metrics]
        numbers = {name: result.metrics.get(name, 0.0) for name in names}
        for name, value in (numbers | {SCORE: result.score or 0.0}).items():
            for group in row.slices:
                values[f"{name}[{group}]"][result.position].append(value)
            if name != SCORE:
                values[name][result.position].append(value)
    return {name: {p: fmean(v) for p, v in tasks.items()} for name, tasks in sorted(values.items())}


def means(rows: Sequence[Row], results: Iterable[Result]) -> dict[str, DomainScore]:
    found = values_by_task(rows, results)
    return {name: DomainScore(fmean(tasks.values()), len(tasks)) for name, tasks in found.items()}


def broken_bounds(summary: EvaluationSummary, bounds: Iterable[Bound]) -> list[str]:
    """Say how each is broken. A number that no task gave meets no bound."""
    numbers = {SCORE: summary.score or 0.0}
    numbers |= {name: each.score for name, each in summary.metrics.items()}
    broken = []
    for bound in bounds:
        value = numbers.get(bound.name, numbers.get(bound.among(numbers) or ""))
        if value is None:
            broken.append(f"{BREAKS} {bound}, since no task gave that number")
        elif not bound.holds_for(value):
            broken.append(f"{BREAKS} {bound}, with {figure(value)}")
    return broken


def is_worth_showing(name: str, bounds: Iterable[Bound]) -> bool:
    """Each metric of each slice would be too many for a reader."""
    is_required = any(bound.among([name]) for bound in bounds)
    return is_required or "[" not in name or name.startswith(f"{SCORE}[")
