"""An objective: which value counts, how two generations compare on it, and how that is worded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from regraft.objectives.winner import RunAgain, contenders, ranked
from regraft.progress.figures import figure, some_of, validation_score
from regraft.records import Generation, Json, Result, Rows, SearchNode
from regraft.records.metric import Bound, Form
from regraft.records.verdict import Verdict, VerdictDetails
from regraft.review.case import Challenge
from regraft.stats.breakdown import broken_bounds
from regraft.stats.scores import by_task

MOST_NAMED = 5  # of the tasks that were left out, and of the generations that were passed over
Scores = Mapping[int, float]  # on validation, by the task's position


class Objective(ABC):
    racing_margin = 0.0  # by which a child may end behind its rival, and still be of use
    settles_ties_by_training = False
    merits_are_scores = False  # which run from 0 to 1
    can_be_spoilt = True  # by an editor who has seen the test

    def __init__(self, bounds: Sequence[Bound], max_cost_ratio: float | None = None) -> None:
        self.bounds, self.max_cost_ratio = bounds, max_cost_ratio

    # How generations compare.

    def node(
        self, generation: Generation, earlier: Mapping[int, SearchNode], tasks: Sequence[float] = ()
    ) -> SearchNode:
        """`earlier` holds generation 0 and the parent."""
        node = SearchNode.of(generation, tuple(tasks))
        if parent := earlier.get(-1 if generation.parent is None else generation.parent):
            node = node._replace(training_gain=parent.training_gain + node.training_gain)
        if not generation.summary:
            return node
        is_out = bool(generation.id and broken_bounds(generation.summary, self.bounds))
        return self.placed(node._replace(is_out_of_bounds=is_out), earlier.get(0, node))

    def nodes(self, generations: Iterable[Generation]) -> list[SearchNode]:
        nodes: dict[int, SearchNode] = {}
        for generation in generations:
            nodes[generation.id] = self.node(generation, nodes)
        return list(nodes.values())

    def placed(self, node: SearchNode, first: SearchNode) -> SearchNode:
        """Return the node with what ranks it, if that is not its validation score."""
        return node

    def contenders(self, nodes: Sequence[SearchNode]) -> list[SearchNode]:
        """Return those that could win, the best first."""
        return ranked(contenders(nodes, self.max_cost_ratio))

    def merit(self, value: float) -> float:
        """Turn a value, or a difference, so that higher is better."""
        return value

    def merits(self, results: Sequence[Result], first: Sequence[Result]) -> dict[int, float]:
        """Return the merit of each scored task, by its position. `first` are generation 0's."""
        return {p: self.merit(score) for p, score in by_task(results).items() if score is not None}

    def reaches(self, value: float, target: float) -> bool:
        return self.merit(value) >= self.merit(target) - 1e-9 * abs(target)

    def is_good_enough(self, score: float, first: float) -> bool:
        """Say whether a validation score will do, where the merit is something else."""
        return True

    def rival(self, first: SearchNode, leader: SearchNode) -> SearchNode:
        """Return the generation that a child is held against on validation."""
        return leader

    async def winner(self, nodes: Sequence[SearchNode], run_again: RunAgain | None) -> int:
        return self.contenders(nodes)[0].id

    @abstractmethod
    def verdict(
        self, rows: Rows, baseline: Sequence[Result], best: Sequence[Result], comparison: int
    ) -> Verdict:
        """Raises TooManyUnscored."""

    @abstractmethod
    def challenges(self, forms: Mapping[str, Form]) -> dict[str, Challenge]:
        """Return, by name, those that need only the run's records."""

    def is_a_time(self, forms: Mapping[str, Form]) -> bool:
        """Say whether the value is a time or a speed. `forms` say how generation 0 printed it."""
        return False

    # What is checked before a search is paid for.

    def problem_with_target(self, target: float) -> str | None:
        return None

    def problems_with_first(
        self, results: Sequence[Result], forms: Mapping[str, Form]
    ) -> list[str]:
        """`results` are generation 0's first, and `forms` say how it printed its numbers."""
        return []

    def remarks_on_first(self, results: Sequence[Result]) -> list[str]:
        return []

    # What the user is told.

    @abstractmethod
    def describe(self, source: str, test_tasks: int) -> list[str]:
        """Say what the run seeks. `source` names its tasks, or its commands."""

    def detectable_gain(self, test_tasks: int) -> float | None:
        """Return None if only measuring can tell."""
        return None

    @abstractmethod
    def title(self, *, in_full: bool = False) -> str:
        """Name the verdict's figure. `in_full` is for a reader who does not know the run."""

    @abstractmethod
    def figures(self, verdict: Verdict, best: int) -> tuple[str, str, str, str]:
        """Word the winner's figure, generation 0's, the test's size, and the difference."""

    def comparison(self, verdict: Verdict, best: int) -> str:
        after, before, size, change = self.figures(verdict, best)
        if not best:
            return (
                f"{after} for generation 0, {size}.\n"
                f"  No child won, so there is nothing to compare it with: {verdict.in_words}."
            )
        return (
            f"{after} for generation {best}, {before} for generation 0, {size}.\n  "
            f"Difference {change}: {verdict.in_words}."
        )

    @abstractmethod
    def what_it_is_worth(self, verdict: Verdict, best: int) -> Iterator[str]:
        """Yield what stands beside a verdict."""

    def why_it_won(self, generations: Sequence[Generation], best: int) -> str:
        winner, first = generations[best], generations[0]
        if (leader := self.contenders(self.nodes(generations))[0]).id != best:
            return f"Generation {leader.id} led on validation, but lost when the leaders ran again."
        text = (
            f"Of those that could win, it did best on validation: {validation_score(winner)}, "
            f"against {validation_score(first)} for generation 0."
        )
        tied = [str(g.id) for g in generations if g.status == "evaluated" and g.val == winner.val]
        if tied[1:]:
            text += (
                f" Generations {some_of(tied)} tie there, which is settled by training rows, then "
                "by cost, and then by age."
            )
        return text

    @abstractmethod
    def passed_over(self, generations: Sequence[Generation], best: int) -> Iterator[str]:
        """Say why each generation that did better than the best one on validation is not it."""

    def as_json(self) -> Json | None:
        """Return the `metric` of `status --json`."""
        return None

    # What an editor is told.

    def aim(self, goal: str | None) -> list[str]:
        """Return the first facts of a briefing, if the tasks alone do not tell the aim."""
        return []

    def conditions(self) -> list[str]:
        return []

    def directions(self, first: Generation) -> str:
        """Return what is added to program.md."""
        return ""

    @abstractmethod
    def standing_of(
        self, parent: Generation, scores: Scores, may_be_named: Callable[[str], bool]
    ) -> str:
        """Say how the parent has done. Some of its values have names that no editor may read."""

    @abstractmethod
    def outcome_of(self, child: Generation, parent: Generation, new: Scores, old: Scores) -> str:
        """Say what came of an earlier edit."""


def about_the_bounds(details: VerdictDetails, best: int) -> Iterator[str]:
    for each in details.requirements:
        before = f", where generation 0 had {in_figures(each.baseline)}" if best else ""
        verb = "meets" if each.met else "breaks" if each.is_broken else "is not shown to meet"
        found = in_figures(each.best)
        if each.ci95:
            found += f" (95% interval {' to '.join(map(in_figures, each.ci95))})"
        yield f"It {verb} {each.rule}, with {found}{before}."


def in_figures(value: float | None) -> str:
    return "no number" if value is None else figure(value, 4)
