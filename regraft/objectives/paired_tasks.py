"""The verdict on tasks: the winner beside generation 0, on each task of the test split."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from regraft.errors import TooManyUnscored
from regraft.records import Result, Row, Rows
from regraft.records.metric import Bound
from regraft.records.verdict import (
    Finding,
    LeftOut,
    Part,
    Requirement,
    Side,
    TrivialBaseline,
    Verdict,
    VerdictDetails,
)
from regraft.stats.baselines import trivial_scores
from regraft.stats.breakdown import SCORE, values_by_task
from regraft.stats.faults import describe_unscored, too_many_unscored
from regraft.stats.intervals import (
    Difference,
    level_of,
    mean_of,
    method_for,
    paired_difference,
)
from regraft.stats.scores import by_task, summarise

LONGEST_REASON = 300  # characters
Values = dict[str, dict[int, float]]  # by name, and then by the task's position


def verdict_of(
    rows: Rows,
    baseline: Sequence[Result],
    best: Sequence[Result],
    comparison: int = 1,
    bounds: Sequence[Bound] = (),
) -> Verdict:
    """Each domain counts equally, however many tasks it has. Raises TooManyUnscored."""
    domains = _by_domain(rows["test"], baseline, best)
    for name, domain in domains.items():
        if too_many_unscored(len(domain.left_out), len(domain.left_out) + len(domain.rows)):
            own = [r for r in (*baseline, *best) if rows["test"][r.position].domain == name]
            what = f"{name} test" if len(domains) > 1 else "test"
            raise TooManyUnscored(describe_unscored(rows["test"], own, what))
    differences = {name: domain.difference(comparison) for name, domain in domains.items()}

    def over(names: list[str]) -> Verdict:
        difference = mean_of([differences[name] for name in names])
        return Verdict(
            baseline=fmean(fmean(domains[name].before) for name in names),
            best=fmean(fmean(domains[name].after) for name in names),
            delta=difference.delta,
            ci95=(difference.low, difference.high),
            n=sum(len(domains[name].rows) for name in names),
            finding=Finding.of_interval(difference.low, difference.high),
        )

    before, after = _named_values(rows["test"], baseline, best)
    headline, parts = over(list(domains)), _parts(before, after)

    def level(name: str) -> Difference:
        if name == SCORE:
            return mean_of([level_of(domain.after) for domain in domains.values()])
        return level_of(list(after[name].values()))

    changes = [change for domain in domains.values() for change in domain.changes]
    details = VerdictDetails(
        fixed=sum(change > 0 for change in changes),
        broken=sum(change < 0 for change in changes),
        baseline=side_of(rows["test"], baseline),
        best=side_of(rows["test"], best),
        left_out=[task for domain in domains.values() for task in domain.left_out],
        no_model=[found for each in domains.values() for found in each.trivial(rows["train"])],
        method=", and ".join(sorted({method_for(each.changes) for each in domains.values()})),
        comparison=comparison,
        metrics=parts,
        requirements=[_requirement(bound, headline, parts, level) for bound in bounds],
    )
    return replace(
        headline,
        domains={name: over([name]) for name in domains},
        details=details,
    )


def _named_values(
    rows: Sequence[Row], baseline: Sequence[Result], best: Sequence[Result]
) -> list[Values]:
    """A task that either side has no score for is left out of both, as in the headline."""
    unscored = {result.position for result in (*baseline, *best) if result.score is None}
    return [
        values_by_task(rows, [result for result in side if result.position not in unscored])
        for side in (baseline, best)
    ]


def _parts(before: Values, after: Values) -> dict[str, Part]:
    parts = {}
    for name in sorted(before.keys() | after):
        old, new = (list(side.get(name, {}).values()) for side in (before, after))
        interval = list(paired_difference(old, new)[1:]) if name.startswith(f"{SCORE}[") else None
        means = [fmean(values) if values else None for values in (old, new)]
        parts[name] = Part(means[0], means[1], max(len(old), len(new)), interval)
    return parts


def _requirement(
    bound: Bound, headline: Verdict, parts: Mapping[str, Part], level: Callable[[str], Difference]
) -> Requirement:
    """No interval could show "always" or "never". Such a bound is met if no task breaks it."""
    whole = {SCORE: Part(headline.baseline, headline.best, headline.n), **parts}
    name = bound.among(whole) or ""
    if (part := whole.get(name, Part(None, None, 0))).best is None:
        return Requirement(str(bound), part.baseline, None, met=False)
    if bound.comparison == "==" or (bound.limit in (0, 1) and part.best == bound.limit):
        return Requirement(str(bound), part.baseline, part.best, bound.holds_for(part.best))
    ends = list(level(name)[1:])
    return Requirement(str(bound), part.baseline, part.best, all(map(bound.holds_for, ends)), ends)


class _DomainScores:
    """The two sides' scores on those of one domain's tasks that both could be scored on."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.before: list[float] = []
        self.after: list[float] = []
        self.left_out: list[LeftOut] = []
        self.dodged: list[float] = []  # generation 0's scores where only the winner has none

    @property
    def changes(self) -> list[float]:
        return [new - old for old, new in zip(self.before, self.after, strict=True)]

    def difference(self, comparison: int) -> Difference:
        """Return the paired difference, with a lower bound that allows for dodged tasks.

        A winner might learn to trip a filter where it would fail. So that bound also holds if it
        did fail every task that it alone could not be scored on.
        """
        measured = paired_difference(self.before, self.after, comparison)
        failing = self.after + [0.0] * len(self.dodged)
        worst = paired_difference(self.before + self.dodged, failing, comparison)
        return measured._replace(low=min(measured.low, worst.low))

    def trivial(self, train: Sequence[Row]) -> Iterator[TrivialBaseline]:
        name = self.rows[0].domain
        own = [row for row in train if row.domain == name]
        for rule, scores in trivial_scores(own, self.rows).items():
            beaten = paired_difference(scores, self.after).low > 0
            yield TrivialBaseline(name, rule, fmean(scores), beaten)


def _by_domain(
    rows: Sequence[Row], baseline: Sequence[Result], best: Sequence[Result]
) -> dict[str, _DomainScores]:
    reasons = {r.position: r.feedback or "" for r in (*baseline, *best) if r.score is None}
    domains: dict[str, _DomainScores] = defaultdict(_DomainScores)
    winners = by_task(best)
    for position, before in by_task(baseline).items():
        row, after = rows[position], winners[position]
        domain = domains[row.domain]
        if before is not None and after is not None:
            domain.rows.append(row)
            domain.before.append(before)
            domain.after.append(after)
            continue
        reason = " ".join(reasons[position].split())[:LONGEST_REASON]
        domain.left_out.append(LeftOut(row.domain, row.id, reason))
        if before is not None:
            domain.dodged.append(before)
    return dict(sorted(domains.items()))


def side_of(rows: Sequence[Row], results: Sequence[Result]) -> Side:
    summary = summarise(rows, results)
    return Side(
        crashed=summary.errors,
        unscored=sum(result.score is None for result in results),
        flagged=summary.flagged,
        cost_per_task=summary.cost_per_task,
        tokens_per_task=summary.tokens_per_task,
    )
