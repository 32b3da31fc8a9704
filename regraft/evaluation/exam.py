"""Run one generation's task agent on one split. Finished attempts are never run again."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from regraft.evaluation.lab import Lab, Rooms, ScoringBench
from regraft.gateway.step import Step
from regraft.records import Result, Split
from regraft.sandbox.session import Handler, Job, Outcome
from regraft.seeds import derive_seed
from regraft.together import together
from regraft.tree import Tree
from regraft.workspace.project import meta_folder

SHORTEST_START = 20  # seconds that an agent gets to start, however short a task's time is
CUT = "its last reply was cut"


@asynccontextmanager
async def open_exam(lab: Lab, generation: int, tree: Tree, split: Split) -> AsyncIterator["Exam"]:
    async with lab.rooms() as rooms:
        yield Exam(rooms, generation, tree, split)


def step_name(split: Split, position: int, repeat: int) -> str:
    return f"{split}/{position}/{repeat}"


class Exam:
    def __init__(self, rooms: Rooms, generation: int, tree: Tree, split: Split) -> None:
        self.lab, self.rooms = rooms.lab, rooms
        self.generation, self.tree, self.split = generation, tree, split
        self.rows = self.lab.rows[split]
        self.ran_anything = False
        self._done = {(r.position, r.repeat): r for r in self.lab.store.results(generation, split)}

    async def why_invalid(self) -> str | None:
        """Start both agents, and run the check. Ask before any task, which an error could quote."""
        settings, env = self.lab.settings, self._step("check").environment()
        timeout = max(settings.task_timeout, SHORTEST_START)
        for agent, folder in (("task", ""), ("meta", meta_folder(self.tree))):
            start = partial(
                Job, "check", {"agent": agent}, timeout, code=f"/workspace{folder}", env=env
            )
            if error := (await self.rooms.run("agent", self.tree, start)).error:
                return f"it does not start: {error}"
        if not (command := settings.project.check):
            return None

        def check() -> Job:
            step = self._step("check")
            handlers: dict[str, Handler] = {"OPENAI_API_KEY": step.handle}
            return Job(
                "command", {"line": command}, timeout, env=env, handlers=handlers, clock=step.clock
            )

        outcome = await self.lab.run_alone(self.tree, check, writable=True)
        return outcome.error and f"it fails `{command}`: {outcome.error}"

    async def measure(self, count: int | None = None, *, again: bool = False) -> list[Result]:
        """The first `count` tasks. With `again`, a second set of attempts with fresh replies."""
        settings = self.lab.settings
        count = min(count or len(self.rows), len(self.rows))
        repeats = 1 if self.split == "train" else settings.repeats
        wanted = [(p, r + repeats * again) for p in range(count) for r in range(repeats)]
        missing = [attempt for attempt in wanted if attempt not in self._done]
        scores = [self._done[attempt].score for attempt in wanted if attempt in self._done]
        done, total = len(scores), sum(scores)
        planned = len(wanted) if self.split == "train" else len(self.rows) * repeats
        queue = iter(missing)
        self.ran_anything |= bool(missing)

        async def work() -> None:
            nonlocal done, total
            for attempt in queue:
                async with self.lab.task_slots:
                    result = self._done[attempt] = await self.attempt(*attempt)
                self.lab.store.add_result(self.generation, self.split, result)
                done, total = done + 1, total + result.score
                self.lab.progress.tasks(self.generation, done, planned, total / done)

        await together(work() for _ in missing[: settings.parallel_tasks])
        return [self._done[attempt] for attempt in wanted]

    async def attempt(self, position: int, repeat: int) -> Result:
        row, name = self.rows[position], step_name(self.split, position, repeat)
        steps: list[Step] = []

        async def solve(
            inputs: dict[str, str], shell: Handler | None = None, timeout: float | None = None
        ) -> Outcome:
            outcome, step = await self.solve(name, inputs, shell, timeout)
            steps.append(step)
            return outcome

        bench = ScoringBench(self.rooms, self.generation, name)
        outcome, grade = await self.lab.domains[row.domain].attempt(row, solve, bench)
        step = steps[-1]
        error = outcome.error
        if error and self.split == "train" and outcome.output.strip():
            error += f"\n{outcome.output.strip()[-2000:]}"
        seconds = round(outcome.seconds + step.recorded_seconds, 3)
        facts = (outcome.value, grade.score, error, grade.feedback, seconds)
        return Result(position, repeat, *facts, *step.usage)

    async def solve(
        self, name: str, inputs: dict[str, str], shell: Handler | None, timeout: float | None
    ) -> tuple[Outcome, Step]:
        """Run the task agent once, as the step called `name`."""
        steps: list[Step] = []

        def job() -> Job:
            steps.append(step := self._step(name))  # A second try replays the first one's calls.
            handlers: dict[str, Handler] = {"OPENAI_API_KEY": step.handle}
            return Job(
                "task",
                {"inputs": inputs},
                timeout or self.lab.settings.task_timeout,
                seed=derive_seed(self.lab.settings.seed, name),
                env=step.environment(),
                handlers=handlers | ({"REGRAFT_SHELL_KEY": shell} if shell else {}),
                clock=step.clock,
            )

        outcome = await self.rooms.run("agent", self.tree, job)
        self.lab.note_blocked(outcome)
        return _marked_if_cut(_as_text(outcome), steps[-1]), steps[-1]

    def _step(self, name: str) -> Step:
        tool_calls = self.lab.settings.task_tool_calls
        return Step(self.lab.gateway, "task", self.generation, name, tool_calls, shared=True)


def _as_text(outcome: Outcome) -> Outcome:
    if outcome.error or not isinstance(outcome.value, str):
        return outcome._replace(value="", error=outcome.error or "returned no text")
    return outcome._replace(value=outcome.value.encode(errors="replace").decode())


def _marked_if_cut(outcome: Outcome, step: Step) -> Outcome:
    """An answer that survived the cut is scored as it is. No answer at all needs its cause."""
    if not step.last_cut or outcome.value.strip():
        return outcome
    crash = f" The agent then failed: {outcome.error}" if outcome.error else ""
    return outcome._replace(error=f"{CUT}. {step.last_cut}{crash}")
