"""From single attempts to each task's score, and to an evaluation's summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from regraft.records import DomainScore, EvaluationSummary, Result, Row


def by_task(results: Iterable[Result]) -> list[float]:
    """Return each task's mean over its repeats, in the split's order."""
    attempts = defaultdict(list)
    for result in results:
        attempts[result.position].append(result.score)
    return [fmean(attempts[position]) for position in sorted(attempts)]


def weights(rows: Sequence[Row]) -> list[float]:
    """Factors that make a plain mean over tasks equal the mean of the domains' means."""
    sizes = Counter(row.domain for row in rows)
    return [len(rows) / (len(sizes) * sizes[row.domain]) for row in rows]


def summarise(rows: Sequence[Row], results: Sequence[Result]) -> EvaluationSummary:
    domains = {name: DomainScore(fmean(s), len(s)) for name, s in by_domain(rows, results).items()}
    costs = [result.cost for result in results if result.cost is not None]
    return EvaluationSummary(
        score=fmean(domain.score for domain in domains.values()),
        n=sum(domain.n for domain in domains.values()),
        domains=domains,
        errors=sum(result.error is not None for result in results),
        calls_per_task=fmean(result.calls for result in results),
        tokens_per_task=fmean(result.tokens for result in results),
        cost_per_task=fmean(costs) if len(costs) == len(results) else None,
        seconds_per_task=fmean(result.seconds for result in results),
    )


def by_domain(rows: Sequence[Row], results: Sequence[Result]) -> dict[str, list[float]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[rows[result.position].domain].append(result)
    return {name: by_task(grouped[name]) for name in sorted(grouped)}
