"""The headline: the winner beside generation 0 on the test split."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from regraft.evaluation.scores import by_domain
from regraft.evaluation.stats import mean_of, paired_difference
from regraft.records import Result, Row, Verdict


def verdict_of(rows: Sequence[Row], baseline: Sequence[Result], best: Sequence[Result]) -> Verdict:
    """Each domain counts equally, however many tasks it has."""
    before, after = by_domain(rows, baseline), by_domain(rows, best)
    differences = {name: paired_difference(before[name], after[name]) for name in before}

    def over(names: list[str]) -> Verdict:
        difference = mean_of([differences[name] for name in names])
        return Verdict(
            baseline=fmean(fmean(before[name]) for name in names),
            best=fmean(fmean(after[name]) for name in names),
            delta=difference.delta,
            ci95=(difference.low, difference.high),
            n=sum(len(before[name]) for name in names),
        )

    return replace(over(list(before)), domains={name: over([name]) for name in before})
