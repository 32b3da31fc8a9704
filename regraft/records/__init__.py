"""The facts that a run is made of."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from regraft.records.review import Acceptance, Objection, Review

Json = dict[str, Any]  # only for what enters or leaves regraft: requests, replies and files

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Status = Literal[
    "pending",
    "evaluated",
    "raced_out",
    "unchanged",
    "invalid",
    "failed",
    "rejected",
    "over_budget",
    "unscored",
    "suspect",
    "self_edit",
]
OUT_OF_IDEAS = "its editor is out of ideas"
# A reason to doubt a score, or with "failed_attempt", to blame the agent for there being none.
Flag = Literal["scorer_raised", "answer_shortened", "shadowing", "failed_attempt"]


class Attachment(NamedTuple):
    """A file that belongs to a task. The name that the user gave it may give the answer away."""

    digest: str  # of its content, under which the run stores it
    suffix: str

    @property
    def name(self) -> str:
        return self.digest[:16] + self.suffix


class Row(NamedTuple):
    """A task: its input, and what its answer is judged against."""

    domain: str
    id: str  # This is the user's, which may give the answer away.
    input: str
    target: str  # It is empty if only a rubric says what is right.
    extra: dict[str, str]  # other columns that the agent is meant to see
    hidden: bytes = b""  # for the scorer alone, even on a training row: tests, an environment
    keyed_by_extra: bool = False  # whether it takes `extra` to tell it from another row
    messages: tuple[Json, ...] = ()  # if the task is a chat, of which `input` is then a transcript
    files: tuple[Attachment, ...] = ()
    other_answers: tuple[str, ...] = ()  # that are as right as the target
    columns: Json = {}  # the whole row as the file has it, for the scorer alone
    slices: tuple[str, ...] = ()  # the groups that it is reported in, such as "kind=refund"

    @property
    def key(self) -> str:
        """Return the id that the agent sees, which tells it nothing that the input does not."""
        seen = [self.domain, self.input, *(self.extra.values() if self.keyed_by_extra else ())]
        seen += [file.digest for file in self.files]
        return hashlib.sha256("\n".join(seen).encode()).hexdigest()[:12]

    @property
    def right_answers(self) -> tuple[str, ...]:
        return self.target, *self.other_answers

    def as_text(self) -> str:
        """Return what the agent gets, for a person to read."""
        extra = [f"{name}:\n{value}" for name, value in self.extra.items()]
        files = [f"$TMPDIR/{file.name}" for file in self.files]
        return "\n\n".join(filter(None, [self.input, *extra, *files]))

    def inputs(self) -> Json:
        """Return all that the agent gets. In a sandbox, the files' names become their paths."""
        inputs: Json = {**self.extra, "id": self.key, "domain": self.domain, "input": self.input}
        if self.messages:
            inputs["messages"] = list(self.messages)
        if self.files:
            inputs["files"] = [file.name for file in self.files]
        return inputs


Rows = Mapping[Split, Sequence[Row]]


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
    # None after a fault that was not the agent's, which `feedback` names. A metric has no score
    # for a failed attempt either, since no number could stand for one.
    score: float | None
    error: str | None
    feedback: str | None
    seconds: float
    calls: int
    tokens: int
    cost: float | None
    flag: Flag | None = None
    metrics: dict[str, float] = {}  # named values: a scorer's others, or all that was printed

    @property
    def crashed(self) -> bool:
        return self.error is not None and self.score is not None

    @property
    def failed(self) -> bool:
        return self.score is not None and self.score < 1

    @property
    def gave_no_number(self) -> bool:
        return self.flag == "failed_attempt"

    @property
    def can_be_graded(self) -> bool:
        """Say whether the agent had its chance, so that a scorer has something to go on."""
        return self.score is not None or self.error is None


@dataclass(frozen=True)
class DomainScore:
    """The mean over `n` tasks: those of one domain, or those that a named metric covers."""

    score: float
    n: int


@dataclass(frozen=True)
class Beside:
    """A child's time over the leader's, when the two were run in turn."""

    generation: int
    ratio: float


@dataclass(frozen=True)
class EvaluationSummary:
    """How one agent did on some tasks. Nothing in it names or quotes a task."""

    score: float | None  # the mean of the domains' means. None if no task could be scored.
    n: int  # tasks that were scored
    domains: dict[str, DomainScore]
    errors: int
    calls_per_task: float
    tokens_per_task: float
    cost_per_task: float | None  # US dollars. None if a price is unknown.
    seconds_per_task: float
    unscored: int = 0  # tasks
    flagged: dict[Flag, int] = field(default_factory=dict)  # attempts
    # If `score` is a metric's value: its name, and its attempts' standard deviation.
    metric: str | None = None
    deviation: float | None = None
    beside: Beside | None = None
    # The means of the results' named values, and of each slice, named as --require names them.
    metrics: dict[str, DomainScore] = field(default_factory=dict)

    def as_json(self) -> Json:
        """Fields that do not apply are left out."""
        fields = asdict(self)
        if self.metric:
            fields["numbers"] = {
                name: each["score"] for name, each in fields.pop("metrics").items()
            }
        else:
            del fields["metric"], fields["deviation"]
        optional = ("unscored", "flagged", "metrics", "beside")
        return {name: value for name, value in fields.items() if value or name not in optional}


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
    hypothesis: str | None = None  # what its editor said of the edit
    # The training rows, by position, whose results its editor was given.
    shown_rows: list[int] = field(default_factory=list)
    tried_rows: list[int] = field(default_factory=list)  # and those that it tried its edit on
    training_gain: float | None = None  # over its parent, in rows. Measured if the two tie.
    # For a child that was submitted: how many generations, from 0 on, had finished by then.
    submitted_after: int | None = None
    objections: list[Objection] = field(default_factory=list)  # overruled ones too
    review: Review | None = None
    acceptance: Acceptance | None = None
    # An improver is a version of the meta agent. It has the number of its first generation.
    improver: int | None = None  # that made it. Generation 0 and an outside editor's have none.
    given_improver: int = 0  # whose files were in the folder that its editor was given
    self_edit: list[str] = field(default_factory=list)  # those of them that the editor changed
    task_edit: list[str] = field(default_factory=list)  # the files of the task's code that it did
    is_own_turn: bool = False  # in which an improver may edit only itself
    edit_tokens: int = 0
    was_unconfined: bool = False  # Its editor was a coding tool that could read the whole machine.
    is_pruned: bool = False  # It is its parent, less the changes that earn nothing.
    starts_a_line: bool = False  # The leader had stalled, so its editor was to try something else.
    partner: int | None = None  # whose code its editor was to combine with the parent's

    @property
    def is_out_of_ideas(self) -> bool:
        return self.status == "unchanged" and self.reason == OUT_OF_IDEAS

    @property
    def held_improver(self) -> int:
        return self.id if self.self_edit else self.given_improver

    @property
    def edited(self) -> list[str]:
        """Return what its editor changed. Its patch may also bring in another improver."""
        return sorted({*self.task_edit, *self.self_edit})

    @property
    def is_submitted(self) -> bool:
        """Say whether it came from outside the search, whose policy then chose nothing."""
        return self.submitted_after is not None

    @property
    def has_an_outside_editor(self) -> bool:
        return self.is_submitted and not self.is_pruned

    @property
    def edited_outside(self) -> bool:
        return self.was_unconfined or self.has_an_outside_editor

    def unless_overruled(self, objections: Sequence[Objection]) -> list[Objection]:
        overruled = self.acceptance.challenges if self.acceptance else []
        return [each for each in objections if each.challenge not in overruled]

    @property
    def standing_objections(self) -> list[str]:
        return [each.sentence for each in self.unless_overruled(self.objections)]

    @property
    def why(self) -> str | None:
        """Return the reason for its status."""
        return " ".join(self.standing_objections) or self.reason

    def with_objections(self, objections: list[Objection]) -> "Generation":
        status: Status = "suspect" if self.unless_overruled(objections) else self.status
        return replace(self, objections=objections, status=status)

    def with_scores(self, summary: EvaluationSummary, estimate: float | None) -> "Generation":
        scored = replace(self, status="evaluated", summary=summary, estimate=estimate)
        return replace(scored, val=summary.score, val_n=summary.n)

    def as_json(self) -> Json:
        """Return the fields that `status --json` and metadata.json give."""
        own = ("id", "parent", "status", "reason", "val", "val_n")
        measured = ("domains", "errors", "cost_per_task", "tokens_per_task", "seconds_per_task")
        optional = ("unscored", "flagged", "metrics", "metric", "deviation", "numbers", "beside")
        account = ("hypothesis", "edited_outside", "training_gain")
        summary = self.summary.as_json() if self.summary else {}
        fields = {name: getattr(self, name) for name in own}
        fields |= {name: summary.get(name) for name in measured}
        fields |= {name: summary[name] for name in optional if name in summary}
        fields |= {name: getattr(self, name) for name in account}
        fields |= {"reason": self.why, "objections": self.standing_objections}
        fields |= {"improver": self.improver, "changed_improver": bool(self.self_edit)}
        fields |= {"task_edit": self.task_edit, "self_edit": self.self_edit}
        fields |= {"own_turn": self.is_own_turn, "pruned": self.is_pruned}
        fields |= {"starts_a_line": self.starts_a_line, "partner": self.partner}
        if self.review:
            fields["review"] = asdict(self.review)
        if self.acceptance:
            overruled = [each.sentence for each in self.objections]
            fields["accepted"] = {"reason": self.acceptance.reason, "overruled": overruled}
        return fields | {"changed_files": self.changed}


class Directions(NamedTuple):
    """What `regraft steer` added to program.md. Each replaces the one before."""

    first_generation: int
    text: str

    def line(self) -> str:
        said = (
            f"is steered: {' '.join(self.text.split())}" if self.text else "has program.md alone."
        )
        return f"From generation {self.first_generation}, the meta agent {said}"


class SearchNode(NamedTuple):
    """A finished generation, as the search sees it."""

    id: int
    parent: int | None
    status: Status
    score: float = 0.0  # from 0 to 1, for the policies that need a scale: as a rule, `validation`
    tasks: tuple[float, ...] = ()  # validation scores, as far as it got
    dollars: float | None = 0.0  # for each task. None if a price is unknown.
    tokens: float = 0.0  # for each task
    training_gain: float = 0.0  # its own and its ancestors', which settles a tie
    validation: float = 0.0  # its score on the whole split; an estimate if it was raced out
    merit: tuple[float, ...] = ()  # what ranks it, in its own units, if that is not the score
    is_out_of_bounds: bool = False  # by --require, so that it can be a parent but not the winner

    @classmethod
    def of(cls, generation: Generation, tasks: tuple[float, ...] = ()) -> "SearchNode":
        summary = generation.summary
        return cls(
            id=generation.id,
            parent=generation.parent,
            status=generation.status,
            score=generation.estimate or 0.0,
            tasks=tasks,
            dollars=summary.cost_per_task if summary else 0.0,
            tokens=summary.tokens_per_task if summary else 0.0,
            training_gain=generation.training_gain or 0.0,
            validation=generation.estimate or 0.0,
        )

    @property
    def works(self) -> bool:
        return self.status in ("evaluated", "raced_out")

    @property
    def is_fit(self) -> bool:
        """Say whether its standing may count as a gain."""
        return self.works and not self.is_out_of_bounds

    @property
    def standing(self) -> tuple[float, ...]:
        """The greater, the better."""
        return self.merit or (round(self.score, 9), round(self.training_gain, 6))


@dataclass(frozen=True)
class Page:
    """What one generation's editor added to the run's notebook."""

    notes: str = ""
    scripts: dict[str, str | None] = field(default_factory=dict)  # None for one that it deleted
