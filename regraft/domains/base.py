"""A domain: one kind of task, and the way that an attempt at it is judged."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar, NamedTuple, Protocol

from pydantic import Field

from regraft.datasets.sources import SourceRequest
from regraft.datasets.task import Task
from regraft.files.tree import Tree
from regraft.guest.printed_numbers import Reading
from regraft.plugins import Registry, subclass_of
from regraft.records import Flag, Json, Result, Row, Split
from regraft.records.metric import Form
from regraft.records.review import Source
from regraft.review.case import Case
from regraft.sampling.base import Sampling
from regraft.sampling.race import Racing
from regraft.sandbox.image_shell import Guest
from regraft.sandbox.session import Handler, Outcome, Session
from regraft.settings.project import Project
from regraft.settings.schema import Strict
from regraft.settings.spec import Limits, RunSpec

TOO_LARGE = "and the limit is"  # in the error of commands whose files could not be taken


class Pipeline(Strict):
    """The commands of one attempt. If there are several, the last has a sandbox of its own."""

    lines: list[str] = Field(min_length=1)
    last_runs_editable_code: bool = False
    allowed_exits: list[int] = []  # of the last


class Commands(Strict):
    """How a domain is judged that has `eval` commands instead of answers."""

    search: Pipeline
    test: Pipeline | None = None  # for the verdict, if that has others
    needed_numbers: list[str] = []  # The metric comes first. A suite has none.
    pattern: str | None = None  # that finds the metric
    minimize: bool = False
    names_tests: bool = False  # whether pytest gives each test's own id, through our plugin
    selects_tests: bool = False  # whether a suite's tests can be run one by one
    suite_files: list[str] = []  # that hold its cases, and that no editor is given
    can_be_forged: bool = False
    caveats: list[str] = []  # These are said before the run, and beside its verdict.


class DomainSpec(Strict):
    """All that judging needs besides the rows. It is stored with the run."""

    name: str = Field(pattern=r"^\w[\w.-]*$")
    kind: str = "text"  # its name in the entry point group `regraft.domains`
    goal: str | None = None
    scorer: str = "exact"
    scorer_source: str | None = None  # of the user's own scorer
    scorer_files: dict[str, str] = {}  # that it reads or imports, in base64
    score_range: tuple[float, float] = (0, 1)
    rubric: str | None = None
    choices: list[str] = []
    has_json_targets: bool = False  # `exact` then compares data.
    in_docker: list[str] = []  # Harbor tasks that get a container of their own image
    commands: Commands | None = None

    @property
    def scorer_takes_a_trace(self) -> bool:
        signature = rf"def {re.escape(self.scorer.rpartition(':')[2])}\([^)]*\btrace\b"
        return bool(re.search(signature, self.scorer_source or ""))

    @property
    def suite(self) -> Commands | None:
        return self.commands if self.kind == "suite" else None


class EvaluationSettings(NamedTuple):
    """The few settings that running and scoring tasks depend on."""

    seed: int
    repeats: int
    parallel_tasks: int
    task_timeout: float
    task_tool_calls: int
    limits: Limits
    build: str | None  # a command that prepares an agent for its tasks
    build_timeout: float
    command: str | None  # that is the agent
    check: str | None  # a command that an agent must pass
    writable: list[str]  # If there are any such paths, each task gets a sandbox of its own.
    fork: bool  # whether tasks may be forked from one import of the agent
    eval_timeout: float
    seeks_a_record: bool

    @classmethod
    def of(cls, run_spec: RunSpec) -> "EvaluationSettings":
        project = run_spec.project
        return cls(
            seed=run_spec.seed,
            repeats=run_spec.repeats,
            parallel_tasks=run_spec.parallel_tasks,
            task_timeout=run_spec.task_timeout,
            task_tool_calls=run_spec.task_tool_calls,
            limits=run_spec.limits,
            build=project.build,
            build_timeout=run_spec.build_timeout,
            command=project.command,
            check=project.check,
            writable=project.writable,
            fork=project.fork and not project.command and not project.writable,
            eval_timeout=run_spec.eval_timeout,
            seeks_a_record=run_spec.objective == "record",
        )


class Grade(NamedTuple):
    # From 0 to 1, or a metric's value. None if there can be none, and `feedback` then says why.
    score: float | None
    feedback: str | None = None
    flag: Flag | None = None
    metrics: dict[str, float] = {}  # other numbers, by name


class Provenance(NamedTuple):
    """Where a child's number comes from."""

    source: Source
    code: list[str] = []  # the files that measure it, as far as a reviewer may read them
    changed: list[str] = []  # those of them that the child changed


class CommandAgent(NamedTuple):
    """An agent that is a command, and so can be run inside a task's environment."""

    command: str
    files: Tree  # as they are once it is built
    env: dict[str, str]


class CommandsRun(NamedTuple):
    """How one attempt's commands ended."""

    error: str | None  # It names the command.
    output: str  # the end of what they printed
    seconds: float  # for all of it, with the sandboxes' starts
    numbers: dict[str, float] = {}  # that were measured, and others that the last one printed
    readings: dict[str, Reading] = {}  # of the wanted numbers, in the last one's output
    reports: Tree = {}  # files that the last one made, if they were asked for
    remark: str | None = None  # on files that the last one was not given
    benchmarks: dict[str, float] = {}  # in seconds, if the last one printed a tool's results
    kept: Tree = {}  # the files that `keep` names


class RunsCommands(Protocol):
    split: Split
    forms: Mapping[str, Form]  # in which generation 0 printed the wanted numbers

    def keep_forms(self, forms: dict[str, Form]) -> None:
        """If this is generation 0's first attempt, hold all others to these forms."""

    def keep_files(self, value: float, files: Tree) -> None:
        """Store them, if this is the best attempt of its generation."""

    async def run(
        self,
        pipeline: Pipeline,
        timeout: float,
        *,
        numbers: Mapping[str, str | None] | None = None,
        variables: Mapping[str, str] | None = None,
        reports: tuple[str, ...] = (),
    ) -> CommandsRun:
        """`numbers` are the wanted names, each with its pattern if it has one.

        `reports` are the endings of the names of the files to bring back.
        """

    async def run_for_all_tasks(
        self, pipeline: Pipeline, variables: Mapping[str, str], reports: tuple[str, ...]
    ) -> CommandsRun:
        """Run them once for the split. Each task is charged a share of that."""


class ScoringContext(Protocol):
    """What a domain may use to judge one attempt."""

    settings: EvaluationSettings
    owner: str
    command_agent: CommandAgent | None  # the agent, if it is one of those
    commands: RunsCommands | None  # if the domain has any

    async def ask_judge(self, request: Json) -> str:
        """Return the judge model's reply. Raises Refusal."""

    async def run_apart(
        self,
        sandbox_name: str,
        source: str,
        function: str,
        arguments: list[Any],
        timeout: float,
        handler: Handler | None = None,
        files: Tree | None = None,
    ) -> Outcome:
        """Call a function of `source` in a sandbox that no agent is in, one for each name."""

    def trace(self) -> list[Json]:
        """Return the messages of the agent's model calls, as the gateway recorded them."""

    def task_sandbox(
        self, folders: tuple[str, ...], limits: Limits, given: Tree
    ) -> AbstractAsyncContextManager[Session]:
        """Start an empty sandbox for this attempt alone, with `folders` to write in."""

    def guest_with(self, given: Tree) -> Guest:
        """Return what such a sandbox would have, for a container of the task's own."""


class Solve(Protocol):
    def __call__(
        self,
        inputs: Json,
        shell: Handler | None = None,
        timeout: float | None = None,
        host: Session | None = None,
    ) -> Awaitable[Outcome]:
        """Run the task agent. With a `shell`, it gets a shell somewhere else.

        With a `host`, a job in that sandbox hands its key to `shell`, which runs the agent.
        """


Scorer = Callable[[DomainSpec, Row, str, ScoringContext], Awaitable[Grade]]


class Domain:
    """By default the agent is given a row's input, and its answer is graded."""

    sampling: ClassVar[type[Sampling]] = Racing
    is_reviewed: ClassVar[bool] = False  # whether a child's diff could tell more than its score

    def __init__(self, spec: DomainSpec) -> None:
        self.spec = spec

    @classmethod
    def tasks(cls, request: SourceRequest) -> list[Task]:
        """One that brings its own tasks can be named with --domain. Its docstring is its goal."""
        raise NotImplementedError

    def how_it_is_scored(self) -> str:
        """Say so to an editor."""
        return "A function that you cannot see."

    def provenance(self, case: Case, project: Project) -> Provenance:
        return Provenance(Source.PROTECTED_CODE if self.is_reviewed else Source.SCORER)

    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        outcome = await solve(row.inputs())
        grade = await self.grade(row, None if outcome.error else outcome.value, context)
        assert grade
        return outcome, grade

    async def grade(
        self, row: Row, prediction: str | None, context: ScoringContext
    ) -> Grade | None:
        """Grade a prediction or a crash. Return None where that alone does not decide the score."""
        return None

    async def grade_reference(self, row: Row, context: ScoringContext) -> Grade | None:
        """Return what the task's own right answer scores, or None if it has none."""
        return await self.grade(row, row.target, context) if row.target else None

    async def grade_doing_nothing(self, row: Row, context: ScoringContext) -> Grade | None:
        """Return what an empty answer or an untouched environment scores, if that can be tried."""
        return await self.grade(row, "", context)

    def news_of(self, result: Result) -> str | None:
        """Return what to tell of a finished attempt, if a running mean would not do."""
        return None


DOMAINS: Registry[type[Domain]] = Registry("domains", subclass_of(Domain))
