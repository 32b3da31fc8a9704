"""What an audit found, in words and as JSON. docs/recursion.md describes the JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from regraft.progress.figures import counted, interval_in_words, signed_with_interval, spend
from regraft.progress.text import one_line
from regraft.records import Json, Usage
from regraft.stats.groups import detectable
from regraft.stats.intervals import Difference

POINTS, SHARE, SAVED = "points", "share of the first value", "share of the cost saved"
ENDINGS = {POINTS: " points", SHARE: "%", SAVED: "% saved"}


class Estimate(NamedTuple):
    """A difference in which more is better."""

    found: Difference
    unit: str  # POINTS, SHARE, SAVED, or a metric's name

    def verdict(self, if_above_zero: str = "better") -> str:
        if self.found.low > 0:
            is_only_cheaper = self.unit == SAVED and if_above_zero == "better"
            return "cheaper" if is_only_cheaper else if_above_zero
        return "worse" if self.found.high < 0 else "no demonstrated difference"

    @property
    def scaled(self) -> Difference:
        """Return it as it is shown: a share is in hundredths."""
        return Difference(*(each * (100 if self.unit in ENDINGS else 1) for each in self.found))

    def amount(self, value: float | None = None) -> str:
        """Write its own value, or another on its scale."""
        delta, low, high = self.scaled
        written, _, _ = signed_with_interval(delta if value is None else value, low, high)
        return written + ENDINGS.get(self.unit, f" in {self.unit}")

    def in_words(self) -> str:
        _, low, high = signed_with_interval(*self.scaled)
        return f"{self.amount()} ({interval_in_words(low, high)})"

    def power_in_words(self) -> str:
        if self.found.low == self.found.high:
            return "Any difference would have shown."
        if self.unit == POINTS and detectable(self.found) >= 1:
            return "It is too small to detect a difference of any size."
        return f"It could have detected about {self.amount(detectable(self.scaled)).lstrip('+')}."

    def as_json(self, if_above_zero: str = "better") -> Json:
        return {
            "delta": self.found.delta,
            "ci95": [self.found.low, self.found.high],
            "unit": self.unit,
            "detectable": detectable(self.found),
            "verdict": self.verdict(if_above_zero),
        }


class Side(NamedTuple):
    """What one improver's edits came to on one problem."""

    edits: int
    kept: int
    gain: float  # of the mean edit
    tokens: float  # of the mean edit


class OnAProblem(NamedTuple):
    name: str
    held_out: bool
    first: Side
    last: Side
    lead: Estimate  # of the last

    def as_json(self) -> Json:
        sides = {"first": self.first._asdict(), "last": self.last._asdict()}
        return {
            "name": self.name,
            "held_out": self.held_out,
            **sides,
            **self.lead.as_json("improved"),
        }


@dataclass(frozen=True)
class ImproverFinding:
    last: int
    lead: Estimate | None  # None if there was nothing to compare
    problems: tuple[OnAProblem, ...] = ()
    comparison: int = 1

    def lines(self) -> Iterator[str]:
        if not self.lead:
            yield "The run has no other improver than the first, so there is nothing to compare."
            return
        yield (
            f"Improver {self.last} beside improver 0, for each edit: {self.lead.in_words()}: "
            f"{self.lead.verdict('improved')}. {self.lead.power_in_words()}"
        )
        for each in self.problems:
            last, first = (
                f"{side.kept} of {counted(side.edits, 'edit')} kept, {side.tokens:,.0f} tokens each"
                for side in (each.last, each.first)
            )
            lead = f" {each.lead.in_words()}." if self.problems[1:] else ""
            yield f"On {one_line(each.name)}:{lead} Last: {last}. First: {first}."
        if seen := [one_line(each.name) for each in self.problems if not each.held_out]:
            yield (
                "This is no held-out test, since the run has met these tasks or files "
                f"({', '.join(seen)}). Name other problems with --problem, --domain or --repo."
            )
        if self.comparison > 1:
            yield f"The interval is widened, since this is comparison {self.comparison} of them."

    def as_json(self) -> Json:
        nothing = {"delta": None, "ci95": None, "detectable": None, "verdict": "unchanged"}
        return {
            "first": 0,
            "last": self.last,
            **(self.lead.as_json("improved") if self.lead else nothing),
            "held_out": bool(self.problems) and all(each.held_out for each in self.problems),
            "comparison": self.comparison,
            "problems": [each.as_json() for each in self.problems],
        }


class Control(NamedTuple):
    name: str  # "one_edit", "best_of_n" or "voting"
    size: int  # in edits, or in votes
    gain: Estimate  # over generation 0
    lead: Estimate  # of the winner

    def line(self) -> str:
        what = {
            "one_edit": f"One edit of generation 0 (the mean of {self.size})",
            "best_of_n": f"The best of {counted(self.size, 'independent edit')}",
            "voting": f"Generation 0 with the winner's tokens ({counted(self.size, 'vote')})",
        }[self.name]
        return (
            f"{what} gains {self.gain.amount()}. The winner leads by "
            f"{self.lead.in_words()}: {self.lead.verdict()}. {self.lead.power_in_words()}"
        )

    def as_json(self) -> Json:
        return {
            "count": self.size,
            "gain": self.gain.as_json(),
            "winner_leads": self.lead.as_json(),
        }


class Ancestor(NamedTuple):
    generation: int
    parent: int
    hypothesis: str | None
    tasks: int  # that both were scored on
    gain: Estimate  # over its parent

    def as_json(self) -> Json:
        return {k: v for k, v in self._asdict().items() if k != "gain"} | self.gain.as_json()


@dataclass(frozen=True)
class Findings:
    improver: ImproverFinding
    winner: int
    verdict: str  # the run's own
    gain: Estimate  # of the winner over generation 0, measured afresh
    controls: list[Control]
    ancestors: list[Ancestor]
    spent: Usage

    def lines(self) -> Iterator[str]:
        for question, answer in (
            ("1. Did the improver improve?", self.improver.lines()),
            ("2. Did the search earn its cost?", self._about_the_controls()),
            ("3. Which ancestor's edit carried the gain?", self._about_the_ancestors()),
        ):
            yield question
            yield from (f"   {line}" for line in answer)
        if self.gain.unit == SAVED:
            yield "These are savings alone. Only the run's verdict says whether the score holds."
        yield f"The run is as it was, and so is its verdict: {self.verdict}."
        yield f"Spent: {spend(self.spent.cost, self.spent.tokens)}."

    def _about_the_controls(self) -> Iterator[str]:
        yield f"The winner, generation {self.winner}, gains {self.gain.in_words()}."
        yield from (control.line() for control in self.controls)
        if any(control.name == "best_of_n" for control in self.controls):
            yield "This compares one search with one batch of edits. Others may end otherwise."
        else:
            yield "Independent edits are left out, by --no-controls or for want of a meta agent."

    def _about_the_ancestors(self) -> Iterator[str]:
        for each in self.ancestors:
            said = one_line(each.hypothesis or "", 80)
            yield f"Generation {each.generation}: {each.gain.in_words()}. {said}".rstrip()
        if shown := [each for each in self.ancestors if each.gain.found.low > 0]:
            most = max(shown, key=lambda each: each.gain.found.delta)
            yield f"Of the edits that show a gain, generation {most.generation}'s is the largest."
        elif self.ancestors:
            yield f"No single edit shows a gain. {self.ancestors[-1].gain.power_in_words()}"
        else:
            yield "No child won, so there is no such edit."

    def as_json(self) -> Json:
        controls = dict.fromkeys(("one_edit", "best_of_n", "voting"))
        controls |= {control.name: control.as_json() for control in self.controls}
        return {
            "improver": self.improver.as_json(),
            "controls": {"winner": {"generation": self.winner, **self.gain.as_json()}, **controls},
            "ancestors": [each.as_json() for each in self.ancestors],
            "cost_usd": self.spent.cost,
            "tokens": self.spent.tokens,
        }
