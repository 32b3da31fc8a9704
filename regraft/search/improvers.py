"""Choose an improver by the record of its edits.

An edit's outcome is evidence about the improver that made it. A child's own score is none about
the improver that it holds. The choice is a search, and proves nothing: `regraft audit` does that.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

from regraft.progress.figures import counted, some_of
from regraft.records import Generation, SearchNode
from regraft.search.lookup import ancestry
from regraft.stats.skill import Line, Observation, Skill, skills_of

HOPE, CAUTION = 0.15, 0.3  # standard deviations, to earn a turn and to be named the best
BLAME = {"suspect": -1.0, "failed": -0.5}  # Any other edit that gains nothing earns 0.
WEIGHT_OF_A_SELF_EDIT = 0.3  # It gained nothing, but it did not try to.
LATEST_EDITS = 300  # that count, which bounds the time that a choice takes
FAILURES_BEFORE_A_TURN, GENERATIONS_BETWEEN_TURNS = 4, 8
# The improver of any other child may not start, or is part of an edit that somebody refused.
SOUND = ("evaluated", "raced_out", "self_edit")


class Standing(NamedTuple):
    """An improver's record. Its own turns and its fresh starts are not among its edits."""

    id: int
    edits: int
    gains: int
    suspects: int
    tokens: int

    def line(self, generations: Sequence[Generation]) -> str:
        holder = generations[self.id]
        origin = f"improver {holder.given_improver} with {some_of(holder.self_edit)} changed"
        name = f"Improver {self.id} ({origin if self.id else 'the first'})"
        if not self.edits:
            return f"{name}: no edits"
        parts = [f"{counted(self.gains, 'gain')} in {counted(self.edits, 'edit')}"]
        parts += [f"{self.suspects} suspect"] if self.suspects else []
        parts += [f"{self.tokens // self.edits:,} tokens an edit"] if self.tokens else []
        return f"{name}: {', '.join(parts)}"


class Improvers:
    def __init__(self, nodes: Sequence[SearchNode], begun: Sequence[Generation]) -> None:
        """Of a generation that has no finished node, only who makes it is read."""
        self.nodes, self.begun = {n.id: n for n in nodes if n.status != "pending"}, begun
        self.finished = [each for each in begun if each.id in self.nodes]

    @cached_property
    def candidates(self) -> list[int]:
        recent = self.begun[-LATEST_EDITS:]
        active = {each.id for each in recent} | {each.improver for each in recent}
        new = [g.id for g in self.finished if g.self_edit and self.nodes[g.id].status in SOUND]
        return [0, *(number for number in new if number in active)]

    @cached_property
    def skills(self) -> dict[int, Skill]:
        edits = filter(self._counts, self.begun[-LATEST_EDITS:])
        observations = list(map(self._observation, edits))
        skills = skills_of(list(map(self._line_of, self.candidates)), observations)
        return dict(zip(self.candidates, skills, strict=True))

    def next(self) -> int:
        """An improver is given turns while it might be the best."""
        return self._highest(self.candidates, lambda skill: skill.mean + HOPE * skill.doubt)

    def best(self) -> int:
        """Return the one to carry to other work. It has made an edit, unless it is the first."""
        tried = [number for number in self.candidates if not number or self.edits_of(number)]
        return self._highest(tried, lambda skill: skill.mean - CAUTION * skill.doubt)

    def most_promising(self) -> int:
        """Return the best of those that are not the first, or 0 if there is none."""
        return self.best() or self._highest(self.candidates[1:] or [0], lambda skill: skill.mean)

    def standings(self) -> list[Standing]:
        """Return the record of each that has edited, or could."""
        made = {each.improver for each in self.finished if each.improver is not None}
        found = []
        for number in sorted({*self.candidates, *made}):
            edits = self.edits_of(number)
            gains, tokens = sum(map(self.has_gained, edits)), sum(e.edit_tokens for e in edits)
            suspects = sum(self.nodes[each.id].status == "suspect" for each in edits)
            found.append(Standing(number, len(edits), gains, suspects, tokens))
        return found

    def line_to(self, improver: int) -> Line:
        """Return it with its earlier versions, the first among them."""
        return self._line_of(improver) | {0}

    def edits_of(self, improver: int) -> list[Generation]:
        return [each for each in self.finished if each.improver == improver and _is_a_trial(each)]

    def has_gained(self, child: Generation) -> bool:
        """A gain on training rows alone may be a special case, and does not count."""
        own, parent = (
            self.nodes[n]._replace(training_gain=0) for n in (child.id, child.parent or 0)
        )
        return own.is_fit and own.standing > parent.standing

    def is_due_a_turn(self, improver: int) -> bool:
        """Say whether it is to edit itself. Each turn that came to nothing doubles the wait."""
        turns = [each for each in self.begun if each.is_own_turn]
        if any(turn.id not in self.nodes for turn in turns):
            return False
        fruitful = max((t.id for t in turns if self.nodes[t.id].status in SOUND), default=0)
        patience = 1 << sum(turn.id > fruitful for turn in turns)
        last_turn = max((turn.id for turn in turns), default=0)
        edits = [each for each in self.edits_of(improver) if each.id > last_turn]
        latest = edits[-patience * FAILURES_BEFORE_A_TURN :]
        if len(latest) == patience * FAILURES_BEFORE_A_TURN and not any(
            map(self.has_gained, latest)
        ):
            return True
        quiet = len(self.begun) - 1 - max(last_turn, *self.candidates)
        return bool(edits) and quiet >= patience * GENERATIONS_BETWEEN_TURNS

    def _counts(self, child: Generation) -> bool:
        """That a child could not be scored is no fault of its improver's."""
        node = self.nodes.get(child.id)
        return _is_a_trial(child) and not (node and node.status == "unscored")

    def _observation(self, child: Generation) -> Observation:
        parents = frozenset(each.id for each in ancestry(self.begun, child.parent or 0)[1:])
        seen = Observation(self._line_of(child.improver or 0), parents, None)
        if not (node := self.nodes.get(child.id)):
            return seen
        if self.has_gained(child):
            return seen._replace(credit=2 / (1 + self._dearness(child)))
        weight = WEIGHT_OF_A_SELF_EDIT if node.status == "self_edit" else 1.0
        return seen._replace(credit=BLAME.get(node.status, 0.0), weight=weight)

    def _dearness(self, child: Generation) -> float:
        """Return its edit's tokens over the usual number, in whole doublings.

        Briefings grow as a run goes on, so a smaller difference says little. Measuring a child is
        taken to cost as much as a usual edit: a gain at twice the tokens earns two thirds.
        """
        ratio = (1 + child.edit_tokens) / (1 + self._usual_tokens)
        return math.pow(2, math.trunc(math.log2(ratio)))

    @cached_property
    def _usual_tokens(self) -> float:
        edits = [g for g in self.finished if g.improver is not None and not g.is_own_turn]
        return median(each.edit_tokens for each in edits)

    def _line_of(self, improver: int) -> Line:
        line = set()
        while improver:
            line.add(improver)
            improver = self.begun[improver].given_improver
        return frozenset(line)

    def _highest(self, among: Sequence[int], worth: Callable[[Skill], float]) -> int:
        return max(among, key=lambda number: worth(self.skills[number])) if among[1:] else among[0]


def _is_a_trial(child: Generation) -> bool:
    """A fresh start beats generation 0 with what the archive already knows, whoever makes it."""
    return child.improver is not None and not (child.is_own_turn or child.starts_a_line)
