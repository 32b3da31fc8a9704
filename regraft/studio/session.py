"""What every studio command works with: a model to ask, and the ordinary evaluator."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, TypeVar

from regraft.domains.loader import TaskSet
from regraft.domains.text import TextDomain
from regraft.errors import RegraftError
from regraft.evaluation.evaluator import Evaluator
from regraft.files.tree import File, Tree
from regraft.gateway.defaults import LOCAL_TASK, with_models_chosen
from regraft.gateway.roles import JUDGE, META, TASK
from regraft.progress import Progress
from regraft.records import Result, Row
from regraft.runtime.parts import temporary_runtime
from regraft.sandbox.session import Job
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.studio.library import Library
from regraft.studio.marks import CHECKS, Marker, unusable_judge
from regraft.studio.prompter import Prompter
from regraft.studio.specialist import Check, Specialist
from regraft.workspace.improver import CONFIG
from regraft.workspace.seed import packaged_seed

T = TypeVar("T")
TOOL_TIMEOUT = 120  # seconds


class Mark(NamedTuple):
    """A specialist's answer to one check, and what it scored."""

    prediction: str
    score: float
    error: str | None
    feedback: str | None


class Scores(NamedTuple):
    checks: list[Check]
    results: list[Mark]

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
        """Return the worst few, for a critic or a reviser to read."""
        worst = sorted(zip(self.checks, self.results, strict=True), key=lambda pair: pair[1].score)
        return "\n".join(
            f"- Asked: {check.input[:300]}\n  Wanted: {check.target[:200]}\n"
            f"  Got: {(result.error or result.prediction)[:300]}"
            for check, result in worst[:3]
            if result.score < 1
        )


class StudioSession:
    def __init__(self, evaluator: Evaluator, library: Library, progress: Progress) -> None:
        self.library, self.progress = library, progress
        self.model = Prompter(evaluator.gateway)
        self.task_model = evaluator.gateway.models[TASK]
        self.judge_name = evaluator.gateway.models[JUDGE].name
        self._marker = Marker(progress.say)
        domains = {CHECKS.name: TextDomain(CHECKS, self._marker)}
        self._evaluator = replace(evaluator, domains=domains, store=None)
        self._requests = itertools.count()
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
        async with self._evaluator.open(tree, rows) as evaluation:
            await self._marker.try_the_judge(rows[0], evaluation.scoring("decoy"))
            return Scores(checks, list(map(_as_mark, await evaluation.measure())))

    async def answer(
        self, specialist: Specialist, request: str, files: Tree
    ) -> tuple[str, list[str]]:
        """Return its answer, and the tools that it called on the way."""
        name = f"ask/{next(self._requests)}"
        async with self._evaluator.open(self._tree(specialist) | files, []) as evaluation:
            outcome, step = await evaluation.solve(name, {"id": "request", "input": request})
        if outcome.error or not outcome.value:
            raise RegraftError(outcome.error or "it gave no answer")
        replies = [exchange.reply.body.get("message", {}) for exchange in step.exchanges()]
        calls = [call["function"] for reply in replies for call in reply.get("tool_calls", [])]
        return outcome.value, [f"{call['name']} {call['arguments']}" for call in calls]

    async def use_tool(self, tool: str, argument: str, files: Tree) -> str:
        """Run one of the seed agent's tools in a sandbox."""
        call = {"module": f"agent.tools.{tool}", "function": "tool_function"}
        job = Job("call", call | {"arguments": [argument]}, TOOL_TIMEOUT)
        outcome = await self._evaluator.launcher.run_alone(self._seed | files, lambda: job)
        return f"Error: {outcome.error}" if outcome.error else str(outcome.value)

    def _tree(self, specialist: Specialist) -> Tree:
        return self._seed | {CONFIG: File(specialist.as_yaml())}


def _as_mark(result: Result) -> Mark:
    """A specialist has so few checks that each of them has to count."""
    if result.score is None:
        raise unusable_judge(result.feedback)
    return Mark(result.prediction, result.score, result.error, result.feedback)


def in_studio(
    settings: Settings,
    library: Library,
    progress: Progress,
    work: Callable[[StudioSession], Awaitable[T]],
) -> T:
    chosen = with_models_chosen(RunSpec.of(settings), progress.say)
    if not (settings.model or settings.task_model) and chosen.task_model == LOCAL_TASK:
        # The smaller default cannot use tools.
        chosen = chosen.changed(task_model=chosen.meta_model)
    tasks = TaskSet([CHECKS])
    with temporary_runtime(chosen, tasks, (META, TASK), library.folder, progress) as runtime:
        return runtime.run(lambda: work(StudioSession(runtime.evaluator, library, progress)))
