"""The result of a look at the test split."""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from regraft.records import Flag, Json
from regraft.records.metric import Metric

GAINS = ("better", "cheaper, and not worse")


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

    @classmethod
    def from_json(cls, fields: Json) -> "VerdictDetails":
        return cls(
            fixed=fields["fixed"],
            broken=fields["broken"],
            baseline=Side(**fields["sides"]["baseline"]),
            best=Side(**fields["sides"]["best"]),
            left_out=[LeftOut(**each) for each in fields["left_out"]],
            no_model=[TrivialBaseline(**each) for each in fields["no_model"]],
            method=fields["method"],
            comparison=fields["comparison"],
            metrics={name: Part(**each) for name, each in fields.get("metrics", {}).items()},
            requirements=[Requirement(**each) for each in fields.get("requirements", [])],
        )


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

    def as_json(self) -> Json:
        fields = asdict(self)
        return asdict(self.metric) | {k: v for k, v in fields.items() if k != "metric"}

    @classmethod
    def from_json(cls, fields: Json) -> "MetricDetails":
        return cls(
            metric=Metric(fields["name"], fields["minimize"]),
            held_out=fields["held_out"],
            varied=fields["varied"],
        )


@dataclass(frozen=True)
class Verdict:
    """The winner beside generation 0, on the same test tasks."""

    baseline: float
    best: float
    delta: float
    ci95: tuple[float, float]  # of the difference
    n: int
    domains: "dict[str, Verdict]" = field(default_factory=dict)  # empty in a domain's own
    details: VerdictDetails | None = None  # None in a domain's own, and as format 1 stored it
    saving: Saving | None = None
    measured: MetricDetails | None = None

    @property
    def is_gain(self) -> bool:
        return self.in_words in GAINS

    @property
    def in_words(self) -> str:
        words = self._finding
        is_allowed = all(each.met for each in (self.details.requirements if self.details else []))
        if words in GAINS and not is_allowed:
            return f"{words.partition(',')[0]}, but out of bounds"
        return words

    @property
    def _finding(self) -> str:
        if self.measured:
            return interval_in_words(*sorted(map(self.measured.metric.merit, self.ci95)))
        if not self.saving:
            return interval_in_words(*self.ci95)
        if self.saving.low <= 0:
            return "no demonstrated saving"
        if self.ci95[0] > -self.saving.margin:
            return "cheaper, and not worse"
        is_worse = self.ci95[1] < -self.saving.margin
        return "cheaper, but worse" if is_worse else "cheaper, but perhaps worse"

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
        return fields | (self.details.as_json() if self.details else {})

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
            details=VerdictDetails.from_json(fields) if "sides" in fields else None,
            saving=Saving(**fields["saving"]) if "saving" in fields else None,
            measured=MetricDetails.from_json(fields["metric"]) if "metric" in fields else None,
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
    attempt_set: int | None = None  # its own. None in format 1, where all looks shared set 0.
    superseded: bool = False  # by another scorer or judge
