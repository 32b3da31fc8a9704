"""The task agent's settings, which live in config.yaml."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from agent.files import read_yaml
from agent.specialist import SpecialistFields

FILE = Path(__file__).with_name("config.yaml")
SCHEMA = read_yaml(FILE.with_name("config_schema.yaml"))
PLANNERS, MEMORIES = SCHEMA["planner"]["choices"], SCHEMA["memory"]["choices"]


@dataclass
class TaskSettings:
    """config_schema.yaml says what each one means."""

    system_prompt: str = SCHEMA["system_prompt"]["default"]
    few_shot_examples: list[dict[str, str]] = field(default_factory=list)
    temperature: float = SCHEMA["temperature"]["default"]
    tools: str | list[str] = field(default_factory=list)
    planner: str = SCHEMA["planner"]["default"]
    max_steps: int = SCHEMA["max_steps"]["default"]
    memory: str = SCHEMA["memory"]["default"]
    memory_size: int = SCHEMA["memory_size"]["default"]


@dataclass
class Config(SpecialistFields, TaskSettings):
    def instructions(self) -> str:
        return self.with_role_and_rules(self.system_prompt)

    def __post_init__(self) -> None:
        if not isinstance(self.system_prompt, str):
            raise ValueError("system_prompt must be text")
        for name, rule in SCHEMA.items():
            value, limits = getattr(self, name), rule.get("range")
            if "choices" in rule and value not in rule["choices"]:
                raise ValueError(f"{name} must be one of {rule['choices']}, not {value!r}")
            if limits and not limits[0] <= value <= limits[1]:
                raise ValueError(f"{name} must be from {limits[0]} to {limits[1]}")
        if any(not {"input", "output"} <= set(example) for example in self.few_shot_examples):
            raise ValueError("each of few_shot_examples needs an input and an output")


def load(path: Path = FILE) -> Config:
    try:
        return Config(**read_yaml(path))
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not valid YAML: {error}") from None


def save(config: Config, path: Path) -> None:
    """Leaves out the settings that are at their default and were not in the file before."""
    defaults, before = asdict(Config()), path.read_text(encoding="utf-8") if path.exists() else ""
    values = {k: v for k, v in asdict(config).items() if v != defaults[k] or f"{k}:" in before}
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=100)
    path.write_text(text, encoding="utf-8")
