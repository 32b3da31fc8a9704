"""Make sure, before a search is paid for, that each --require on rows can be measured."""

from collections.abc import Iterator, Mapping, Sequence

from regraft.domains.base import Domain, ScoringContext
from regraft.domains.text import TextDomain
from regraft.progress.figures import some_of
from regraft.records import Result, Row, Split
from regraft.records.metric import Bound
from regraft.stats.breakdown import SCORE

ROWS_TO_TRY = 30


def problems_with_slices(
    bounds: Sequence[Bound], rows: Mapping[Split, Sequence[Row]]
) -> Iterator[str]:
    for bound in bounds:
        if bound.metric.casefold() == SCORE and not 0 <= bound.limit <= 1:
            yield f"--require '{bound}' cannot work: a score is from 0 to 1, as in 0.95 or 95%."
        if not bound.slice_column:
            continue
        for split in ("val", "test"):
            groups = sorted({group for row in rows[split] for group in row.slices})
            if not bound.among(f"{bound.metric}[{group}]" for group in groups):
                yield (
                    f"--require '{bound}' cannot be measured, since no {split} row is in that "
                    f"slice. There are: {some_of(groups, 10)}. Correct it, or raise --{split}-size."
                )
                break


async def problems_with_metrics(
    bounds: Sequence[Bound],
    domains: Mapping[str, Domain],
    rows: Sequence[Row],
    scoring: ScoringContext,
    results: Sequence[Result],
) -> list[str]:
    """The scorer shows its metrics' names on generation 0's `results`, and on right answers."""
    known = {SCORE, *(name for result in results for name in result.metrics)}

    def unknown() -> list[Bound]:
        return [
            bound for bound in bounds if bound.metric.casefold() not in map(str.casefold, known)
        ]

    for row in rows[:ROWS_TO_TRY]:
        domain = domains[row.domain]
        if unknown() and isinstance(domain, TextDomain) and domain.spec.scorer != "judge":
            grade = await domain.grade_reference(row, scoring)
            known.update(grade.metrics if grade else ())
    return [
        f"--require '{bound}' names no number that the scorer gives. There are: "
        f"{some_of(sorted(known), 10)}. A scorer of your own can return more in a dict."
        for bound in unknown()
    ]
