"""The result of a look at the test split."""

import enum
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from regraft.records import Flag, Generation, Json
from regraft.records.metric import Bound, Metric
from regraft.records.review import UNREAD, Basis, Objection


class Finding(enum.StrEnum):
    """What a verdict's intervals show."""

    BETTER = enum.auto()
    WORSE = enum.auto()
    NO_GAIN = enum.auto()
    CHEAPER = enum.auto()
    CHEAPER_PERHAPS_WORSE = enum.auto()
    CHEAPER_BUT_WORSE = enum.auto()
    NO_SAVING = enum.auto()

    @classmethod
    def of_interval(cls, low: float, high: float) -> "Finding":
        """The interval is of a difference in which more is better."""
        if low > 0:
            return cls.BETTER
        return cls.WORSE if high < 0 else cls.NO_GAIN


WORDS = {
    Finding.BETTER: "better",
    Finding.WORSE: "worse",
    Finding.NO_GAIN: "no demonstrated gain",
    Finding.CHEAPER: "cheaper, and not worse",
    Finding.CHEAPER_PERHAPS_WORSE: "cheaper, but perhaps worse",
    Finding.CHEAPER_BUT_WORSE: "cheaper, but worse",
    Finding.NO_SAVING: "no demonstrated saving",
}
# These are the gains, each in one word.
GAINS = {Finding.BETTER: "better", Finding.CHEAPER: "cheaper"}


@dataclass(frozen=True)
class Side:
    """What one of the two agents met on the test, besides its score. The counts are attempts."""

    crashed: int
    unscored: int
    flagged: dict[Flag, int]
    cost_per_task: float | None  # US dollars. None if a price is unknown.
    tokens_per_task: float


@dataclass(frozen=True)
class LeftOut:
    """A test task that could not be scored, and so counts for neither side."""

    domain: str
    id: str
    reason: str


@dataclass(frozen=True)
class TrivialBaseline:
    """What a rule that needs no model scores on one domain's test tasks."""

    domain: str
    name: str
    score: float
    beaten: bool  # whether the winner's lead over it has a 95% interval above zero


@dataclass(frozen=True)
class Requirement:
    """How the two sides stood to one `--require`."""

    rule: str
    baseline: float | None  # None if no task gave that number
    best: float | None
    met: bool  # by the winner
    ci95: list[float] | None = None  # of its mean over tasks, all of which must be in bounds

    @property
    def is_broken(self) -> bool:
        """One that is not met may only be too close to tell."""
        return self.best is None or not Bound.parse(self.rule).holds_for(self.best)


@dataclass(frozen=True)
class Part:
    """The two sides on one named metric, or on one slice of the test."""

    baseline: float | None  # None if no task gave that number
    best: float | None
    n: int
    ci95: list[float] | None = None  # of the difference in a slice's score


@dataclass(frozen=True)
class VerdictDetails:
    """What a reader needs in order to tell what a difference is worth."""

    fixed: int  # tasks on which the winner scored higher
    broken: int  # and lower
    baseline: Side
    best: Side
    left_out: list[LeftOut]
    no_model: list[TrivialBaseline]
    method: str  # of the interval
    comparison: int  # 1 for the first winner that this test split has judged, then 2, and so on
    metrics: dict[str, Part] = field(default_factory=dict)
    requirements: list[Requirement] = field(default_factory=list)

    def as_json(self) -> Json:
        fields = asdict(self)
        sides = {name: fields.pop(name) for name in ("baseline", "best")}
        for name in ("metrics", "requirements"):
            if not fields[name]:
                del fields[name]
        return fields | {"sides": sides}


@dataclass(frozen=True)
class Saving:
    """What a task costs the two agents, in a run whose objective is cost."""

    unit: str  # "dollars" or "tokens"
    baseline: float
    best: float
    low: float  # The 95% interval of the share of generation 0's cost that is saved.
    high: float
    margin: float  # by which the winner's score may be lower


@dataclass(frozen=True)
class MetricDetails:
    """What a verdict adds if its scores are a metric's, and its tasks are attempts."""

    metric: Metric
    held_out: bool  # whether other commands than the search's were run
    varied: bool  # whether either side's number did
    relative: tuple[float, float, float] | None = None  # the change as a share, and its interval
    worst_ratio: float | None = None  # among the pairs that a winner lost, which trimming may hide

    def as_json(self) -> Json:
        fields = asdict(self)
        return asdict(self.metric) | {
            k: v for k, v in fields.items() if k != "metric" and v is not None
        }


@dataclass(frozen=True)
class Verdict:
    """The winner beside generation 0, on the same test tasks."""

    baseline: float
    best: float
    delta: float
    ci95: tuple[float, float]  # of the difference
    n: int
    finding: Finding
    domains: "dict[str, Verdict]" = field(default_factory=dict)  # empty in a domain's own
    details: VerdictDetails | None = None  # None in a domain's own
    saving: Saving | None = None
    measured: MetricDetails | None = None
    basis: Basis | None = None  # None in a domain's own, and from before there were challenges
    objections: list[Objection] = field(default_factory=list)

    def as_it_stands(self, winner: Generation) -> "Verdict":
        """Allow for a person's having accepted the winner, before the verdict or since."""
        standing = winner.unless_overruled(self.objections)
        basis = self.basis
        if basis and winner.acceptance:
            basis = replace(basis, reader="a person")
            standing = [each for each in standing if each.challenge != UNREAD]
        domains = {name: replace(own, objections=standing) for name, own in self.domains.items()}
        return replace(self, objections=standing, basis=basis, domains=domains)

    @property
    def is_in_bounds(self) -> bool:
        return all(each.met for each in (self.details.requirements if self.details else []))

    @property
    def is_unclear(self) -> bool:
        """Say whether more pairs of attempts could change it."""
        return self.finding is Finding.NO_GAIN and bool(self.measured and self.measured.varied)

    @property
    def is_gain(self) -> bool:
        return self.finding in GAINS and self.is_in_bounds and not self.objections

    @property
    def in_words(self) -> str:
        if self.objections and self.finding in GAINS:
            is_unread = all(each.challenge == UNREAD for each in self.objections)
            return "awaiting review" if is_unread else "suspect"
        if self.is_in_bounds or self.finding not in GAINS:
            return WORDS[self.finding]
        assert self.details
        is_broken = any(each.is_broken for each in self.details.requirements)
        return f"{GAINS[self.finding]}, but {'' if is_broken else 'perhaps '}out of bounds"

    def as_json(self) -> Json:
        fields: Json = {"baseline": self.baseline, "best": self.best, "delta": self.delta}
        fields |= {"ci95": list(self.ci95), "n": self.n}
        fields |= {"gain": self.is_gain, "verdict": self.in_words}
        if self.saving:
            fields["saving"] = asdict(self.saving)
        if self.measured:
            fields["metric"] = self.measured.as_json()
        if self.domains:
            fields["domains"] = {name: each.as_json() for name, each in self.domains.items()}
        if self.details:
            fields["basis"] = self.basis and self.basis.in_words()
            fields["objections"] = [each.sentence for each in self.objections]
        return fields | (self.details.as_json() if self.details else {})


class HoldoutTest(NamedTuple):
    """A winner that was named, and its result on the test split. Extending a run adds another."""

    searched: list[int]  # the generations that had finished by then
    best: int
    confirmed: bool  # whether there was budget to run the leaders again first
    verdict: Verdict | None  # None until it is measured
    attempt_set: int  # its own
    superseded: bool = False  # by another scorer or judge, or by a child that a person accepted
    sizes: list[int] = []  # A metric's most pairs: at first, and after each time that more were.

    @property
    def is_owed_pairs(self) -> bool:
        """Say whether its verdict is unclear, and has fewer than are now allowed."""
        verdict = self.verdict
        if not (verdict and verdict.is_unclear and verdict.details and self.best and self.sizes):
            return False
        return verdict.n + len(verdict.details.left_out) < self.sizes[-1]


def next_comparison(earlier: Sequence[HoldoutTest]) -> int:
    """A look at generation 0 alone could claim no gain, so it is not counted."""
    return 1 + sum(bool(test.verdict and test.best) for test in earlier)
