"""The task agent's settings, which live in config.yaml."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

FILE = Path(__file__).with_name("config.yaml")
PLANNERS = ["react", "plan_execute"]
MEMORIES = ["scratchpad", "retrieval_tfidf"]


@dataclass
class Config:
    """Each setting, with its default."""

    system_prompt: str = ""
    few_shot_examples: list[dict[str, str]] = field(default_factory=list)  # input and output
    temperature: float = 0.0
    tools: str | list[str] = field(default_factory=list)  # "all", or names from agent/tools/
    planner: str = "react"
    max_steps: int = 10  # tool calls for react, steps of the plan for plan_execute
    memory: str = "scratchpad"
    memory_size: int = 3  # rows that retrieval_tfidf recalls
    # The rest is for specialists, which `regraft agent` makes.
    name: str = ""
    version: int = 1
    description: str = ""
    role_definition: str = ""
    capabilities: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    safety_rules: list[str] = field(default_factory=list)
    feedback_summary: dict[str, Any] = field(default_factory=dict)
    multi_round_state: dict[str, Any] = field(default_factory=dict)
    token_tracking: dict[str, Any] = field(default_factory=dict)

    def instructions(self) -> str:
        rules = "\n".join(f"- {rule}" for rule in self.constraints + self.safety_rules)
        return "\n\n".join(filter(None, [self.role_definition, self.system_prompt, rules]))

    def __post_init__(self) -> None:
        if not isinstance(self.system_prompt, str):
            raise ValueError("system_prompt must be text")
        if self.planner not in PLANNERS:
            raise ValueError(f"planner must be one of {PLANNERS}, not {self.planner!r}")
        if self.memory not in MEMORIES:
            raise ValueError(f"memory must be one of {MEMORIES}, not {self.memory!r}")
        if not 0 <= self.temperature <= 2:
            raise ValueError("temperature must be from 0 to 2")
        if any(not {"input", "output"} <= set(example) for example in self.few_shot_examples):
            raise ValueError("each of few_shot_examples needs an input and an output")


def load(path: Path = FILE) -> Config:
    try:
        return Config(**yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not valid YAML: {error}") from None


def save(config: Config, path: Path) -> None:
    """Leaves out the settings that are at their default and were not in the file before."""
    defaults, before = asdict(Config()), path.read_text(encoding="utf-8") if path.exists() else ""
    values = {k: v for k, v in asdict(config).items() if v != defaults[k] or f"{k}:" in before}
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=100)
    path.write_text(text, encoding="utf-8")
