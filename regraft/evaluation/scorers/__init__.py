"""The scorers, by name."""

from collections.abc import Callable

from regraft.errors import InputError
from regraft.evaluation.domain import DomainSpec, Grade, Scorer, ScoringContext
from regraft.evaluation.scorers import custom, humaneval, judge, text
from regraft.records import Row


def _comparing(compare: Callable[[str, str], float]) -> Scorer:
    async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
        return Grade(compare(prediction, row.target))

    return score


async def _choice(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    return Grade(text.choice(prediction, row.target, spec.choices))


SCORERS: dict[str, Scorer] = {
    **{f.__name__: _comparing(f) for f in (text.exact, text.contains, text.numeric, text.token_f1)},
    "choice": _choice,
    "judge": judge.score,
    "humaneval": humaneval.score,
}


def scorer_for(spec: DomainSpec) -> Scorer:
    if spec.scorer_source is not None:
        return custom.score
    if spec.scorer not in SCORERS:
        raise InputError(
            f"Unknown scorer {spec.scorer!r}. Use {', '.join(SCORERS)}, or FILE.py:FUNCTION."
        )
    return _comparing(text.same_data) if spec.has_json_targets else SCORERS[spec.scorer]
