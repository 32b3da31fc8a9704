"""The scorers, by name."""

from collections.abc import Callable

from regraft.domains.base import DomainSpec, Grade, Scorer, ScoringContext
from regraft.domains.scorers import (
    choices,
    custom,
    humaneval,
    judge,
    numbers,
    promptfoo,
    structured,
    symbolic,
    text,
)
from regraft.errors import InputError
from regraft.records import Row


def _comparing(compare: Callable[[str, str], float | Grade]) -> Scorer:
    async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
        grade = compare(prediction, row.target)
        return grade if isinstance(grade, Grade) else Grade(grade)

    return _against_each_answer(score)


def _against_each_answer(scorer: Scorer) -> Scorer:
    """Of a row's several right answers, the one that gives the highest score counts."""

    async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
        grades = []
        for answer in row.right_answers:
            grades.append(await scorer(spec, row._replace(target=answer), prediction, context))
            if grades[-1].score in (1, None):
                return grades[-1]
        return max(grades, key=lambda grade: grade.score or 0)

    return score


async def _choice(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """An option's text must be the whole answer, or a reply could just list the options."""
    scores = [
        choices.final_answer(prediction, answer)
        if choices.letter_in(row.target) and not choices.letter_in(answer)
        else choices.choice(prediction, answer, spec.choices)
        for answer in row.right_answers
    ]
    return Grade(max(scores))


SCORERS: dict[str, Scorer] = {
    "exact": _comparing(text.exact),
    "final_answer": _comparing(choices.final_answer),
    "contains": _comparing(text.contains),
    "numeric": _comparing(numbers.numeric),
    "math": _against_each_answer(symbolic.score),
    "choice": _choice,
    "token_f1": _comparing(text.token_f1),
    "set": _comparing(structured.label_set),
    "json": _comparing(structured.fields),
    "promptfoo": promptfoo.score,
    "judge": judge.score,
    "humaneval": humaneval.score,
}


def scorer_for(spec: DomainSpec) -> Scorer:
    if spec.scorer_source is not None:
        return _against_each_answer(custom.score)
    if spec.scorer not in SCORERS:
        raise InputError(
            f"Unknown scorer {spec.scorer!r}. Use {', '.join(SCORERS)}, or FILE.py:FUNCTION."
        )
    return _comparing(structured.same_data) if spec.has_json_targets else SCORERS[spec.scorer]
