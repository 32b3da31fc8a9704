"""All that a run was planned to be. It is frozen, and means the same when it is read back."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from regraft.settings.project import IMAGE, Project
from regraft.settings.schema import Count, Names, Positive, Score, Seconds, Share, Strict, Whole
from regraft.settings.surroundings import Surroundings

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Limits(Strict):
    """For one task, or one edit by the meta agent."""

    memory_mb: Count = Field(default=2048, ge=64)
    processes: Count = Field(default=256, ge=4)
    disk_mb: Count = 512
    output_mb: Count = 16
    tree_mb: Count = 64  # This and the next bound what edits and a build add to an agent.
    tree_files: Count = 10_000


class Role(Strict):
    """How one role calls its model. What is unset follows from the model."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: Count | None = None
    context: Count | None = None
    reasoning_effort: Effort | None = None
    constrain_tools: bool | None = None
    step_calls: Count | None = None
    step_tokens: Count | None = None


class Price(Strict):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)  # for input read from a prompt cache
    cache_write: float | None = Field(default=None, ge=0)  # for input written to one


class RunOptions(Strict):
    """What the user may say, and a run goes on needing once it is planned."""

    scorer: str | None = None
    no_holdout: bool = False
    test_size: Count | None = None

    patience: Count | None = None
    target: Score | None = None
    fail_unless_gain: bool = False
    objective: Literal["score", "cost", "record"] = "score"
    margin: Share = 0.05  # by which a cheaper agent's score may be lower
    manual: bool = False
    requirement: Names = []
    repo: str | None = None
    problem: str | None = None  # a built-in one, in place of a repository
    from_: str | None = None  # RUN:GEN
    meta_only: bool = False
    improver: str | None = None  # a folder that holds the first
    agent: str | None = None
    label: str | None = None
    seed: Whole = 0
    select: str = "climb"
    select_improver: Literal["record", "parent"] | None = None
    no_race: bool = False
    repeats: Count = 1
    trace_rows: Count = 20
    trace_failures: Whole = 4
    trace_allowance: Count | None = None
    trial_allowance: Whole = 200  # training rows that one edit may be tried on
    max_cost_ratio: Positive | None = Field(default=None, ge=1)
    freeze_meta: bool = False
    meta_command: str | None = None
    editor: Literal["claude", "codex"] | None = None
    editor_command: str | None = Field(default=None, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")
    prune: bool = False
    prune_allowance: float = Field(default=0.05, ge=0, lt=1)  # the share of the gain that may go
    benchmark: str | None = None  # a folder outside the repository, with a regraft.yaml
    branch: str | None = None  # to make of a gain
    bare_prompt: bool = False
    approve: bool = False

    model: str | None = None
    meta_model: str | None = None
    task_model: str | None = None
    judge_model: str | None = None
    review_model: str | None = None
    embedding_model: str | None = None
    base_models: dict[str, str] = {}  # a deployment's name -> the model that it runs
    meta: Role = Role()
    task: Role = Role()
    judge: Role = Role()
    review: Role = Role()
    prices: dict[str, Price] = {}
    retries: Whole = 10
    call_timeout: Seconds = 600

    budget: Positive | None = None
    token_budget: Count | None = None
    time_budget: Seconds | None = None
    max_tool_calls: Count = 40
    task_tool_calls: Count = 40
    task_timeout: Seconds = 300
    meta_timeout: Seconds = 3600
    build_timeout: Seconds = 600
    eval_timeout: Seconds = 3600
    eval_memory: Count = Field(default=8192, ge=64)  # in MB, as is the next
    eval_disk: Count = 2048

    sandbox: str = "auto"
    docker_image: str | None = Field(default=None, pattern=IMAGE)
    ray: str | None = None
    limits: Limits = Limits()
    parallel_tasks: Count = Field(default=8, le=4096)
    parallel_children: Count = Field(default=1, le=256)

    @property
    def has_a_coding_tool(self) -> bool:
        return bool(self.editor or self.editor_command)

    @property
    def has_a_meta_model(self) -> bool:
        return not (self.manual or self.has_a_coding_tool)


class RunSpec(RunOptions):
    model_config = ConfigDict(frozen=True)

    generations: Whole = 0
    project: Project = Project()  # generation 0's regraft.yaml, with the flags applied
    surroundings: Surroundings = Surroundings()
    # An audit's edits are samples: each knows of generation 0 alone, and none is cut short.
    edits_are_samples: bool = False
    limits_time_by_parent: bool = False  # The user has given no --eval-timeout.
    leaves_plateaus: bool = False  # by fresh lines, since the user has named no policy

    @classmethod
    def of(cls, options: RunOptions, **planned: Any) -> Self:
        return cls(**{name: getattr(options, name) for name in RunOptions.model_fields} | planned)

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    @property
    def goes_by_record(self) -> bool:
        """Otherwise a parent's own meta agent edits it, or always the first."""
        return self.select_improver == "record" and not self.freeze_meta

    @property
    def solution_files(self) -> list[str]:
        """Return the patterns of a record's solution, which only an attempt may write."""
        return self.project.keep if self.objective == "record" else []

    @property
    def most_trace_rows(self) -> int:
        return self.trace_allowance or 5 * self.trace_rows

    @property
    def task_limits(self) -> Limits:
        """Return the limits of whatever is scored. Commands may do heavy work."""
        if not self.project.eval:
            return self.limits
        return Limits(
            memory_mb=self.eval_memory,
            processes=max(self.limits.processes, 4096),
            disk_mb=self.eval_disk,
            output_mb=max(self.limits.output_mb, 256),
            tree_mb=min(self.eval_disk, 2048),
            tree_files=max(self.limits.tree_files, 50_000),
        )

    def role(self, name: str) -> Role:
        """The embedding role has no settings of its own."""
        roles = {"meta": self.meta, "task": self.task, "judge": self.judge, "review": self.review}
        return roles.get(name, Role())

    def base_model_of(self, name: str) -> str | None:
        """Return the base model, under the deployment's provider if it names none itself."""
        base = self.base_models.get(name)
        return f"{name.partition('/')[0]}/{base}" if base and "/" not in base else base
