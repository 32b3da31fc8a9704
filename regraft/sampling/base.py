"""A way to sample: how many attempts a generation gets, and what they are taken to show."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from regraft.objectives.base import Objective
from regraft.progress.figures import figure
from regraft.records import Generation, Result, Row, Rows, SearchNode, Split
from regraft.records.metric import Form
from regraft.records.verdict import HoldoutTest, Verdict
from regraft.settings.spec import RunSpec

Sides = tuple[list[Result], list[Result]]  # generation 0's results, and the winner's
# Each gives the results on the first N rows: of one generation, or of both sides of a verdict.
Measure = Callable[[int], Awaitable[list[Result]]]
MeasureBoth = Callable[[int | None], Awaitable[Sides]]


class Field(NamedTuple):
    """The finished generations that a child may be held against."""

    known: Sequence[Generation]
    rival: SearchNode
    measure_rival: Measure  # afresh, for this child alone


class Noise(NamedTuple):
    """How much generation 0's number varies, and so how small a gain the verdict can find."""

    metric: str
    deviation: float
    detectable_gain: float
    pairs: int

    def line(self) -> str:
        if not self.deviation:
            return f"{self.metric} does not vary, so only a child that does is measured often."
        return (
            f"At this noise, a verdict from up to {self.pairs} attempts of each side can detect a "
            f"gain of about {figure(self.detectable_gain, 2)} in {self.metric}."
        )


@dataclass
class Sampling(ABC):
    # Whether two generations that attempt the same row share its seed and its model's replies.
    shares_rows: ClassVar[bool]
    first_tries: ClassVar[int]  # of generation 0, before a search is paid for

    spec: RunSpec
    objective: Objective
    rows: Rows
    forms: Callable[[], Mapping[str, Form]] = dict  # in which generation 0 printed its numbers

    @property
    def is_a_time(self) -> bool:
        """Say whether the number is a time or a speed, which the machine's state sways."""
        return self.objective.is_a_time(self.forms())

    def tasks(self, split: Split) -> Sequence[Row]:
        """Return the rows that can be learnt from, and on which any two generations compare."""
        return self.rows[split] if self.shares_rows else []

    def output_in(self, read_validation: Callable[[], Sequence[Result]]) -> str:
        """Return what an editor may read of it. What a task printed would tell of that task."""
        return ""

    def problem_with_the_time(self, first: Result) -> str | None:
        """Say why the time budget is too short, if one attempt can show that."""
        return None

    @abstractmethod
    def first_look(self, generation: int) -> int:
        """Return how many validation rows it is run on before anything is decided."""

    @abstractmethod
    async def validate(
        self, child: Generation, measure: Measure, field: Field | None
    ) -> Generation:
        """Return the child with its status and its score. Generation 0 has no `field`."""

    @abstractmethod
    def has_judged(self, child: Generation, results: Sequence[Result]) -> bool:
        """Say whether its status came from `validate`."""

    @abstractmethod
    def finish(self, generation: Generation, results: list[Result]) -> None:
        """Keep what later children are held against."""

    @abstractmethod
    def values(self, results: list[Result]) -> list[float]:
        """Return one for each validation row. Their mean stands for all, and higher is better."""

    def sizes_of_a_test(self, first: Generation) -> list[int]:
        return []

    async def test(self, test: HoldoutTest, comparison: int, measure: MeasureBoth) -> Sides:
        return await measure(None)

    def verdict(self, sides: Sides, test: HoldoutTest, comparison: int) -> Verdict:
        """Raises TooManyUnscored."""
        return self.objective.verdict(self.rows, *sides, comparison)

    def tested(self, stored: Sequence[Result], test: HoldoutTest) -> int:
        """Return how many test rows a verdict covers, given the results that one side has."""
        return len(self.rows["test"])

    @abstractmethod
    def planned(self, split: Split, first: Generation) -> int:
        """Return how many attempts a winner can be expected to make on this split."""

    @abstractmethod
    def fewest_attempts(self, children: int) -> int:
        """Count the attempts to score every generation, and to test a winner."""

    def looks_to_weigh(self, first: Generation) -> list[int]:
        """Return the numbers of attempts after which two variants may be told apart."""
        return [len(self.rows["val"])]

    def checks_for(self, tested: int) -> int:
        """Count the runs of a `check`, however slow, that go with a verdict on so many rows."""
        return tested

    def usual_task_calls(self, children: int) -> int:
        """Count the attempts of a whole run that are expected to call a model."""
        return 0

    def noise(self, first: Generation) -> Noise | None:
        return None
