"""Give each generation one attempt. Where a record is sought, luck is as good as skill."""

from dataclasses import replace

from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.records import Generation, Result, Split
from regraft.sampling.base import Field, Measure, Noise
from regraft.sampling.repeats import Repeats


class SingleAttempt(Repeats):
    def first_look(self, generation: int) -> int:
        return 1

    def planned(self, split: Split, first: Generation) -> int:
        return FEWEST_PAIRS if split == "test" else 1

    def fewest_attempts(self, children: int) -> int:
        return self.first_tries + 1 + children

    def noise(self, first: Generation) -> Noise | None:
        return None

    def _leads(self, results: list[Result], ratios: list[float], field: Field) -> bool | None:
        return self.values(results)[0] > self.objective.merit(field.rival.validation)

    def _is_exact(self, results: list[Result], rival: int) -> bool:
        return True

    def _with_summary(self, child: Generation, results: list[Result]) -> Generation:
        """A solution's value has no noise."""
        child = super()._with_summary(child, results)
        return replace(child, summary=child.summary and replace(child.summary, deviation=0.0))

    async def _validate_alone(self, first: Generation, measure: Measure) -> Generation:
        if not self.values(results := await measure(1)):
            return replace(first, status="unscored")
        return self._with_summary(first, results)
