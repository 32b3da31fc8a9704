"""From single attempts to a split's score, its report, and the headline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from regraft.evaluation.stats import mean_of, paired_difference
from regraft.records import Result, Row


def by_task(results: Iterable[Result]) -> list[float]:
    """Each task's mean over its repeats, in the split's order."""
    attempts = defaultdict(list)
    for result in results:
        attempts[result.position].append(result.score)
    return [fmean(attempts[position]) for position in sorted(attempts)]


def weights(rows: Sequence[Row]) -> list[float]:
    """Factors that make a plain mean over tasks equal the mean of the domains' means."""
    sizes = Counter(row.domain for row in rows)
    return [len(rows) / (len(sizes) * sizes[row.domain]) for row in rows]


def report(rows: Sequence[Row], results: Sequence[Result]) -> dict[str, Any]:
    """Aggregates only: nothing in it names or quotes a task."""
    grouped = _by_domain(rows, results)
    domains = {name: {"score": fmean(s), "n": len(s)} for name, s in grouped.items()}
    costs = [result.cost for result in results if result.cost is not None]
    return {
        "score": fmean(domain["score"] for domain in domains.values()),
        "n": sum(map(len, grouped.values())),
        "domains": domains,
        "errors": sum(result.error is not None for result in results),
        "calls_per_task": fmean(result.calls for result in results),
        "tokens_per_task": fmean(result.tokens for result in results),
        "cost_per_task": fmean(costs) if len(costs) == len(results) else None,
        "seconds_per_task": fmean(result.seconds for result in results),
    }


def headline(
    rows: Sequence[Row], baseline: Sequence[Result], best: Sequence[Result]
) -> dict[str, Any]:
    before, after = _by_domain(rows, baseline), _by_domain(rows, best)
    differences = {name: paired_difference(before[name], after[name]) for name in before}

    def summary(names: list[str]) -> dict[str, Any]:
        difference = mean_of([differences[name] for name in names])
        return {
            "baseline": fmean(fmean(before[name]) for name in names),
            "best": fmean(fmean(after[name]) for name in names),
            "delta": difference.delta,
            "ci95": [difference.low, difference.high],
            "n": sum(len(before[name]) for name in names),
            "gain": difference.low > 0,
            "verdict": difference.verdict,
        }

    return summary(list(before)) | {"domains": {name: summary([name]) for name in before}}


def _by_domain(rows: Sequence[Row], results: Sequence[Result]) -> dict[str, list[float]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[rows[result.position].domain].append(result)
    return {name: by_task(grouped[name]) for name in sorted(grouped)}
