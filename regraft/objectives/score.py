"""Seek the highest score on tasks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import stdev

from regraft.objectives.base import MOST_NAMED, Objective, Scores
from regraft.objectives.paired_tasks import verdict_of
from regraft.objectives.task_details import about_the_tasks
from regraft.objectives.winner import RunAgain, choose_winner, costs, is_too_dear
from regraft.progress.figures import counted, difference, dollars, figure, troubles
from regraft.progress.text import shortened
from regraft.records import EvaluationSummary, Generation, Result, Rows, SearchNode
from regraft.records.metric import Bound, Form
from regraft.records.verdict import Verdict
from regraft.review import answers
from regraft.review.case import Challenge
from regraft.stats.breakdown import broken_bounds, is_worth_showing
from regraft.stats.intervals import detectable_gain, paired_difference

MOST_PARTS = 40  # metrics and slices, in a briefing


class ScoreObjective(Objective):
    settles_ties_by_training = merits_are_scores = True

    def __init__(
        self, bounds: Sequence[Bound], max_cost_ratio: float | None, is_in_sample: bool
    ) -> None:
        super().__init__(bounds, max_cost_ratio)
        self.is_in_sample = is_in_sample

    async def winner(self, nodes: Sequence[SearchNode], run_again: RunAgain | None) -> int:
        return await choose_winner(self.contenders(nodes), run_again)

    def verdict(
        self, rows: Rows, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Verdict:
        return verdict_of(rows, baseline, best, comparison, self.bounds)

    def challenges(self, forms: Mapping[str, Form]) -> dict[str, Challenge]:
        return {
            "alike": answers.all_alike,
            "commonest": answers.no_better_than_the_commonest_label,
            "plea": answers.pleas_to_the_judge,
        }

    def problem_with_target(self, target: float) -> str | None:
        if 0 < target <= 1:
            return None
        return f"--target must be a score above 0 and up to 1, such as 0.9 or 90%, not {target:g}."

    def describe(self, source: str, test_tasks: int) -> list[str]:
        power = "Every row is used for everything, so the result is in-sample."
        lines = [f"Tasks: {source}. {power if self.is_in_sample else self._power(test_tasks)}"]
        if self.bounds:
            rules = ", and ".join(map(str, self.bounds))
            lines.append(f"A winner must meet {rules} on validation.")
        return lines

    def _power(self, test_tasks: int) -> str:
        if paired_difference([0.0] * test_tasks, [1.0] * test_tasks).low <= 0:
            return "The test split is too small to show any gain. Add rows, or raise --test-size."
        gain = 100 * detectable_gain(test_tasks)
        advice = " For a smaller one, add tasks or raise --test-size." if gain >= 50 else ""
        return f"The test split can detect a gain of about {gain:.0f} points.{advice}"

    def detectable_gain(self, test_tasks: int) -> float:
        return detectable_gain(test_tasks)

    def title(self, *, in_full: bool = False) -> str:
        if self.is_in_sample:
            return "In-sample score" + in_full * ", on rows that the agent could see"
        return "Held-out test score" if in_full else "Test score"

    def figures(self, verdict: Verdict, best: int) -> tuple[str, str, str, str]:
        size, change = f"on {counted(verdict.n, 'task')}", difference(verdict.delta, *verdict.ci95)
        return f"{verdict.best:.1%}", f"{verdict.baseline:.1%}", size, change

    def what_it_is_worth(self, verdict: Verdict, best: int) -> Iterator[str]:
        return about_the_tasks(verdict, best, self.is_in_sample)

    def passed_over(self, generations: Sequence[Generation], best: int) -> Iterator[str]:
        winner, first = generations[best], SearchNode.of(generations[0])
        scored = [g for g in generations if g.status == "evaluated" and g.val is not None]
        higher = [g for g in scored if round(g.val or 0, 9) > round(winner.val or 0, 9)]
        for other in sorted(higher, key=lambda g: -(g.val or 0))[:MOST_NAMED]:
            node = SearchNode.of(other)
            if other.summary and (broken := broken_bounds(other.summary, self.bounds)):
                why = " and ".join(broken)
            elif is_too_dear(node, first, self.max_cost_ratio):
                own, baseline = costs([node, first])
                why = (
                    f"costs {own / baseline:.2f} times what generation 0 does"
                    if baseline
                    else "calls a model, where generation 0 costs nothing"
                )
                why += f", which is over --max-cost-ratio {self.max_cost_ratio:g}"
            elif node.score <= (winner.estimate or 0):
                why = "not once the tasks that could not be scored are allowed for"
            else:
                why = "lost when the leaders ran again"
            yield (
                f"Generation {other.id} scored higher on validation ({other.val:.1%} against "
                f"{winner.val:.1%}), but {why}."
            )

    def conditions(self) -> list[str]:
        return [f"A winner must meet {bound} on validation." for bound in self.bounds]

    def standing_of(
        self, parent: Generation, scores: Scores, may_be_named: Callable[[str], bool]
    ) -> str:
        summary = parent.summary
        if not summary or parent.val is None:
            return f"This agent is generation {parent.id}. It has no score: {parent.reason}"
        # The made-up two keep it above 0.
        error = stdev([*scores.values(), 0, 1]) / math.sqrt(len(scores))
        size = counted(parent.val_n, "task")
        score = f"validation score {parent.val:.3g} ± {error:.2f} (standard error) on {size}"
        lines = [f"This agent is generation {parent.id}: {', '.join([score, *_price(summary)])}."]
        if len(summary.domains) > 1:
            lines += [f"- {k}: {d.score:.3g} on {d.n} tasks" for k, d in summary.domains.items()]
        lines += [
            f"- {name}: {figure(each.score, 3)} on {counted(each.n, 'task')}"
            for name, each in summary.metrics.items()
            if is_worth_showing(name, self.bounds) and may_be_named(name)
        ][:MOST_PARTS]
        lines += [f"It cannot win, since {fault}." for fault in broken_bounds(summary, self.bounds)]
        return "\n".join(lines)

    def outcome_of(self, child: Generation, parent: Generation, new: Scores, old: Scores) -> str:
        parts = []
        if child.status != "evaluated" or child.reason:
            why = shortened(child.why or "", 900).removesuffix(".")
            parts.append(f"{child.status.replace('_', ' ')}: {why}")
        if child.summary and (shared := [task for task in new if task in old]):
            change = paired_difference([old[n] for n in shared], [new[n] for n in shared])
            parts.append(
                f"validation score {child.val:.3g} on {counted(child.val_n, 'task')}, "
                f"{difference(*change)} beside generation {parent.id}"
            )
            parts += _price(child.summary)
        if child.training_gain:
            parts.append(f"{child.training_gain:+.3g} training rows")
        return "; ".join(parts) + "."


def _price(summary: EvaluationSummary) -> list[str]:
    """Say what a task costs, and what went wrong."""
    parts = [f"{summary.tokens_per_task:,.0f} tokens per task"]
    if summary.cost_per_task:
        parts.append(f"{dollars(summary.cost_per_task)} per task")
    return parts + troubles(summary)
