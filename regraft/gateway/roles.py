"""The jobs that models do in a run."""

from typing import Literal, NamedTuple, cast

RoleName = Literal["meta", "task", "judge", "review", "embedding"]


class ModelRole(NamedTuple):
    """A role has one main model. The task agent may have more, each under the name it asks for."""

    name: RoleName
    alias: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.alias}" if self.alias else self.name

    @classmethod
    def parse(cls, stored: str) -> "ModelRole":
        name, _, alias = stored.partition(" ")
        return cls(cast(RoleName, name), alias or None)


META, TASK, JUDGE = ModelRole("meta"), ModelRole("task"), ModelRole("judge")
REVIEWER, EMBEDDING = ModelRole("review"), ModelRole("embedding")
