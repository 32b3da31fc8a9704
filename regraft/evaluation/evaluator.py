"""Run a tree's task agent on tasks, and score it. An attempt with a score is never run again."""

import asyncio
import time
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from regraft.domains.base import CommandAgent, Domain, EvaluationSettings, Grade
from regraft.evaluation.builder import Builder, Built, fold_of, without_training_rows
from regraft.evaluation.command_files import FixedFiles, why_stale
from regraft.evaluation.command_runner import CommandRunner, SharedRun
from regraft.evaluation.context import AttemptScoring
from regraft.evaluation.heritage import Heritage
from regraft.evaluation.jobs import as_step
from regraft.evaluation.outputs import Outputs
from regraft.evaluation.setup import Setup
from regraft.evaluation.sides import Attempt, ResultStore, measure_together
from regraft.execution.seeds import derive_seed
from regraft.files.tree import File, Tree
from regraft.gateway.gateway import Gateway
from regraft.gateway.step import RecordedTime, Step
from regraft.progress import Progress
from regraft.progress.figures import FLAGS
from regraft.records import Attachment, Json, Result, Row, Split
from regraft.records.artifacts import KeptAttempt
from regraft.records.metric import Metric
from regraft.sandbox.base import SandboxDied
from regraft.sandbox.pool import SandboxLauncher, SandboxPool
from regraft.sandbox.session import Handler, Job, Outcome, Session
from regraft.stats.faults import ENVIRONMENT_GONE, may_be_bad_luck, providers_fault
from regraft.stats.units import is_a_time
from regraft.workspace.project import INSTRUCTIONS, build_command, meta_folder

SHORTEST_START = 20  # seconds that an agent gets to start, however short a task's time is
CUT = "its last reply was cut"
NO_ROWS = range(0)
MANY_TASKS = 1000  # Commands that do a whole benchmark may use this many tasks' calls and tokens.


def step_name(split: Split, position: int, repeat: int) -> str:
    return f"{split}/{position}/{repeat}"


@dataclass
class Evaluator:
    """It belongs to no run. All the evaluations that it opens share one limit on tasks at once."""

    gateway: Gateway
    launcher: SandboxLauncher
    domains: Mapping[str, Domain]
    settings: EvaluationSettings
    progress: Progress
    setup: Setup
    store: ResultStore | None = None
    fixed_files: FixedFiles | None = None  # for a domain with commands
    # Whether a message may quote a held-out row. It may not when an editor is reading along.
    quotes_held_out_rows: bool = True
    builder: Builder = field(init=False)
    task_slots: asyncio.Semaphore = field(init=False)
    _said: set[object] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self.builder = Builder(self.gateway, self.launcher, self.settings, self.setup)
        self.task_slots = asyncio.Semaphore(self.settings.parallel_tasks)

    @asynccontextmanager
    async def open(
        self,
        tree: Tree,
        rows: Sequence[Row],
        split: Split = "val",
        generation: int = 0,
        *,
        is_trial: bool = False,
        heritage: Heritage | None = None,
    ) -> AsyncIterator["Evaluation"]:
        """`split` and `generation` say where the results and the model calls are recorded.

        A trial is of a tree that is not that generation's yet, so its results are not stored.
        """
        async with self.launcher.pool() as pool:
            yield Evaluation(
                self, pool, tree, rows, split, generation, is_trial, heritage or Heritage()
            )

    async def evaluate(self, tree: Tree, rows: Sequence[Row], split: Split = "val") -> list[Result]:
        async with self.open(tree, rows, split) as evaluation:
            return await evaluation.measure()

    def scoring(
        self, pool: SandboxPool, generation: int, step: str, allowance: int = 1
    ) -> AttemptScoring:
        say = self.progress.say
        return AttemptScoring(self.gateway, pool, self.settings, generation, step, allowance, say)

    def contents_of(self, files: Iterable[Attachment]) -> Tree:
        store = self.store
        return {file.name: File(store.attachment(file.digest)) for file in files} if store else {}

    @property
    def start_timeout(self) -> float:
        return max(self.settings.task_timeout, SHORTEST_START)

    @property
    def import_timeout(self) -> float | None:
        """Return the time for a sandbox's one import, or None if each task makes its own."""
        return self.start_timeout if self.settings.fork else None

    def say_once(self, subject: object, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self.progress.say(text)


class Evaluation:
    """One tree on one list of tasks, with its sandboxes kept open between attempts."""

    def __init__(
        self,
        evaluator: Evaluator,
        pool: SandboxPool,
        tree: Tree,
        rows: Sequence[Row],
        split: Split,
        generation: int,
        is_trial: bool,
        heritage: Heritage,
    ) -> None:
        self.heritage = heritage
        self.evaluator, self.pool, self.settings = evaluator, pool, evaluator.settings
        self.tree, self.rows, self.split, self.generation = tree, rows, split, generation
        self.ran_anything, self.task_slots = False, evaluator.task_slots
        self.store = None if is_trial else evaluator.store
        self._prefix = "trial/" if is_trial else ""
        self._built: dict[range, Built] = {}  # by the training rows that the build did not see
        self._shared_runs: dict[int, SharedRun] = {}  # by repeat
        self.done = self._stored()
        self.variables: dict[str, str] = {}  # that commands are given besides their usual ones
        self.check_seconds = 0.0

    async def why_invalid(self) -> str | None:
        """Return the first of its faults. Ask before any task, which an error could quote."""
        async with aclosing(self.faults()) as faults:
            return await anext(faults, None)

    async def faults(self) -> AsyncGenerator[str, None]:
        """Build it, start both agents, and run the check."""
        tree, build_error, _ = await self._build(NO_ROWS)
        if build_error:
            yield build_error
            return
        agents = [] if self.evaluator.fixed_files else ["task"]
        agents += [] if INSTRUCTIONS in self.tree else ["meta"]
        for agent in agents:
            if error := (await self._run(NO_ROWS, tree, partial(self._start_check, agent))).error:
                yield f"it does not start: {error}"
        if error := await self.why_it_fails_the_check():
            yield f"it fails `{self.settings.check}`: {error}"

    async def why_it_fails_the_check(self, seed: int = 0) -> str | None:
        if not (command := self.settings.check):
            return None
        tree, build_error, ages = await self._build(NO_ROWS)

        def check() -> Job:
            step = self._step(f"check/{seed}" if seed else "check")
            job = Job("command", {"line": command, "ages": ages}, self.evaluator.start_timeout)
            job.env["REGRAFT_SEED"] = str(seed)
            return as_step(step, job)

        async with self.evaluator.task_slots:  # It must not disturb an attempt that is timed.
            began = time.monotonic()
            outcome = await self.pool.launcher.run_alone(tree, check, writable=True)
            self.check_seconds = time.monotonic() - began
        return build_error or outcome.error

    def _start_check(self, agent: str) -> Job:
        job = Job("check", {"agent": agent}, self.evaluator.start_timeout)
        if agent == "meta":
            job.code += meta_folder(self.tree)
        else:
            job.import_timeout = self.evaluator.import_timeout
        return as_step(self._step("check"), job)

    async def measure(
        self, count: int | None = None, *, attempt_set: int = 0, retry_unscored: bool = False
    ) -> list[Result]:
        """Attempt the first `count` tasks. Each set of attempts gets replies of its own."""
        positions = range(len(self.rows))[:count]
        return (await measure_together([self], positions, attempt_set, retry_unscored))[0]

    async def measure_at(self, positions: Sequence[int]) -> list[Result]:
        """Take up, too, what another evaluation of this generation has stored meanwhile."""
        self.done = self._stored() | self.done
        return (await measure_together([self], positions))[0]

    async def attempt(
        self, position: int, repeat: int, recorded_time: RecordedTime = "counted"
    ) -> Attempt:
        row, name = self.rows[position], self._name(position, repeat)
        step, limit = self._step(name), self.settings.task_timeout
        self.ran_anything, unseen = True, NO_ROWS
        domain, context = self.evaluator.domains[row.domain], self.scoring(name)
        commands = None
        if domain.spec.commands:
            context.commands = commands = await self.command_runner(
                position, repeat, recorded_time, domain
            )
        elif self.split == "train" and build_command(self.tree, self.settings.build):
            unseen = fold_of(position, len(self.rows))

        async def solve(
            inputs: Json,
            shell: Handler | None = None,
            timeout: float | None = None,
            host: Session | None = None,
        ) -> Outcome:
            nonlocal step, limit
            limit = timeout or limit
            outcome, step = await self.solve(
                name, inputs, shell, limit, recorded_time, unseen, host, row.files
            )
            return outcome

        if command := self.settings.command:
            built = await self._build(unseen)
            context.command_agent = CommandAgent(command, built.tree, step.environment())
        outcome, grade = await domain.attempt(row, solve, context)
        step, usage = (commands.step, commands.usage) if commands else (step, step.usage)
        may_have_overlapped = step.used_the_record and step.slowest_reply <= limit
        if outcome.timed_out and recorded_time == "counted" and may_have_overlapped:
            return await self.attempt(position, repeat, "real")
        error = outcome.error
        if error and self.split == "train" and outcome.output.strip():
            error += f"\n{outcome.output.strip()[-2000:]}"
        if fault := providers_fault(outcome, step):
            grade, error = Grade(None, fault), error or fault
        result = Result(
            position=position,
            repeat=repeat,
            prediction=outcome.value,
            score=grade.score,
            error=error,
            feedback=grade.feedback,
            seconds=round(outcome.seconds, 3),
            calls=usage.calls,
            tokens=usage.tokens,
            cost=usage.cost,
            flag=grade.flag,
            metrics=grade.metrics,
        )
        is_unscored = grade.score is None and not result.gave_no_number
        return Attempt(result, is_unscored or may_be_bad_luck(outcome, step, limit))

    async def command_runner(
        self,
        position: int,
        repeat: int,
        recorded_time: RecordedTime = "counted",
        domain: Domain | None = None,
    ) -> CommandRunner:
        """Where one job is repeated, no attempt takes another's replies, which would come sooner.

        Only the two sides of its verdict share seeds, so that a search cannot fit itself to any.
        """
        name, settings, evaluator = self._name(position, repeat), self.settings, self.evaluator
        assert evaluator.fixed_files and evaluator.store
        is_a_task = (domain or Domain).sampling.shares_rows
        has_test = domain and domain.spec.commands and domain.spec.commands.test
        commands = "test" if has_test and self.split == "test" else "search"

        def step(name: str, allowance: int) -> Step:
            made = self._step(name, allowance)
            made.shared, made.recorded_time = is_a_task, recorded_time if is_a_task else "real"
            return made

        shared_step = partial(step, f"{self._prefix}{self.split}/all/{repeat}", MANY_TASKS)
        shared = SharedRun(len(self.rows), settings.eval_timeout, shared_step)
        own_seeds = 0 if is_a_task or self.split == "test" else self.generation
        seed = derive_seed(settings.seed, name.removeprefix(self._prefix), own_seeds)
        is_comparable = self.split == "val" if settings.seeks_a_record else commands == "search"
        save_forms = partial(evaluator.store.save_printed_forms, commands)
        return CommandRunner(
            launcher=self.pool.launcher,
            built=await self._build(NO_ROWS),
            installed=await evaluator.setup.files(),
            fixed=evaluator.fixed_files,
            split=self.split,
            seed=seed,
            outputs=self._outputs(seed, is_comparable=is_comparable),
            heritage=self.heritage,
            seeks_a_record=settings.seeks_a_record,
            make_step=partial(step, name, 1 if is_a_task else MANY_TASKS),
            shared=self._shared_runs.setdefault(repeat, shared),
            kept_seeds=None if is_a_task else evaluator.store.kept_seeds(),
            is_compiled_once=bool(settings.build),
            variables=self.variables,
            forms=evaluator.store.printed_forms(commands),
            save_forms=None if self.generation else save_forms,
        )

    def _outputs(self, seed: int, *, is_comparable: bool) -> Outputs:
        """The number of an attempt with other commands could not be held against the search's."""
        evaluator, store = self.evaluator, self.store
        assert evaluator.fixed_files and evaluator.store
        project = evaluator.fixed_files.project
        metric = Metric(project.metric or "", bool(project.minimize))
        form = evaluator.store.printed_forms("search").get(metric.name)
        # Generation 0 would find all that it compiles in the cache, and a child only some.
        is_timed = is_a_time(metric, form)

        def keep(value: float, files: Tree) -> None:
            assert store
            attempt = KeptAttempt(self.generation, self.split, seed, value, metric.merit(value))
            store.keep_if_best(attempt, files)

        is_trusted = bool(store) and self.generation == 0
        return Outputs(
            keep=project.keep,
            store=keep if store and is_comparable else None,
            setup=evaluator.setup if project.metric and not is_timed else None,
            is_trusted=is_trusted,
            is_the_first=is_trusted and bool(project.metric) and self.split == "train",
            say_once=evaluator.say_once,
        )

    def report(self, result: Result, done: int, planned: int, mean: float) -> None:
        """Of each kind of trouble, the first is told in full. The summaries count the rest."""
        evaluator, row = self.evaluator, self.rows[result.position]
        if news := evaluator.domains[row.domain].news_of(result):
            stage = "trial" if self._prefix else self.split
            return evaluator.progress.stage(self.generation, f"{stage}, where {news}")
        evaluator.progress.tasks(self.generation, done, planned, mean)
        where = f"Generation {self.generation}, {self.split} row {row.id}"
        said = (result.feedback or "").partition("\n")[0][:300]
        if self.split != "train" and not evaluator.quotes_held_out_rows:
            where, said = f"Generation {self.generation}, a {self.split} row", ""
        if result.score is None:
            evaluator.say_once(said[:30], f"{where} has no score. {said}")
        elif result.flag:
            evaluator.say_once(result.flag, f"{where}: {FLAGS[result.flag]}. {said}")

    def forget_replies(self, position: int, repeat: int) -> None:
        """The next attempt at this task will ask its models afresh."""
        name, gateway = self._name(position, repeat), self.evaluator.gateway
        for step in (name, f"judge/{name}"):
            gateway.record.set_aside(self.generation, step)

    async def grade_again(self, result: Result) -> Grade | None:
        """Score a stored prediction. None where the prediction alone does not decide the score."""
        row, name = self.rows[result.position], self._name(result.position, result.repeat)
        if not result.can_be_graded:
            return None
        prediction = None if result.error else result.prediction
        return await self.evaluator.domains[row.domain].grade(row, prediction, self.scoring(name))

    async def solve(
        self,
        name: str,
        inputs: Json,
        shell: Handler | None = None,
        timeout: float | None = None,
        recorded_time: RecordedTime = "counted",
        unseen: range = NO_ROWS,
        host: Session | None = None,
        files: Sequence[Attachment] = (),
    ) -> tuple[Outcome, Step]:
        """Run the task agent once, as the step called `name`, built without the `unseen` rows."""
        tree, build_error, _ = await self._build(unseen)
        if build_error:
            return Outcome("", build_error, "", 0.0), self._step(name)
        steps: list[Step] = []
        arguments: Json = {"inputs": inputs}
        if files:
            contents = self.evaluator.contents_of(files)
            arguments["files"] = {name: b64encode(f.data).decode() for name, f in contents.items()}

        def job() -> Job:
            steps.append(step := self._step(name))  # A second try replays the first one's calls.
            step.recorded_time = recorded_time
            made = Job(
                "visit" if host else "task",
                {} if host else arguments,
                timeout or self.settings.task_timeout,
                seed=derive_seed(self.settings.seed, name.removeprefix(self._prefix)),
                handlers={"REGRAFT_SHELL_KEY": shell} if shell else {},
                import_timeout=self.evaluator.import_timeout,
            )
            return as_step(step, made)

        outcome = await (_run_once(host, job()) if host else self._run(unseen, tree, job))
        if reason := outcome.why_not_forked:
            text = f"An agent is imported again for each task: its import {reason}."
            self.evaluator.say_once("not forked", text)
        self.evaluator.gateway.services.note_blocked(*outcome.blocked)
        return _marked_if_cut(_as_text(outcome), steps[-1]), steps[-1]

    def scoring(self, step: str) -> AttemptScoring:
        return self.evaluator.scoring(self.pool, self.generation, step)

    async def _run(self, unseen: range, tree: Tree, make_job: Callable[[], Job]) -> Outcome:
        if self.settings.writable:
            return await self.pool.launcher.run_alone(tree, make_job, writable=True)
        return await self.pool.run(_sandbox_name(unseen), tree, make_job)

    async def _build(self, unseen: range) -> Built:
        if unseen not in self._built:
            tree = self.tree
            if unseen:
                tree = without_training_rows(tree, {self.rows[n].key for n in unseen})
            built = await self.evaluator.builder.build(tree, self.generation)
            if fixed := self.evaluator.fixed_files:
                restored = fixed.restored(built.tree)
                error = built.error or why_stale(built.tree, restored)
                built = built._replace(tree=restored, error=error)
            self._built[unseen] = built
        return self._built[unseen]

    def _stored(self) -> dict[tuple[int, int], Result]:
        stored = self.store.results(self.generation, self.split) if self.store else []
        return {(result.position, result.repeat): result for result in stored}

    def _name(self, position: int, repeat: int) -> str:
        return self._prefix + step_name(self.split, position, repeat)

    def _step(self, name: str, allowance: int = 1) -> Step:
        gateway, tool_calls = self.evaluator.gateway, self.settings.task_tool_calls
        return Step(
            gateway, "task", self.generation, name, tool_calls, shared=True, allowance=allowance
        )


async def _run_once(session: Session, job: Job) -> Outcome:
    try:
        return await session.run(job)
    except SandboxDied:
        return Outcome(None, f"{ENVIRONMENT_GONE}: its sandbox died", "", 0.0)


def _sandbox_name(unseen: range) -> str:
    return f"agent without rows {unseen.start} to {unseen.stop}" if unseen else "agent"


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
