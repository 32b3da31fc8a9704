"""Seek the best single solution. It is a file, and a protected grader gives its value."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from regraft.objectives.base import about_the_bounds
from regraft.objectives.metric import MetricObjective
from regraft.records.metric import SECONDS, Bound, Form
from regraft.records.verdict import Verdict
from regraft.review.case import Challenge


class RecordObjective(MetricObjective):
    digits, can_be_spoilt = 12, False

    def challenges(self, forms: Mapping[str, Form]) -> dict[str, Challenge]:
        """A solution is none the worse for having taken luck, or time, or a failed try."""
        return {"numbers": super().challenges(forms)["numbers"]}

    def is_a_time(self, forms: Mapping[str, Form]) -> bool:
        return False

    def describe(self, source: str, test_tasks: int) -> list[str]:
        return [
            *super().describe(source, test_tasks),
            "Objective: the best single solution. Each child is run once, and starts with its "
            "parent's.",
        ]

    def title(self, *, in_full: bool = False) -> str:
        return f"{self.metric.name} of the kept solution, graded again"

    def figures(self, verdict: Verdict, best: int) -> tuple[str, str, str, str]:
        after, before, size, change = super().figures(verdict, best)
        return after, before, size.replace("attempt", "grading"), change

    def what_it_is_worth(self, verdict: Verdict, best: int) -> Iterator[str]:
        assert verdict.details and verdict.measured
        if verdict.measured.varied:
            yield "The grader gives the same file other values at other times."
            yield from super().what_it_is_worth(verdict, best)
            return
        # The solver did not run, so the time is only the grader's.
        bounds = [r for r in verdict.details.requirements if Bound.parse(r.rule).name != SECONDS]
        yield from about_the_bounds(replace(verdict.details, requirements=bounds), best)
        yield from filter(None, [self.yardstick])
        yield "This confirms the file, and not that the code would find it again."

    def aim(self, goal: str | None) -> list[str]:
        name, way = self.metric.name, "low" if self.metric.minimize else "high"
        return [
            f"Find one solution whose {name} is as {way} as can be. Only the file counts, so it is "
            "fair to store, refine or search for one in any way.",
            *([f"Goal: {goal}"] if goal else []),
            *(f"A child must keep {bound}." for bound in self.bounds),
            "A child is run once, with a new seed in $REGRAFT_SEED, and takes over if its solution "
            "is better. The last command is given only the kept files.",
            "The parent's kept solution is in this folder, and is there when the child starts. "
            "What you write into that file yourself is dropped: the code must write it.",
        ]
