"""From single attempts to each task's score, and to an evaluation's summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from regraft.records import DomainScore, EvaluationSummary, Result, Row, Split
from regraft.stats.breakdown import means


def by_task(results: Iterable[Result]) -> dict[int, float | None]:
    """Return each task's mean over its repeats, by its position, in order.

    A task has no score if any of its attempts has none.
    """
    attempts = defaultdict(list)
    for result in results:
        attempts[result.position].append(result.score)
    means: dict[int, float | None] = {}
    for position, scores in sorted(attempts.items()):
        known = [score for score in scores if score is not None]
        means[position] = fmean(known) if len(known) == len(scores) else None
    return means


def in_set(results: Iterable[Result], attempt_set: int, repeats: int) -> list[Result]:
    """Attempts come in sets of `repeats`. A confirmation, or a new look at the test, is a set."""
    return [result for result in results if result.repeat // repeats == attempt_set]


def latest_set(results: Sequence[Result], repeats: int) -> int:
    """Return -1 if there is none."""
    return max((result.repeat // repeats for result in results), default=-1)


def shown_set(split: Split, results: Sequence[Result], repeats: int) -> int:
    """Return the set whose score stands for a generation on this split."""
    return latest_set(results, repeats) if split == "test" else 0


def weights(rows: Sequence[Row]) -> list[float]:
    """Factors that make a plain mean over tasks equal the mean of the domains' means."""
    sizes = Counter(row.domain for row in rows)
    return [len(rows) / (len(sizes) * sizes[row.domain]) for row in rows]


def summarise(rows: Sequence[Row], results: Sequence[Result]) -> EvaluationSummary:
    tasks, grouped = by_task(results), defaultdict(list)
    for position, score in tasks.items():
        if score is not None:
            grouped[rows[position].domain].append(score)
    domains = {name: DomainScore(fmean(s), len(s)) for name, s in sorted(grouped.items())}
    costs = [result.cost for result in results if result.cost is not None]
    scored = sum(domain.n for domain in domains.values())
    return EvaluationSummary(
        score=fmean(domain.score for domain in domains.values()) if domains else None,
        n=scored,
        domains=domains,
        errors=sum(result.crashed for result in results),
        calls_per_task=fmean(result.calls for result in results),
        tokens_per_task=fmean(result.tokens for result in results),
        cost_per_task=fmean(costs) if len(costs) == len(results) else None,
        seconds_per_task=fmean(result.seconds for result in results),
        unscored=len(tasks) - scored,
        flagged=dict(Counter(sorted(result.flag for result in results if result.flag))),
        metrics=means(rows, results),
    )
