"""A domain of text in, text out, and a scorer."""

from regraft.domains.base import Domain, DomainSpec, Grade, Scorer, ScoringContext
from regraft.domains.scorers import SCORERS, promptfoo, scorer_for
from regraft.records import Row


class TextDomain(Domain):
    scorer: str | None = None  # for the tasks of a subclass. By default, the targets decide.

    def __init__(self, spec: DomainSpec, score: Scorer | None = None) -> None:
        super().__init__(spec)
        self._score = score or scorer_for(spec)

    async def grade(self, row: Row, prediction: str | None, context: ScoringContext) -> Grade:
        if prediction is None:
            return Grade(0.0)
        return await self._score(self.spec, row, prediction, context)

    async def grade_reference(self, row: Row, context: ScoringContext) -> Grade | None:
        has_assertions = self.spec.scorer == "promptfoo"
        answer = promptfoo.answer_that_passes(row) if has_assertions else row.target or None
        if answer is None or self.spec.scorer_takes_a_trace:  # A right answer alone has none.
            return None
        return await self.grade(row, answer, context)

    def how_it_is_scored(self) -> str:
        description = self.spec.scorer_source is None and SCORERS[self.spec.scorer].description
        return description or super().how_it_is_scored()
