"""Where a run that began in format 1 was judged by other rules than today's.

Its results stand as they were recorded. `regraft replay` names the corrections that would
change them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from regraft.evaluation.stats import ADJUSTED_T
from regraft.records import Result, SearchNode
from regraft.records.verdict import Verdict
from regraft.search.racing import FIRST_LOOK, GROWTH, RacingRule, clearly_worse
from regraft.search.verdict import Rows, verdict_of

LONGEST_ANSWER = 20_000  # characters that a judge was shown
GRADED_METHOD = "t interval with a made-up full win and full loss"

CORRECTED = (
    "This run began under a rule that has been corrected, and its results stand as recorded: "
)
LOOKS = "a test now runs both agents side by side, and allows for repeated looks."
JUDGE = "a judge now sees a long answer whole, and its reply is read as models write it."
SCORER = "today's {0} scorer marks some answers otherwise. `resume --scorer {0}` applies it."
GRADED = "the interval for graded scores is now narrower, and allows for skew."
COSTS = "costs in dollars are no longer compared with costs in tokens."


class PlainRace(RacingRule):
    """A race took no account of how few tasks were left."""

    finding = "clearly behind"

    def looks(self, total: int) -> list[int]:
        counts = [FIRST_LOOK]
        while counts[-1] < total:
            counts.append(math.ceil(counts[-1] * GROWTH))
        return counts[:-1]

    def drops(self, changes: Sequence[float], total: int) -> bool:
        return clearly_worse(changes)


def judged_otherwise(result: Result, judges_replies: int) -> bool:
    """The judge was asked again whenever its reply was not plain JSON."""
    return len(result.prediction) > LONGEST_ANSWER or judges_replies > 1


def mixed_units(nodes: Sequence[SearchNode]) -> bool:
    """A cost was in dollars, or else in tokens, whatever it was compared with."""
    return len({bool(node.dollars) for node in nodes if node.tokens}) > 1


def with_details(
    verdict: Verdict, rows: Rows, baseline: Sequence[Result], best: Sequence[Result]
) -> Verdict:
    """Return a verdict as it was stored, with the details that it lacks."""
    details = verdict_of(rows, baseline, best).details
    assert details
    method = details.method.replace(ADJUSTED_T, GRADED_METHOD)
    return replace(verdict, details=replace(details, method=method))


def without_interval(verdict: Verdict) -> Verdict:
    domains = {name: without_interval(each) for name, each in verdict.domains.items()}
    return replace(verdict, ci95=(0, 0), domains=domains)
