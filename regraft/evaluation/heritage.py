"""What a generation's attempts take from its forebears: a limit on time, and a solution."""

from collections.abc import Sequence
from typing import NamedTuple

from regraft.evaluation.sides import ResultStore
from regraft.files.tree import Tree
from regraft.records import Result
from regraft.records.metric import SECONDS, Bound
from regraft.settings.spec import RunSpec
from regraft.stats.scores import in_set

# A child that takes more than five times as long would be suspect in any case.
TIMES_THE_PARENT, TIMES_THE_BOUND, SPARE_SECONDS = 5, 2, 20


class TimeLimit(NamedTuple):
    seconds: float  # for each command
    reason: str = ""  # if it is not the user's own


class Heritage(NamedTuple):
    limit: TimeLimit | None = None
    solution: Tree = {}  # that is there when the commands start


def heritage_of(
    spec: RunSpec, store: ResultStore, forebears: Sequence[int], slower_by: float = 1.0
) -> Heritage:
    """The solution is the first forebear's. These commands may be `slower_by` than the search's."""
    if not spec.project.metric:
        return Heritage()
    attempts = [r for number in forebears for r in in_set(store.results(number, "val"), 0, 1)]
    has_a_solution = spec.objective == "record" and forebears[0] in store.kept_attempts()
    solution = store.kept_files(forebears[0]) if has_a_solution else {}
    return Heritage(_limit_after(spec, attempts, max(slower_by, 1)), solution)


def _limit_after(spec: RunSpec, attempts: Sequence[Result], slower_by: float) -> TimeLimit:
    seconds = [result.seconds for result in attempts if result.score is not None]
    if not (spec.limits_time_by_parent and seconds):
        return TimeLimit(spec.eval_timeout)
    bounds = [Bound.parse(rule) for rule in spec.project.require]
    if allowed := [b.limit for b in bounds if b.name == SECONDS and b.comparison in ("<", "<=")]:
        usual, reason = TIMES_THE_BOUND * min(allowed), "far more than --require allows"
    else:
        usual, reason = TIMES_THE_PARENT * max(seconds), "far longer than its parent took"
    limit = round(usual * slower_by + SPARE_SECONDS)
    if limit >= spec.eval_timeout:
        return TimeLimit(spec.eval_timeout)
    return TimeLimit(limit, f", which is {reason}. --eval-timeout sets another limit")
