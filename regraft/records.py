"""The facts that a run is made of."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]  # only for what enters or leaves regraft: requests, replies and files

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Status = Literal[
    "pending", "evaluated", "raced_out", "unchanged", "invalid", "failed", "rejected", "over_budget"
]


class Row(NamedTuple):
    """A task: its input, and what its answer is judged against."""

    domain: str
    id: str  # This is the user's, which may give the answer away.
    input: str
    target: str
    extra: dict[str, str]  # other columns that the agent is meant to see
    hidden: bytes = b""  # for the scorer alone, even on a training row: tests, an environment

    @property
    def key(self) -> str:
        """Return the id that the agent sees, which tells it nothing that the input does not."""
        return hashlib.sha256(f"{self.domain}\n{self.input}".encode()).hexdigest()[:12]

    def inputs(self) -> dict[str, str]:
        return {**self.extra, "id": self.key, "domain": self.domain, "input": self.input}


class Usage(NamedTuple):
    """What some model calls used."""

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


@dataclass(frozen=True)
class DomainScore:
    """The mean score over one domain's `n` tasks."""

    score: float
    n: int


@dataclass(frozen=True)
class EvaluationSummary:
    """How one agent did on some tasks. Nothing in it names or quotes a task."""

    score: float  # the mean of the domains' means
    n: int
    domains: dict[str, DomainScore]
    errors: int
    calls_per_task: float
    tokens_per_task: float
    cost_per_task: float | None  # US dollars. None if a price is unknown.
    seconds_per_task: float

    @classmethod
    def from_json(cls, fields: Json) -> "EvaluationSummary":
        domains = {name: DomainScore(**each) for name, each in fields["domains"].items()}
        typed: Json = fields | {"domains": domains}
        return cls(**typed)


@dataclass
class Generation:
    """One agent in the archive, with what is known of it so far."""

    id: int
    parent: int | None
    status: Status = "pending"
    reason: str | None = None
    commit_id: str | None = None  # None until its edit is archived
    tree_id: str | None = None
    changed: list[str] = field(default_factory=list)
    val: float | None = None  # the mean over the first val_n validation tasks
    val_n: int = 0
    summary: EvaluationSummary | None = None  # of those tasks
    estimate: float | None = None  # of its score on the whole split, which a race may cut short
    approved: bool = False  # by the user, under --approve

    @property
    def facts(self) -> Json:
        """Return the last three fields as one mapping, which released `Progress`
        subclasses read.
        """
        facts: Json = {"approved": True} if self.approved else {}
        if self.summary:
            facts |= asdict(self.summary) | {"estimate": self.estimate}
            del facts["score"], facts["n"]
        return facts

    def as_json(self) -> Json:
        """Return the fields that `status --json` and metadata.json give."""
        own = ("id", "parent", "status", "reason", "val", "val_n")
        measured = ("domains", "errors", "cost_per_task", "tokens_per_task", "seconds_per_task")
        facts = self.facts
        fields = {name: getattr(self, name) for name in own}
        fields |= {name: facts.get(name) for name in measured}
        return fields | {"changed_files": self.changed}


@dataclass(frozen=True)
class Verdict:
    """The winner beside generation 0, on the same test tasks."""

    baseline: float
    best: float
    delta: float
    ci95: tuple[float, float]  # of the difference
    n: int
    domains: "dict[str, Verdict]" = field(default_factory=dict)  # empty in a domain's own

    @property
    def is_gain(self) -> bool:
        return self.ci95[0] > 0

    @property
    def in_words(self) -> str:
        return interval_in_words(*self.ci95)

    def as_json(self) -> Json:
        fields: Json = {"baseline": self.baseline, "best": self.best, "delta": self.delta}
        fields |= {"ci95": list(self.ci95), "n": self.n}
        fields |= {"gain": self.is_gain, "verdict": self.in_words}
        if self.domains:
            fields["domains"] = {name: each.as_json() for name, each in self.domains.items()}
        return fields

    @classmethod
    def from_json(cls, fields: Json) -> "Verdict":
        low, high = fields["ci95"]
        return cls(
            baseline=fields["baseline"],
            best=fields["best"],
            delta=fields["delta"],
            ci95=(low, high),
            n=fields["n"],
            domains={name: cls.from_json(d) for name, d in fields.get("domains", {}).items()},
        )


def interval_in_words(low: float, high: float) -> str:
    """Return what an interval around a difference in score shows."""
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no demonstrated gain"


class HoldoutTest(NamedTuple):
    """A winner that was named, and its result on the test split. Extending a run adds another."""

    searched: list[int]  # the generations that had finished by then
    best: int
    confirmed: bool  # whether there was budget to run the leaders again first
    verdict: Verdict | None  # None until it is measured


class SearchNode(NamedTuple):
    """A finished generation, as the search sees it."""

    id: int
    parent: int | None
    status: Status
    score: float = 0.0  # on the whole validation split; an estimate if it was raced out
    tasks: tuple[float, ...] = ()  # validation scores, as far as it got
    cost: float = 0.0  # for each task: dollars, or tokens where there is no price
