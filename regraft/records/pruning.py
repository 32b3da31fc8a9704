"""What came of taking a winner's diff apart."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from regraft.records import Json


@dataclass(frozen=True)
class Change:
    name: str
    added: int  # lines
    removed: int
    fate: Literal["kept", "needed", "dropped", "untried"]  # Without a needed one, the rest fails.
    worth: float | None = None  # the share of the gain that is lost without it
    ci95: tuple[float, float] | None = None

    def in_words(self) -> str:
        if self.worth is None or not self.ci95:
            said = {"needed": "the rest fails without it", "dropped": "dropped"}
            return said.get(self.fate, "not weighed")
        low, high = (f"{round(100 * each)}%" for each in self.ci95)
        spread = "" if low == high else f" (95% interval {low} to {high})"
        return f"{round(100 * self.worth)}% of the gain{spread}"


@dataclass(frozen=True)
class Pruning:
    winner: int
    allowance: float  # the share of the gain that could be given up, in all
    lines_before: tuple[int, int]  # added and removed
    lines_after: tuple[int, int]
    changes: list[Change]
    generation: int | None = None  # that holds what remains, if anything was dropped
    stopped_because: str | None = None

    @property
    def remaining(self) -> list[Change]:
        return [change for change in self.changes if change.fate != "dropped"]

    def as_json(self) -> Json:
        return asdict(self)

    def lines(self) -> Iterator[str]:
        before, after = (f"+{a} -{b}" for a, b in (self.lines_before, self.lines_after))
        dropped = [change.name for change in self.changes if change.fate == "dropped"]
        if dropped:
            yield (
                f"Pruning took generation {self.winner}'s diff from {before} to {after} lines, and "
                f"could give up {100 * self.allowance:g}% of its gain. "
                f"Dropped: {'; '.join(dropped)}."
            )
        else:
            yield f"Pruning dropped nothing from generation {self.winner}'s {before} lines."
        for change in self.remaining:
            yield f"  {change.name} (+{change.added} -{change.removed}): {change.in_words()}"
        if self.stopped_because:
            yield f"Pruning stopped, since {self.stopped_because}."
