"""What an audit will take, before it calls a model."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.experiments.laboratory import Batch
from regraft.experiments.problems import Problem
from regraft.gateway.record import Record
from regraft.planning.estimate import estimate
from regraft.progress import Progress
from regraft.progress.figures import counted, spend
from regraft.records import Json, Usage
from regraft.runtime.models import describe_models, model_names


class Price(NamedTuple):
    edits: int
    tests: int  # at most. Each is one agent on the whole test split.
    usage: Usage

    def line(self, spent: Usage) -> str:
        text = (
            f"Price: {counted(self.edits, 'edit')}, and up to {counted(self.tests, 'agent')} on "
            f"the test: about {spend(self.usage.cost, self.usage.tokens)}."
        )
        return text + (
            f" Spent on it so far: {spend(spent.cost, spent.tokens)}." if spent.calls else ""
        )

    def as_json(self) -> Json:
        usage = {"cost_usd": self.usage.cost, "tokens": self.usage.tokens}
        return {"edits": self.edits, "tests": self.tests, **usage}


def price_of(
    run: RunDirectory, own: Problem, batches: Sequence[Batch], tests: int, progress: Progress
) -> Price:
    """It goes by what the run spent. Another problem's tasks are estimated as a run's are."""
    record, generations = Record(run.store.db), run.store.generations()
    searching = record.spent(with_test=False)
    tested = [
        result for number in range(len(generations)) for result in run.store.results(number, "test")
    ]
    testing = reduce(Usage.plus, (Usage(r.calls, r.tokens, r.cost) for r in tested), Usage())
    one_test = _times(testing, own.sampling.planned("test", generations[0]) / max(len(tested), 1))
    one_child = _times(searching, 1 / max(len(generations) - 1, 1)).plus(one_test)
    one_edit = _times(record.spent_by_purpose()["editing"], 1 / max(len(generations) - 1, 1))
    parts = [_times(one_test, tests)]
    for problem, _, count, _ in batches:
        if problem is own:
            parts.append(_times(one_child, count))
        else:
            names = model_names(problem.spec, problem.domains)
            models = describe_models(problem.spec, names, progress)
            parts += (
                estimate(problem.sampling, models, count) | {"meta": _times(one_edit, count)}
            ).values()
    edits = sum(batch.edits for batch in batches)
    return Price(edits, tests + edits + len(batches), reduce(Usage.plus, parts))


def _times(usage: Usage, factor: float) -> Usage:
    cost = usage.cost and usage.cost * factor
    return Usage(round(usage.calls * factor), round(usage.tokens * factor), cost)
