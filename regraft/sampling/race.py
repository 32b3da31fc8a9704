"""Sample tasks in a fixed order, and stop a child that is unlikely to catch up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regraft.objectives.winner import FINALISTS
from regraft.records import Generation, Result, Split
from regraft.sampling.base import Field, Measure, Sampling
from regraft.stats import scores
from regraft.stats.breakdown import broken_bounds
from regraft.stats.curtailment import FIRST_LOOK, race
from regraft.stats.faults import too_many_unscored


@dataclass
class Racing(Sampling):
    shares_rows, first_tries = True, 3

    def __post_init__(self) -> None:
        self._weights = scores.weights(self.rows["val"])
        self._baseline: dict[int, float | None] = {}  # generation 0's score on each task

    def first_look(self, generation: int) -> int:
        return FIRST_LOOK if generation else len(self.rows["val"])

    async def validate(
        self, child: Generation, measure: Measure, field: Field | None
    ) -> Generation:
        rows, rival = self.rows["val"], field.rival if field and not self.spec.no_race else None

        async def values(count: int) -> list[float]:
            return self.values(await measure(count))

        outcome = await race(values, len(rows), rival and rival.tasks, self.objective.racing_margin)
        summary = scores.summarise(rows, await measure(len(outcome.scores)))
        child = child.with_scores(summary, outcome.estimate)
        if too_many_unscored(summary.unscored, len(rows)):
            reason = f"{summary.unscored} of its validation tasks could not be scored"
            return replace(child, status="unscored", reason=reason)
        if rival and outcome.dropped:
            reason = f"unlikely to catch up with generation {rival.id} after {summary.n} tasks"
            return replace(child, status="raced_out", reason=reason)
        if broken := broken_bounds(summary, self.objective.bounds):
            return replace(child, reason="; ".join(broken))
        return child

    def has_judged(self, child: Generation, results: Sequence[Result]) -> bool:
        return child.status in ("evaluated", "raced_out", "unscored", "suspect")

    def finish(self, generation: Generation, results: list[Result]) -> None:
        if generation.id == 0:
            self._baseline = scores.by_task(results)

    def values(self, results: list[Result]) -> list[float]:
        """Return each task's score, times its weight.

        A task that an agent could not be scored on is neither its gain nor its loss: it takes
        generation 0's score there. One that generation 0 has no score for counts for nobody.
        """
        tasks, weighted = scores.by_task(results), []
        for position, score in tasks.items():
            baseline = (self._baseline or tasks)[position]
            if baseline is None:
                weighted.append(0.0)
            else:
                weighted.append((baseline if score is None else score) * self._weights[position])
        return weighted

    def planned(self, split: Split, first: Generation) -> int:
        return len(self.rows[split]) * self.spec.repeats

    def fewest_attempts(self, children: int) -> int:
        spec, rows = self.spec, self.rows
        scored = (children + 1) * len(rows["val"]) + (2 if children else 1) * len(rows["test"])
        return spec.repeats * scored + children * min(spec.trace_rows, len(rows["train"]))

    def checks_for(self, tested: int) -> int:
        return self.first_tries

    def usual_task_calls(self, children: int) -> int:
        """More training rows are run to find failures, to see what broke, and for trials."""
        spec, rows = self.spec, self.rows
        finalists = min(FINALISTS, children + 1) if children else 0
        more_rows = min(spec.most_trace_rows, len(rows["train"]), 2 * spec.trace_rows)
        again = spec.repeats * finalists * len(rows["val"])
        return self.fewest_attempts(children) + again + children * more_rows
