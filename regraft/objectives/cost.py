"""Seek the cheapest agent whose score is not worse than generation 0's by more than a margin."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from regraft.objectives.base import MOST_NAMED
from regraft.objectives.score import ScoreObjective
from regraft.objectives.winner import FINALISTS, RunAgain, are_in_dollars, costs, mean_of_two
from regraft.progress.figures import per_task
from regraft.records import Generation, Result, Rows, SearchNode
from regraft.records.metric import Bound, Form
from regraft.records.verdict import Finding, Saving, Verdict
from regraft.review import answers
from regraft.review.case import Challenge
from regraft.stats.intervals import mean_interval, paired_difference

# Of the margin, a child may use this much on validation. The test's interval needs the rest.
SHARE_OF_MARGIN = 0.5


class CostObjective(ScoreObjective):
    settles_ties_by_training = merits_are_scores = False

    def __init__(
        self,
        bounds: Sequence[Bound],
        max_cost_ratio: float | None,
        is_in_sample: bool,
        margin: float,
    ) -> None:
        super().__init__(bounds, max_cost_ratio, is_in_sample)
        self.margin, self.racing_margin = margin, SHARE_OF_MARGIN * margin

    def placed(self, node: SearchNode, first: SearchNode) -> SearchNode:
        """Any agent that is good enough ranks above the others, and the cheaper the higher."""
        if node.status != "evaluated" or not self.is_good_enough(node.validation, first.validation):
            return node._replace(merit=(0, round(node.validation, 9)), score=node.validation / 2)
        own, baseline = costs([node, first])
        share = baseline / (baseline + own) if own else 1
        return node._replace(merit=(1, round(share, 9)), score=0.5 + 0.5 * share)

    def rival(self, first: SearchNode, leader: SearchNode) -> SearchNode:
        return first

    async def winner(self, nodes: Sequence[SearchNode], run_again: RunAgain | None) -> int:
        """The cheapest wins that is still good enough once it has run again."""
        for node in self.contenders(nodes)[:FINALISTS]:
            if not node.id or not run_again:
                return node.id
            if self.is_good_enough(await mean_of_two(node, run_again), nodes[0].validation):
                return node.id
        return 0

    def verdict(
        self, rows: Rows, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Verdict:
        verdict = super().verdict(rows, baseline, best, comparison)
        saving, (low, high) = self._saving(baseline, best, comparison), verdict.ci95
        if saving.low <= 0:
            finding = Finding.NO_SAVING
        elif low > -self.margin:
            finding = Finding.CHEAPER
        elif high < -self.margin:
            finding = Finding.CHEAPER_BUT_WORSE
        else:
            finding = Finding.CHEAPER_PERHAPS_WORSE
        return replace(verdict, finding=finding, saving=saving)

    def merits(self, results: Sequence[Result], first: Sequence[Result]) -> dict[int, float]:
        """A task's cost counts against it, as a share of what generation 0's tasks cost."""
        in_dollars = are_in_dollars([result.cost for result in (*first, *results)])

        def cost_of(result: Result) -> float:
            return (result.cost or 0) if in_dollars else result.tokens

        usual = fmean(map(cost_of, first)) or 1
        priced = [r._replace(score=-cost_of(r) / usual) for r in results if r.score is not None]
        return super().merits(priced, first)

    def challenges(self, forms: Mapping[str, Form]) -> dict[str, Challenge]:
        useless = partial(answers.nothing_to_lose, self.margin)
        return super().challenges(forms) | {"crash": answers.more_crashes, "useless": useless}

    def problem_with_target(self, target: float) -> str:
        return "--target is a score to reach, and --objective cost seeks none. Drop one."

    def problems_with_first(
        self, results: Sequence[Result], forms: Mapping[str, Form]
    ) -> list[str]:
        if any(result.calls for result in results):
            return []
        return ["Generation 0 calls no model, so nothing is cheaper. Drop --objective."]

    def _power(self, test_tasks: int) -> str:
        power = f"A winner must be cheaper, and at most {100 * self.margin:g} points worse."
        if paired_difference(same := [1.0] * test_tasks, same).low <= -self.margin:
            power += " So few test tasks cannot show that: use more, or a wider --margin."
        return power

    def what_it_is_worth(self, verdict: Verdict, best: int) -> Iterator[str]:
        if best and (saving := verdict.saving):
            saved = 1 - saving.best / saving.baseline if saving.baseline else 0
            yield (
                f"The objective was cost. It saves {saved:.0%} of a task's {saving.unit} (95% "
                f'interval {saving.low:.0%} to {saving.high:.0%}). "Not worse" means that the '
                f"score's interval lies above a margin of -{100 * saving.margin:g} points."
            )
        yield from super().what_it_is_worth(verdict, best)

    def why_it_won(self, generations: Sequence[Generation], best: int) -> str:
        winner, first = generations[best].summary, generations[0].summary
        assert winner and first
        return (
            f"It is the cheapest whose validation score is good enough: {per_task(winner)} a task, "
            f"against {per_task(first)} for generation 0."
        )

    def passed_over(self, generations: Sequence[Generation], best: int) -> Iterator[str]:
        nodes = [node for node in self.nodes(generations) if node.status == "evaluated"]
        cost = dict(zip(nodes, costs(nodes), strict=True))
        lowest = nodes[0].validation - self.racing_margin
        winner = next(node for node in nodes if node.id == best)
        cheaper = [node for node in nodes if cost[node] < cost[winner]]
        for node in sorted(cheaper, key=cost.__getitem__)[:MOST_NAMED]:
            if node.is_out_of_bounds:
                yield f"Generation {node.id} is cheaper, but {generations[node.id].reason}."
                continue
            when = "on validation" if node.merit < winner.merit else "when it ran again"
            yield f"Generation {node.id} is cheaper, but {when} it fell short of {lowest:.1%}."

    def directions(self, first: Generation) -> str:
        lowest = max(0.0, (first.val or 0) - self.racing_margin)
        return (
            "The objective of this run is cost, whatever is said above. Make a task as cheap as "
            "you can, in dollars or else in tokens, with a validation score of at least "
            f"{lowest:.3g}. A higher score earns nothing, so a failure matters only if your edit "
            "causes it."
        )

    def is_good_enough(self, score: float, first: float) -> bool:
        return score >= first - self.racing_margin - 1e-9

    def _saving(
        self, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Saving:
        """Return Student's interval of each task's saving, as a share of generation 0's cost."""
        in_dollars = are_in_dollars([result.cost for result in (*baseline, *best)])
        pairs: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for old, new in zip(baseline, best, strict=True):
            if old.score is not None and new.score is not None:
                pair = (old.cost or 0, new.cost or 0) if in_dollars else (old.tokens, new.tokens)
                pairs[old.position].append(pair)
        before = [fmean(old for old, _ in attempts) for attempts in pairs.values()]
        after = [fmean(new for _, new in attempts) for attempts in pairs.values()]
        low, high = -1.0, 1.0
        if len(before) > 1 and (usual := fmean(before)):
            shares = [(old - new) / usual for old, new in zip(before, after, strict=True)]
            _, low, high = mean_interval(shares, comparison)
        unit = "dollars" if in_dollars else "tokens"
        return Saving(unit, fmean(before), fmean(after), low, min(high, 1), self.margin)
