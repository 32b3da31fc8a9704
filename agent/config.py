"""The task agent's settings, which live in config.yaml."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

FILE = Path(__file__).with_name("config.yaml")
PLANNERS = ["react", "plan_execute"]
MEMORIES = ["scratchpad", "retrieval_tfidf"]


@dataclass(frozen=True)
class Config:
    system_prompt: str = ""
    few_shot_examples: list[dict[str, str]] = field(default_factory=list)  # input and output
    temperature: float = 0.0
    tools: str | list[str] = field(default_factory=list)  # "all", or names from agent/tools/
    planner: str = "react"
    max_steps: int = 10  # tool calls for react, steps of the plan for plan_execute
    memory: str = "scratchpad"
    memory_size: int = 3  # rows that retrieval_tfidf recalls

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
    text = yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True, width=100)
    path.write_text(text, encoding="utf-8")
