"""Choose a specialist for a piece of work, and remember what was asked before."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.settings.schema import Positive, Strict, read_yaml, validated
from regraft.studio.consensus import jaccard
from regraft.studio.library import as_lines, now, read_lines
from regraft.studio.specialist import NAME

UNRATED = 3  # of 5
MOST_RECALLED, RELATED_FROM = 3, 0.15


class Weights(Strict):
    """routing.yaml, in the agents folder."""

    match: float = Field(default=0.40, ge=0)
    recency: float = Field(default=0.35, ge=0)
    feedback: float = Field(default=0.25, ge=0)
    half_life: Positive = 3  # requests, after which a specialist's recency has halved

    @classmethod
    def of(cls, folder: Path) -> "Weights":
        path = folder / "routing.yaml"
        return validated(cls, read_yaml(path), str(path)) if path.exists() else cls()


class Turn(BaseModel):
    time: str = Field(default_factory=now)
    request: str
    answer: str
    specialists: list[str]
    files: str = ""  # a digest of the files that were handed over


class Thread:
    def __init__(self, folder: Path, name: str) -> None:
        if not re.fullmatch(NAME, name):
            raise InputError(f"{name!r} will not do as a thread's name. Use a-z, 0-9, - and _.")
        self.path = folder / ".threads" / f"{name}.jsonl"
        self.turns = read_lines(self.path, Turn)

    def recall(self, request: str, files: str, with_last: bool) -> list[Turn]:
        """Find the turns that share the most words with the request, oldest first.

        An answer about other files is not recalled, since a model would copy it.
        """
        shared = [
            jaccard(_words(request), _words(turn.request)) if turn.files == files else 0
            for turn in self.turns
        ]
        # "And for 48 months?" shares no word with what it follows, and hands over no file again.
        if with_last and shared and files in ("", self.turns[-1].files):
            shared[-1] = 1
        best = sorted(range(len(shared)), key=lambda n: (-shared[n], -n))[:MOST_RECALLED]
        return [self.turns[n] for n in sorted(best) if shared[n] >= RELATED_FROM]

    def add(self, turn: Turn) -> None:
        before = self.path.read_bytes() if self.path.exists() else b""
        write_atomically(self.path, before + as_lines([turn]).data)


class Bid(NamedTuple):
    name: str
    match: float
    recency: float
    feedback: float
    total: float


def bids(
    tags: Sequence[str],
    capabilities: dict[str, Sequence[str]],
    turns: list[Turn],
    rating: Callable[[str], float | None],
    weights: Weights,
) -> list[Bid]:
    """Return the bids of the specialists that match at all, the best first.

    A tie keeps the order given.
    """
    found, closest = [], _closest(tags, capabilities)
    for name, own in capabilities.items():
        if match := len(set(tags) & set(own)) / max(len(set(tags)), 1):
            ages = [age for age, turn in enumerate(reversed(turns)) if name in turn.specialists]
            recency = 0.5 ** (ages[0] / weights.half_life) if ages and name in closest else 0.0
            feedback = ((rating(name) or UNRATED) - 1) / 4
            total = weights.match * match + weights.recency * recency + weights.feedback * feedback
            found.append(Bid(name, match, recency, feedback, total))
    return sorted(found, key=lambda bid: -bid.total)


def _closest(tags: Sequence[str], capabilities: dict[str, Sequence[str]]) -> list[str]:
    """Return those that the work's rarest tag names: as their main capability, if it is anybody's.

    Recency counts only among these, so that a broad tag draws no work away from them.
    """
    holders = [[name for name, own in capabilities.items() if tag in own] for tag in tags]
    held = [pair for pair in zip(tags, holders, strict=True) if pair[1]]
    tag, names = min(held, key=lambda pair: len(pair[1]), default=("", []))
    return [name for name in names if capabilities[name][0] == tag] or names


def _words(text: str) -> list[str]:
    return re.findall(r"\w{4,}", text.lower())
