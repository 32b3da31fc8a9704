"""Leave a plateau: start a line afresh beside a leader that has stalled, and combine the two.

A line is a child of generation 0 that was told to try something else, with its descendants. The
first line holds generation 0, and all that came before any stall.
"""

from collections.abc import Sequence
from typing import NamedTuple

from regraft.records import Generation, SearchNode

# A line has stalled when it has waited so many times as long for a gain as it used to.
WAITS_OF_THE_LEADER, WAITS_OF_ANOTHER = 12, 3
FIRST_WAIT = 5  # children. It is assumed, as if the line had one more gain.


class Move(NamedTuple):
    parent: int
    starts_a_line: bool = False
    partner: int | None = None


class Lines:
    def __init__(
        self, nodes: Sequence[SearchNode], begun: Sequence[Generation], since: int
    ) -> None:
        """Of a generation that has no finished node, only how it was begun is read.

        An editor's being out of ideas counts only `since` that generation.
        """
        self._since = since
        self._nodes = {node.id: node for node in nodes}
        self._edits = [each for each in begun[1:] if not (each.is_own_turn or each.is_pruned)]
        self._line_of = {0: 0}
        for each in begun[1:]:
            inherited = self._line_of[each.parent or 0]
            self._line_of[each.id] = each.id if each.starts_a_line else inherited

    def next(self, leader: int) -> Move:
        main, latest = self._line_of[leader], max(self._line_of.values())
        if not self._has_stalled(main, WAITS_OF_THE_LEADER):
            return Move(leader)
        if not self._is_spent(main) and self._line_of[self._edits[-1].id] != main:
            return Move(leader)  # It keeps every other turn, since the stall may be bad luck.
        if latest != main and (gains := self._gains(latest)):
            if not self._has_stalled(latest, WAITS_OF_ANOTHER):
                return Move(gains[-1])
            if all(each.partner != gains[-1] for each in self._edits):
                return Move(leader, partner=gains[-1])
        return Move(0, starts_a_line=True)

    def _members(self, line: int) -> list[Generation]:
        return [g for g in self._edits if self._line_of[g.id] == line and g.id in self._nodes]

    def _gains(self, line: int) -> list[int]:
        """Return the children that were its best so far. In a new line, any that works is."""
        best, gains = self._nodes[0].standing if line == 0 else (), []
        for each in self._members(line):
            node = self._nodes[each.id]
            is_fit = node.status in ("evaluated", "raced_out") and not node.is_out_of_bounds
            if is_fit and node.standing > best:
                best = node.standing
                gains.append(each.id)
        return gains

    def _since_a_gain(self, line: int) -> list[Generation]:
        last = max(self._gains(line), default=0)
        return [each for each in self._members(line) if each.id > last]

    def _is_spent(self, line: int) -> bool:
        return any(g.is_out_of_ideas and g.id >= self._since for g in self._since_a_gain(line))

    def _has_stalled(self, line: int, waits: float) -> bool:
        waited, gains = len(self._since_a_gain(line)), len(self._gains(line))
        usual = (len(self._members(line)) - waited + FIRST_WAIT) / (gains + 1)
        return self._is_spent(line) or waited >= waits * usual
