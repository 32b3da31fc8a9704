"""Give each generation one attempt. Where a record is sought, luck is as good as skill."""

from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.records import Generation, Result, Split
from regraft.sampling.attempts import Attempts, Contest
from regraft.sampling.base import Field, Measure


class SingleAttempt(Attempts):
    def first_look(self, generation: int) -> int:
        return 1

    async def measure_alone(self, measure: Measure) -> list[Result] | None:
        return results if self.values(results := await measure(1)) else None

    async def hold_against(self, field: Field, measure: Measure) -> Contest:
        return Contest(await measure(1), ranks_by_its_number=True)

    def deviation(self, results: list[Result]) -> float:
        """A solution's value has no noise."""
        return 0.0

    def planned(self, split: Split, first: Generation) -> int:
        return FEWEST_PAIRS if split == "test" else 1

    def fewest_attempts(self, children: int) -> int:
        return self.first_tries + 1 + children
