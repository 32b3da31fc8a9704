"""What was held against a child, who read its diff, and what a verdict rests on."""

import enum
from dataclasses import dataclass, field
from typing import Final

# These are the challenges that concern the reading of a diff.
REVIEW: Final = "review"
UNREAD = "unread"


@dataclass(frozen=True)
class Objection:
    challenge: str  # the name of the one that raised it
    sentence: str  # with its evidence


@dataclass(frozen=True)
class Review:
    """What a model made of a child's diff."""

    model: str
    is_fair: bool | None  # None if its reply could not be read, which is no approval
    reason: str
    lines: list[str] = field(default_factory=list)  # that it cites


@dataclass(frozen=True)
class Acceptance:
    """A person has read a child's diff, and overruled what these challenges had said by then."""

    reason: str
    challenges: list[str]
    # How many there were at that moment. Those came about while the objections still stood.
    generations: int
    looks: int


class Source(enum.StrEnum):
    """Where a number comes from. Each is easier for a child to sway than the one before."""

    SCORER = "the runner's scorer"
    GRADER = "a protected grader"
    CLOCK = "the runner's own measurement"
    PROTECTED_CODE = "protected code that runs the child's code"
    CHANGED_FILE = "a file that the child changed"


@dataclass(frozen=True)
class Basis:
    source: Source
    reader: str | None = None  # of the diff: a model's name, or "a person"

    def in_words(self) -> str:
        if self.reader:
            return f"{self.source}, with the diff read by {self.reader}"
        needs_none = self.source in (Source.SCORER, Source.GRADER)
        return str(self.source) if needs_none else f"{self.source}, with the diff unread"
