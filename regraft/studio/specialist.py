"""A specialist is the task agent's config.yaml, checked."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, Field

from regraft.records import Json
from regraft.settings.schema import Count, Strict, parse_yaml, read_yaml, validated
from regraft.workspace.seed import packaged_folder

NAME = r"^[a-z0-9][a-z0-9_-]{0,59}$"
CHARS_PER_TOKEN = 4
TOKEN_TARGET, DISTILL_ABOVE = 4000, 5000

Tool = Literal["calc", "text_stats", "csv_profile", "bash", "editor"]
# The settings that a specialist shares with every task agent are defined once, in the seed.
SCHEMA = read_yaml(packaged_folder() / "agent" / "config_schema.yaml")
COLDEST, WARMEST = SCHEMA["temperature"]["range"]
if TYPE_CHECKING:
    Planner = str
    Memory = str
else:
    Planner = Literal[*SCHEMA["planner"]["choices"]]
    Memory = Literal[*SCHEMA["memory"]["choices"]]


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))


def as_tags(names: list[str]) -> list[str]:
    """Give each tag one spelling, so that specialists' tags can overlap."""
    return list(dict.fromkeys(filter(None, map(slug, names))))


class Example(Strict):
    input: str
    output: str


class Check(Strict):
    """A request, and what a good answer to it holds. A model wrote it."""

    input: str
    target: str
    capability: str
    table: str = ""  # CSV that the request quotes. The agent also gets it as a file.


class Requirements(BaseModel):
    capabilities: list[str] = Field(min_length=1)
    constraints: list[str]
    safety_rules: list[str]
    tools: list[Tool]
    planner: Planner
    memory: Memory


class Specialist(Strict):
    name: str = Field(pattern=NAME)
    version: Count = 1
    description: str = Field(min_length=1)
    role_definition: str = ""
    system_prompt: str = Field(min_length=1)
    temperature: float = Field(default=SCHEMA["temperature"]["default"], ge=COLDEST, le=WARMEST)
    few_shot_examples: list[Example] = []
    capabilities: Annotated[list[str], AfterValidator(as_tags), Field(min_length=1)]
    constraints: list[str] = []
    safety_rules: list[str] = []
    tools: list[Tool] = []
    planner: Planner = SCHEMA["planner"]["default"]
    max_steps: Count = SCHEMA["max_steps"]["default"]
    memory: Memory = SCHEMA["memory"]["default"]
    memory_size: Count = SCHEMA["memory_size"]["default"]
    feedback_summary: Json = {}
    multi_round_state: Json = {}
    token_tracking: Json = {}

    @classmethod
    def parse(cls, content: bytes, source: str) -> "Specialist":
        return validated(cls, parse_yaml(content, source), source)

    def with_(self, **changes: Any) -> "Specialist":
        return validated(Specialist, self.model_dump() | changes, f"the new {self.name}")

    @property
    def instructions(self) -> str:
        """Return what it is told when it sits as a critic, or drafts."""
        parts = [self.role_definition, self.system_prompt, *self.constraints, *self.safety_rules]
        return "\n".join(filter(None, parts))

    @property
    def tokens(self) -> int:
        """Count what it sends with every request, estimated so as not to depend on a model."""
        examples = sum(len(e.input) + len(e.output) for e in self.few_shot_examples)
        return (len(self.instructions) + examples) // CHARS_PER_TOKEN

    def as_yaml(self) -> bytes:
        return to_yaml(self.model_dump())

    def behaviour(self) -> str:
        """Return the config as YAML, less the bookkeeping."""
        books = {"version", "feedback_summary", "multi_round_state", "token_tracking"}
        return to_yaml(self.model_dump(exclude=books)).decode()


def to_yaml(value: object) -> bytes:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=96).encode()
