"""Seek the best value of one number, in its own units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict

from regraft.objectives.base import MOST_NAMED, Objective, Scores, about_the_bounds
from regraft.objectives.paired_attempts import Method, verdict_of_attempts
from regraft.progress.figures import (
    counted,
    duration,
    figure,
    interval_in_words,
    measurement,
    outcome,
    signed_with_interval,
    validation_score,
)
from regraft.progress.text import shortened
from regraft.records import DomainScore, Generation, Json, Result, Rows, SearchNode
from regraft.records.metric import BENCHMARKS, MEMORY, ONE_BENCHMARK, SECONDS, Bound, Form, Metric
from regraft.records.verdict import Verdict
from regraft.review.attempts import AttemptChallenges
from regraft.review.case import Challenge
from regraft.stats.units import is_a_cost, is_a_time

MEASURED = {
    SECONDS: "the time that the commands take",
    MEMORY: "their peak memory in MB",
    BENCHMARKS: "the geometric mean of the benchmarks' times, as shares of generation 0's",
}


class MetricObjective(Objective):
    digits = 6

    def __init__(
        self,
        bounds: Sequence[Bound],
        metric: Metric,
        *,
        is_held_out: bool = False,
        is_direction_known: bool = True,
        yardstick: str | None = None,
    ) -> None:
        """It `is_held_out` if the verdict has other commands or instances than the search."""
        super().__init__(bounds)
        self.metric, self.is_held_out = metric, is_held_out
        self.is_direction_known, self.yardstick = is_direction_known, yardstick

    def placed(self, node: SearchNode, first: SearchNode) -> SearchNode:
        """Its value ranks it. For the policies that need a scale, generation 0 is at a half."""
        gain = self.merit(node.validation - first.validation)
        score = 0.5 + 0.5 * gain / (abs(gain) + (abs(first.validation) or 1))
        return node._replace(merit=(self.merit(node.validation),), score=score, tasks=(score,))

    def merit(self, value: float) -> float:
        return self.metric.merit(value)

    def verdict(
        self,
        rows: Rows,
        baseline: Sequence[Result],
        best: Sequence[Result],
        comparison: int,
        method: Method | None = None,
    ) -> Verdict:
        sides = baseline, best
        return verdict_of_attempts(
            rows["test"],
            sides,
            comparison,
            self.metric,
            self.bounds,
            self.is_held_out,
            method or Method(),
        )

    def challenges(self, forms: Mapping[str, Form]) -> dict[str, Challenge]:
        return AttemptChallenges(self.metric, self.bounds, self.is_a_time(forms)).all()

    def is_a_time(self, forms: Mapping[str, Form]) -> bool:
        return is_a_time(self.metric, forms.get(self.metric.name))

    def problems_with_first(
        self, results: Sequence[Result], forms: Mapping[str, Form]
    ) -> list[str]:
        form = forms.get(self.metric.name)
        if self.is_direction_known or not form or not is_a_cost(form.unit):
            return []
        return [
            f"{self.metric.name} is printed in {form.unit}, and its name does not say which way is "
            "better. Add --minimize or --maximize."
        ]

    def remarks_on_first(self, results: Sequence[Result]) -> list[str]:
        return [
            f"Warning: generation 0 breaks {bound}, with {figure(value)}. To win, a child must "
            "meet that, and have the better number too."
            for bound in self.bounds
            if not bound.holds_for(value := results[0].metrics[bound.name])
        ]

    def describe(self, source: str, test_tasks: int) -> list[str]:
        bounds = "".join(f", with {bound}" for bound in self.bounds)
        direction = "lower" if self.metric.minimize else "higher"
        metric = f"Metric: {direction} {self.metric.name}{bounds}, from {source}."
        return [metric, *filter(None, [self.yardstick])]

    def title(self, *, in_full: bool = False) -> str:
        how = "held out" if self.is_held_out else "measured again, not held out"
        return f"{self.metric.name}, {how}"

    def figures(self, verdict: Verdict, best: int) -> tuple[str, str, str, str]:
        delta, low, high = signed_with_interval(verdict.delta, *verdict.ci95)
        size = f"in {counted(verdict.n, 'attempt')}{' each' if best else ''}"
        after, before = (figure(value, self.digits) for value in (verdict.best, verdict.baseline))
        return after, before, size, f"{delta} ({interval_in_words(low, high)})"

    def what_it_is_worth(self, verdict: Verdict, best: int) -> Iterator[str]:
        details = verdict.details
        assert details and verdict.measured
        yield from about_the_bounds(details, best)
        for pair in details.left_out:
            yield f"Attempt {pair.id} is left out of both sides: {pair.reason}"
        if best and verdict.measured.varied:
            pairs = counted(details.fixed, "pair")
            yield f"It won {pairs}, and lost {details.broken}."
            if ratio := verdict.measured.worst_ratio:
                yield f"In its worst pair it had {figure(ratio, 3)} times generation 0's number."
            yield f"Method: {details.method}."
        elif best:
            yield "Neither side's number varied, so the difference is for this one set of data."
        if best and verdict.is_unclear:
            more = 2 * (verdict.n + len(details.left_out))
            yield f"More pairs may settle it: `regraft resume RUN --test-size {max(more, 10)}`."
        yield from filter(None, [self.yardstick])

    def passed_over(self, generations: Sequence[Generation], best: int) -> Iterator[str]:
        merits = {g.id: self.merit(g.val) for g in generations if g.val is not None}
        merits = {n: merit for n, merit in merits.items() if generations[n].status != "suspect"}
        better = sorted((n for n in merits if merits[n] > merits[best]), key=lambda n: -merits[n])
        for other in (generations[number] for number in better[:MOST_NAMED]):
            why = other.reason if other.status == "rejected" else f"it is {other.reason}"
            yield f"Generation {other.id} had {validation_score(other)}, but {why}."

    def as_json(self) -> Json:
        return asdict(self.metric)

    def aim(self, goal: str | None) -> list[str]:
        name, way = self.metric.name, "low" if self.metric.minimize else "high"
        meaning = MEASURED.get(name, "which the last command prints")
        return [
            f"Make {name}, {meaning}, as {way} as you can.",
            *([f"Goal: {goal}"] if goal else []),
            *(f"A child must keep {bound}." for bound in self.bounds),
            "Each attempt has another seed in $REGRAFT_SEED, and in place of seeds that a child "
            "fixes. A child takes over if it does better than the leader, and is invalid if any "
            "attempt fails.",
            "A child that would lead is challenged. It is suspect, and cannot win, if it changes "
            "how the number is measured, does less of the job, keeps results between a benchmark's "
            "repeats, makes one of several benchmarks slower, hides a crash, or buys its gain with "
            "five times as much time.",
        ]

    def standing_of(
        self, parent: Generation, scores: Scores, may_be_named: Callable[[str], bool]
    ) -> str:
        assert parent.summary
        text = f"The parent is generation {parent.id}: {measurement(parent.summary)}."
        if any(name.startswith(ONE_BENCHMARK) for name in parent.summary.metrics):
            text += " That combines the benchmarks, and improves when they take less time."
        seconds = parent.summary.metrics.get(SECONDS, DomainScore(0, 0)).score
        if self.metric.name != SECONDS:  # It is rough, so that like runs have like prompts.
            time = "under 2 s" if seconds < 2 else f"about {duration(float(f'{seconds:.1g}'))}"
            text += f" An attempt takes {time}."
        others = [
            f"{name} {figure(mean.score)}"
            for name, mean in parent.summary.metrics.items()
            if name not in (self.metric.name, SECONDS)
        ]
        return f"{text}\nIts other numbers: {', '.join(others)}." if others else text

    def outcome_of(self, child: Generation, parent: Generation, new: Scores, old: Scores) -> str:
        said = shortened(outcome(child), 1200).removesuffix(".")
        return f"{said}; its parent had {figure(parent.val or 0)}."
