"""Score a prediction on a row that may have several right answers."""

from regraft.domains.base import DomainSpec, Grade, Scorer, ScoringContext
from regraft.records import Row


def against_each_answer(scorer: Scorer) -> Scorer:
    """The right answer that gives the highest score counts."""

    async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
        grades = []
        for answer in row.right_answers:
            grades.append(await scorer(spec, row._replace(target=answer), prediction, context))
            if grades[-1].score in (1, None):
                return grades[-1]
        return max(grades, key=lambda grade: grade.score or 0)

    return score
