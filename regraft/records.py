"""The facts that a run is made of."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Status = Literal["pending", "evaluated", "raced_out", "unchanged", "invalid", "failed", "rejected"]


class Row(NamedTuple):
    domain: str
    id: str  # the user's, which may give the answer away
    input: str
    target: str
    extra: dict[str, str]  # other columns that the agent is meant to see
    hidden: bytes = b""  # for the judge alone, even on a training row: tests, an environment

    @property
    def key(self) -> str:
        """The id that the agent sees, which tells it nothing that the input does not."""
        return hashlib.sha256(f"{self.domain}\n{self.input}".encode()).hexdigest()[:12]

    def inputs(self) -> dict[str, str]:
        return {**self.extra, "id": self.key, "domain": self.domain, "input": self.input}


class Usage(NamedTuple):
    calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0  # US dollars. None if any call's price is unknown.

    def plus(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.calls + other.calls, self.tokens + other.tokens, cost)


class Result(NamedTuple):
    """One attempt at one task. Calls answered from the record count in its usage too."""

    position: int  # in the split's order
    repeat: int
    prediction: str
    score: float
    error: str | None
    feedback: str | None
    seconds: float
    calls: int
    tokens: int
    cost: float | None


@dataclass
class Generation:
    id: int
    parent: int | None
    status: Status = "pending"
    reason: str | None = None
    commit_id: str | None = None  # None until its edit is archived
    tree_id: str | None = None
    changed: list[str] = field(default_factory=list)
    val: float | None = None  # the mean over the first val_n validation tasks
    val_n: int = 0
    facts: dict[str, Any] = field(default_factory=dict)  # per-task cost, scores by domain


class Look(NamedTuple):
    """One naming of a winner, to be scored on the test split."""

    searched: list[int]  # the generations that had finished by then
    best: int
    confirmed: bool  # whether there was budget to run the leaders again first
    test: dict[str, Any] | None  # the headline, once measured


class Node(NamedTuple):
    """A finished generation, as the search sees it."""

    id: int
    parent: int | None
    status: Status
    score: float = 0.0  # on the whole validation split; an estimate if it was raced out
    tasks: tuple[float, ...] = ()  # validation scores, as far as it got
    cost: float = 0.0  # for each task: dollars, or tokens where there is no price
