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


class Record(NamedTuple):
    """What one line has come to."""

    gains: list[int]  # the children that were its best so far. In a new line, any that works is.
    children: int
    waited: int  # children since its last gain
    is_spent: bool  # whether one of those had an editor that was out of ideas

    def has_stalled(self, waits: float) -> bool:
        usual = (self.children - self.waited + FIRST_WAIT) / (len(self.gains) + 1)
        return self.is_spent or self.waited >= waits * usual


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
        if not (leading := self._record_of(main)).has_stalled(WAITS_OF_THE_LEADER):
            return Move(leader)
        if not leading.is_spent and self._line_of[self._edits[-1].id] != main:
            return Move(leader)  # It keeps every other turn, since the stall may be bad luck.
        if latest != main and (other := self._record_of(latest)).gains:
            if not other.has_stalled(WAITS_OF_ANOTHER):
                return Move(other.gains[-1])
            if all(each.partner != other.gains[-1] for each in self._edits):
                return Move(leader, partner=other.gains[-1])
        return Move(0, starts_a_line=True)

    def _record_of(self, line: int) -> Record:
        members = [g for g in self._edits if self._line_of[g.id] == line and g.id in self._nodes]
        best, gains = self._nodes[0].standing if line == 0 else (), []
        for node in (self._nodes[each.id] for each in members):
            if node.is_fit and node.standing > best:
                best = node.standing
                gains.append(node.id)
        waiting = [each for each in members if each.id > max(gains, default=0)]
        is_spent = any(each.is_out_of_ideas and each.id >= self._since for each in waiting)
        return Record(gains, len(members), len(waiting), is_spent)
