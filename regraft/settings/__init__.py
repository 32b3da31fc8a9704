"""Everything that can be set for a run, by a flag or in the --config file."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from regraft.errors import InputError
from regraft.records import Json
from regraft.settings.project import IMAGE, EvalKeys, Project
from regraft.settings.schema import (
    Count,
    Names,
    Positive,
    Score,
    Seconds,
    Share,
    Strict,
    Whole,
    read_yaml,
    validated,
)

ROWS = "rows"  # the name of a domain whose rows were given in memory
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


class Reading(Strict):
    """How to read and sample a data file: in domain.yaml, or for the whole run."""

    input_column: str | None = None
    target_column: str | None = None
    extra_column: Names = []
    file_column: Names = []
    ignore_column: Names = []
    lists: Literal["any", "all", "whole"] | None = None  # what a target that is a list means
    no_header: bool = False
    skip_incomplete: bool = False
    rubric: str | None = None  # the text, or a file that holds it
    slice: Names = []
    encoding: str | None = None
    keep_near_copies: bool = False
    train_size: Count | None = None
    val_size: Count | None = None
    test_size: Count | None = None


class Settings(Reading, EvalKeys):
    domain: Names = ["helpdesk"]
    rows: list[Json] | None = Field(default=None, exclude=True, repr=False)  # given as `domain`
    goal: str | None = None
    scorer: str | None = None
    no_holdout: bool = False
    split_seed: Whole = 0

    generations: Whole | None = None
    patience: Count | None = None
    target: Score | None = None
    fail_unless_gain: bool = False
    objective: Literal["score", "cost"] = "score"
    margin: Share = 0.05  # by which a cheaper agent's score may be lower
    manual: bool = False
    requirement: Names = []
    editable: Names = []
    repo: str | None = None
    from_: str | None = None  # RUN:GEN
    meta_only: bool = False
    project: Project = Project()  # filled in from generation 0's regraft.yaml
    agent: str | None = None
    agents_dir: str = "agents"
    out: str | None = None
    label: str | None = None
    seed: Whole = 0
    select: str = "climb"
    no_race: bool = False
    repeats: Count = 1
    trace_rows: Count = 20
    trace_failures: Whole = 4
    trace_allowance: Count | None = None
    trial_allowance: Whole = 200  # training rows that one edit may be tried on
    max_cost_ratio: Positive | None = Field(default=None, ge=1)
    freeze_meta: bool = False
    meta_command: str | None = None
    meta_requirement: Names = []
    bare_prompt: bool = False
    approve: bool = False
    dry_run: bool = False

    model: str | None = None
    meta_model: str | None = None
    task_model: str | None = None
    judge_model: str | None = None
    embedding_model: str | None = None
    base_models: dict[str, str] = {}  # a deployment's name -> the model that it runs
    meta: Role = Role()
    task: Role = Role()
    judge: Role = Role()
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

    sandbox: Literal["auto", "bubblewrap", "docker", "none"] = "auto"
    docker_image: str | None = Field(default=None, pattern=IMAGE)
    ray: str | None = None
    limits: Limits = Limits()
    parallel_tasks: Count = Field(default=8, le=4096)
    parallel_children: Count = Field(default=1, le=256)

    @model_validator(mode="before")
    @classmethod
    def _take_rows_from_domain(cls, values: Any) -> Any:
        """`domain` may be the rows themselves: a list of dicts, or a pandas or polars DataFrame."""
        given: Any = values.get("domain") if isinstance(values, dict) else None
        if isinstance(given, list) and len(given) == 1 and hasattr(given[0], "columns"):
            given = given[0]
        if hasattr(given, "to_dicts"):
            given = given.to_dicts()
        elif hasattr(given, "to_json"):  # This makes null of NaN, and text of dates.
            given = json.loads(
                given.to_json(orient="records", date_format="iso", double_precision=15)
            )
        if isinstance(given, list) and any(isinstance(row, dict) for row in given):
            return values | {"domain": [ROWS], "rows": given}
        return values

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
        roles = {"meta": self.meta, "task": self.task, "judge": self.judge}
        return roles.get(name, Role())

    def base_model_of(self, name: str) -> str | None:
        """Return the base model, under the deployment's provider if it names none itself."""
        base = self.base_models.get(name)
        return f"{name.partition('/')[0]}/{base}" if base and "/" not in base else base


def load_settings(config: Path | None, flags: Json) -> Settings:
    """Flags that were given win over the file."""
    values = read_yaml(config) if config else {}
    if "project" in values:
        raise InputError(f"In {config}: project belongs in the repository's regraft.yaml.")
    values = {"from_" if name == "from" else name: value for name, value in values.items()}
    validated(Settings, values, str(config))
    given = {k: v for k, v in flags.items() if v is not None and v is not False and v != ()}
    if "model" in given:
        values = {k: v for k, v in values.items() if k not in ("meta_model", "task_model")}
    return validated(Settings, values | given, "the options")
