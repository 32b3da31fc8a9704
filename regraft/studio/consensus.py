"""Who sits on a panel of critics, and what comes of their points. No model is involved."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from regraft.studio.specialist import Specialist

ALWAYS_SITS = "prompt-critic"
RELEVANT_FROM, EXCLUDED_ABOVE = 0.15, 0.35
SEATS = {"relevant": 2, "objective": 1}
DOUBLE_FROM = 4.5
AGREEMENT = 2
PRECEDENCE = ("design", "domain", "user")

Topic = Literal["clarity", "accuracy", "examples", "format", "scope", "length", "safety"]
Action = Literal["add", "rewrite", "remove", "keep"]


class Seat(NamedTuple):
    critic: Specialist
    standing: str  # "design", "relevant" or "objective"
    weight: int


@dataclass(frozen=True)
class Point:
    voice: str
    kind: str  # one of PRECEDENCE
    weight: int
    topic: Topic
    action: Action
    suggestion: str
    safety_veto: bool = False


class Decision(NamedTuple):
    points: list[Point]  # that agree
    fate: Literal["act", "evaluate", "keep", "overruled"]

    def __str__(self) -> str:
        first, suggestions = self.points[0], dict.fromkeys(p.suggestion for p in self.points)
        return f"{first.action} ({first.topic}): {' '.join(suggestions)}"


def jaccard(one: Iterable[str], other: Iterable[str]) -> float:
    one, other = set(one), set(other)
    return len(one & other) / (len(one | other) or 1)


def standing(similarity: float) -> str:
    """A critic too like the agent would share its blind spots."""
    if similarity > EXCLUDED_ABOVE:
        return "excluded"
    return "relevant" if similarity >= RELEVANT_FROM else "objective"


def choose_panel(
    agent: Specialist, others: list[Specialist], rating: Callable[[str], float | None]
) -> list[Seat]:
    panel: list[Seat] = []
    for critic in sorted(
        others, key=lambda c: (c.name != ALWAYS_SITS, -(rating(c.name) or 3), c.name)
    ):
        place = (
            "design"
            if critic.name == ALWAYS_SITS
            else standing(jaccard(agent.capabilities, critic.capabilities))
        )
        free = sum(seat.standing == place for seat in panel) < SEATS.get(place, 0)
        if place == "design" or (free and critic.name != agent.name):
            panel.append(Seat(critic, place, 2 if (rating(critic.name) or 0) >= DOUBLE_FROM else 1))
    return panel


def conflicts(points: list[Point]) -> list[list[Point]]:
    """Return the points of each topic on which voices want things that exclude each other."""
    return [
        own
        for own in _grouped(points, lambda point: point.topic)
        if any(a.voice != b.voice and _opposed(a, b) for a in own for b in own)
    ]


def decide(points: list[Point]) -> list[Decision]:
    decisions: list[Decision] = []
    for camp in sorted(_grouped(points, lambda point: (point.topic, point.action)), key=_rank):
        standing_points = [d.points[0] for d in decisions if d.fate != "overruled"]
        if any(
            other.topic == camp[0].topic and _opposed(other, camp[0]) for other in standing_points
        ):
            decisions.append(Decision(camp, "overruled"))
        elif camp[0].action == "keep":
            decisions.append(Decision(camp, "keep"))
        else:
            settled = _weight(camp) >= AGREEMENT or any(point.safety_veto for point in camp)
            decisions.append(Decision(camp, "act" if settled else "evaluate"))
    return decisions


def _rank(camp: list[Point]) -> tuple[bool, int, int]:
    veto = any(point.safety_veto for point in camp)
    return not veto, min(PRECEDENCE.index(point.kind) for point in camp), -_weight(camp)


def _weight(camp: list[Point]) -> int:
    """A voice counts once, however often it makes its point."""
    return sum({point.voice: point.weight for point in camp}.values())


def _opposed(one: Point, other: Point) -> bool:
    return one.action != other.action and {one.action, other.action} != {"add", "rewrite"}


def _grouped(points: list[Point], key: Callable[[Point], object]) -> list[list[Point]]:
    groups = defaultdict(list)
    for point in points:
        groups[key(point)].append(point)
    return list(groups.values())
