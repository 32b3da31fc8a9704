"""Find out early whether a budget can pay for generation 0, one child and the test."""

from collections.abc import Sequence
from statistics import fmean

from regraft.archive.directory import RunDirectory
from regraft.errors import OutOfBudget
from regraft.gateway.budget import Amount, total
from regraft.gateway.gateway import Gateway
from regraft.gateway.roles import META, TASK
from regraft.planning.estimate import shortest_edit, task_tokens, usual_spend
from regraft.progress import Progress
from regraft.records import Result
from regraft.sampling.base import Sampling


class Affordability:
    def __init__(self, run: RunDirectory, gateway: Gateway, sampling: Sampling) -> None:
        self.run, self.gateway, self.sampling = run, gateway, sampling
        self._children = min(1, run.spec.generations)
        self._work = "generation 0 and the test"
        if self._children:
            self._work = "generation 0, one child and the test"

    def check_before_spending(self, progress: Progress) -> None:
        """Stop if even tasks with no instructions and one-token replies would cost too much.

        If only ordinary ones would, that is a warning, since an agent may well be cheaper.
        """
        models, text = self.gateway.models, round(task_tokens(self.run.rows))
        self._require(Amount(models[TASK].cost(text, 1) or 0, text + 1), "at least")
        if cap := self.gateway.budget.broken_by(usual := self._usual()):
            progress.say(
                f"The {cap.replace('_', ' ')} may be too small: {self._work} usually take about "
                f"{usual.in_words(cap)}. The first few tasks will tell."
            )

    def check_after_trial(self, results: Sequence[Result]) -> None:
        """Check again, now that generation 0's first tasks have shown what one costs."""
        each = Amount(fmean(r.cost or 0 for r in results), fmean(r.tokens for r in results))
        self._require(total(each, self.gateway.record.mean_cost("judge/")), "about")

    def _usual(self) -> Amount:
        return usual_spend(self.sampling, self.gateway.models, self._children)

    def _require(self, each_task: Amount, how_sure: str) -> None:
        run, budget = self.run, self.gateway.budget
        paid_for = len(run.store.results(0, "train")) + len(run.store.results(0, "val"))
        needed = each_task.times(self.sampling.fewest_attempts(self._children) - paid_for)
        if self._children and META in self.gateway.models:
            needed = total(needed, shortest_edit(self.gateway.models[META]))
        if cap := budget.broken_by(needed):
            in_all = total(budget.spent, needed).in_words(cap)
            usually = "" if paid_for else f", and usually about {self._usual().in_words(cap)}"
            raise OutOfBudget(
                cap,
                f"The {cap.replace('_', ' ')} of {budget.cap.in_words(cap)} cannot pay for "
                f"{self._work}, which take {how_sure} {in_all}"
                f"{usually}. "
                f"So far {budget.spent.in_words(cap)} is spent. Raise it, or start again with a "
                "cheaper model or a smaller --val-size and --test-size.",
            )
