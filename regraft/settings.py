"""Everything that can be set for a run, by a flag or in the --config file."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from regraft.errors import InputError

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _seconds(value: object) -> object:
    if not isinstance(value, str) or re.fullmatch(r"[\d.]+", value):
        return _not_boolean(value)
    if not re.fullmatch(r"(\d+(\.\d+)?[smhd]\s*)+", value):
        raise ValueError("must be a length of time such as 90s, 45m or 1h30m")
    return sum(float(n) * SECONDS_IN[unit] for n, unit in re.findall(r"([\d.]+)(\w)", value))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(gt=0, lt=2**63)]
Positive = Annotated[float, BeforeValidator(_not_boolean), Field(gt=0)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Limits(Strict):
    """For one task, or one edit by the meta agent."""

    memory_mb: Count = Field(default=2048, ge=64)
    processes: Count = Field(default=256, ge=4)
    disk_mb: Count = 512
    output_mb: Count = 16
    tree_mb: Count = 64
    tree_files: Count = 10_000


class Role(Strict):
    """How one role calls its model. What is unset follows from the model."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: Count | None = None
    context: Count | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    constrain_tools: bool | None = None
    step_calls: Count | None = None
    step_tokens: Count | None = None


class Price(Strict):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Settings(Strict):
    domain: Names = ["helpdesk"]
    goal: str | None = None
    scorer: str | None = None
    input_column: str | None = None
    target_column: str | None = None
    extra_column: Names = []
    encoding: str | None = None
    train_size: Count | None = None
    val_size: Count | None = None
    test_size: Count | None = None
    no_holdout: bool = False
    split_seed: Whole = 0

    generations: Whole | None = None
    repo: str | None = None
    agent: str | None = None
    agents_dir: str = "agents"
    out: str | None = None
    label: str | None = None
    seed: Whole = 0
    select: str = "climb"
    no_race: bool = False
    repeats: Count = 1
    trace_rows: Count = 20
    max_cost_ratio: Positive | None = Field(default=None, ge=1)
    freeze_meta: bool = False
    bare_prompt: bool = False
    approve: bool = False
    dry_run: bool = False

    model: str | None = None
    meta_model: str | None = None
    task_model: str | None = None
    judge_model: str | None = None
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

    sandbox: Literal["auto", "bubblewrap", "docker", "none"] = "auto"
    docker_image: str | None = Field(default=None, pattern=r"^\w[\w./:@-]*$")
    ray: str | None = None
    limits: Limits = Limits()
    parallel_tasks: Count = Field(default=8, le=4096)
    parallel_children: Count = Field(default=1, le=256)


Model = TypeVar("Model", bound=BaseModel)


def validated(kind: type[Model], values: Any, source: str) -> Model:
    """Build `kind`, or raise an InputError that names each bad field."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = []
        for detail in error.errors()[:5]:
            name = ".".join(map(str, detail["loc"]))
            if detail["type"] == "extra_forbidden":
                close = difflib.get_close_matches(name, list(kind.model_fields), n=1)
                problems.append(
                    f"{name} is unknown" + f" (did you mean {''.join(close)}?)" * len(close)
                )
            elif detail["type"] == "missing":
                problems.append(f"{name} is missing")
            else:
                rule = re.sub(r"^(Value error,|Input|String) ", "", detail["msg"])
                problems.append(f"{name} {rule}, not {repr(detail['input'])[:60]}".strip())
        raise InputError(f"In {source}: {'; '.join(problems)}.") from None


def parse_yaml(content: bytes, source: str) -> dict[str, Any]:
    """A mapping of settings, with `some-name` read as `some_name`."""
    try:
        values = yaml.safe_load(content)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{source} must hold lines of the form `name: value`.")
    return {str(name).replace("-", "_"): value for name, value in (values or {}).items()}


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def load_settings(config: Path | None, flags: dict[str, Any]) -> Settings:
    """Flags that were given win over the file."""
    values = read_yaml(config) if config else {}
    validated(Settings, values, str(config))
    given = {k: v for k, v in flags.items() if v is not None and v is not False and v != ()}
    if "model" in given:
        values = {k: v for k, v in values.items() if k not in ("meta_model", "task_model")}
    return validated(Settings, values | given, "the options")
