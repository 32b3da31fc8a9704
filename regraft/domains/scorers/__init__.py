"""The scorers, by name. Each is an entry point in the group `regraft.scorers`."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from regraft.domains.base import DomainSpec, Grade, Scorer, ScoringContext
from regraft.domains.plugin_checks import after_raising, as_a_grade
from regraft.domains.scorers import custom, structured
from regraft.domains.scorers.answers import against_each_answer
from regraft.errors import InputError
from regraft.plugins import Registry, must_take, summary_of
from regraft.records import Row

Comparison = Callable[[str, str], float | Grade]  # of a prediction with a target
WHOLE = ("spec", "row", "prediction", "context")  # the parameters of a Scorer


class NamedScorer(NamedTuple):
    score: Scorer
    description: str  # for editors


def _comparing(compare: Comparison) -> Scorer:
    async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
        try:
            return as_a_grade(compare(prediction, row.target))
        except Exception as error:
            return after_raising(error)

    return against_each_answer(score)


def _named(function: Any) -> NamedScorer:
    """A plain function compares two texts. An async one is given the row and its context too."""
    is_whole = inspect.iscoroutinefunction(function)
    must_take(function, *(WHOLE if is_whole else ("prediction", "target")))
    return NamedScorer(function if is_whole else _comparing(function), summary_of(function))


SCORERS = Registry("scorers", _named)


def scorer_for(spec: DomainSpec) -> Scorer:
    if spec.scorer_source is not None:
        return against_each_answer(custom.score)
    if spec.scorer not in SCORERS:
        raise InputError(
            f"Unknown scorer {spec.scorer!r}. Use {', '.join(SCORERS)}, or FILE.py:FUNCTION. "
            "If it is a plugin, install its package."
        )
    return _comparing(structured.same_data) if spec.has_json_targets else SCORERS[spec.scorer].score
