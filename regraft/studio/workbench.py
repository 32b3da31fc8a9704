"""What every studio command works with: a model to ask, and the ordinary evaluator."""

import itertools
from collections.abc import Awaitable, Callable
from statistics import fmean
from typing import NamedTuple, TypeVar

from regraft.errors import RegraftError
from regraft.evaluation.domain import TextDomain
from regraft.evaluation.exam import Exam, open_exam
from regraft.evaluation.lab import Lab, ScoringBench
from regraft.evaluation.loading import TaskSet
from regraft.gateway.defaults import LOCAL_TASK, with_models_chosen
from regraft.loop import equipment
from regraft.progress import Progress
from regraft.records import Result, Row
from regraft.sandbox.session import Job
from regraft.settings import Settings
from regraft.studio.library import Library
from regraft.studio.marking import CHECKS, Marker
from regraft.studio.prompting import Prompter
from regraft.studio.specialist import Check, Specialist
from regraft.tree import File, Tree
from regraft.workspace.seed import packaged_seed

T = TypeVar("T")


class Scores(NamedTuple):
    checks: list[Check]
    results: list[Result]

    @property
    def mean(self) -> float:
        return fmean(result.score for result in self.results)

    def of(self, capability: str) -> float | None:
        own = [
            r.score
            for c, r in zip(self.checks, self.results, strict=True)
            if c.capability == capability
        ]
        return fmean(own) if own else None

    def failures(self) -> str:
        """The worst few, for a critic or a reviser to read."""
        worst = sorted(zip(self.checks, self.results, strict=True), key=lambda pair: pair[1].score)
        return "\n".join(
            f"- Asked: {check.input[:300]}\n  Wanted: {check.target[:200]}\n"
            f"  Got: {(result.error or result.prediction)[:300]}"
            for check, result in worst[:3]
            if result.score < 1
        )


class Workbench:
    def __init__(self, lab: Lab, library: Library) -> None:
        self.lab, self.library, self.progress = lab, library, lab.progress
        self._marker = Marker(lab.progress.say)
        lab.domains[CHECKS.name] = TextDomain(CHECKS, self._marker)
        self._numbers = itertools.count()
        self.model = Prompter(lab.gateway, self._numbers)
        self._seed = {p: f for p, f in packaged_seed().items() if not p.startswith("domains/")}

    async def score(self, specialist: Specialist, checks: list[Check]) -> Scores:
        """Run it on the checks in a sandbox, and mark each answer."""
        rows, tree = [], self._tree(specialist)
        for position, check in enumerate(checks):
            request = check.input
            if check.table:
                tree[path := f"files/table_{position}.csv"] = File(check.table.encode())
                request += f"\n\nThat table is in the file at the path {path}"
            rows.append(Row(CHECKS.name, str(position), request, check.target, {}))
        self.lab.rows["val"], number = rows, next(self._numbers)
        async with open_exam(self.lab, number, tree, "val") as exam:
            bench = ScoringBench(exam.rooms, number, "decoy")
            await self._marker.try_the_judge(exam.rows[0], bench)
            return Scores(checks, await exam.measure())

    async def answer(
        self, specialist: Specialist, request: str, files: Tree
    ) -> tuple[str, list[str]]:
        """Its answer, and the tools that it called on the way."""
        number = next(self._numbers)
        async with self.lab.rooms() as rooms:
            exam = Exam(rooms, number, self._tree(specialist) | files, "val")
            outcome, _ = await exam.solve("ask", {"id": "request", "input": request}, None, None)
        if outcome.error or not outcome.value:
            raise RegraftError(outcome.error or "it gave no answer")
        replies = [
            e.reply.body.get("message", {})
            for e in self.lab.gateway.record.exchanges(number, "ask")
        ]
        calls = [call["function"] for reply in replies for call in reply.get("tool_calls", [])]
        return outcome.value, [f"{call['name']} {call['arguments']}" for call in calls]

    async def use_tool(self, tool: str, argument: str, files: Tree) -> str:
        """One of the seed agent's tools, in a sandbox."""
        order = {
            "module": f"agent.tools.{tool}",
            "function": "tool_function",
            "arguments": [argument],
        }
        async with self.lab.rooms() as rooms:
            outcome = await rooms.run("tool", self._seed | files, lambda: Job("call", order, 120))
        return f"Error: {outcome.error}" if outcome.error else str(outcome.value)

    def _tree(self, specialist: Specialist) -> Tree:
        return self._seed | {"agent/config.yaml": File(specialist.as_yaml())}


def at_workbench(
    settings: Settings,
    library: Library,
    progress: Progress,
    work: Callable[[Workbench], Awaitable[T]],
) -> T:
    chosen = with_models_chosen(settings, progress.say)
    if not (settings.model or settings.task_model) and chosen.task_model == LOCAL_TASK:
        chosen.task_model = chosen.meta_model  # The smaller default cannot use tools.
    with equipment.passing_lab(
        chosen, TaskSet([CHECKS]), ("meta", "task"), library.folder, progress
    ) as lab:
        return equipment.work_in(lab, lambda: work(Workbench(lab, library)))
