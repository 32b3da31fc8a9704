"""Choose which of a winner's ideas to drop. The measuring is somebody else's."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from regraft.stats.intervals import Difference
from regraft.workspace.ideas import Idea, Ideas

CLEAR = 0.7  # of a 95% interval's half width, which leaves about one chance in ten
MOST_LOOSE_PARTS = 12  # that are tried, the largest first


@dataclass
class Selection:
    """Each candidate is held against the whole winner, so small losses cannot add up unseen."""

    ideas: Ideas
    kept: list[Idea]
    dropped: list[Idea] = field(default_factory=list)

    async def thin_out(self, is_as_good: Callable[[list[Idea]], Awaitable[bool | None]]) -> None:
        """`is_as_good` gives None if the candidate does not work. An error leaves a sound state."""
        waiting = self._largest_first(self.kept)
        while waiting:
            before, needed = len(self.dropped), []
            for idea in waiting:
                rest = [other for other in self.kept if other != idea]
                if rest and (found := await is_as_good(rest)):
                    self.kept, self.dropped = rest, [*self.dropped, idea]
                elif rest and found is None:
                    needed.append(idea)
            waiting = needed if self.dropped[before:] else []  # What needed them may be gone.
        parts = [part for idea in self.kept for part in self.ideas.loose_parts(idea)]
        for part in self._largest_first(parts)[:MOST_LOOSE_PARTS]:
            rest = [self.ideas.without(idea, part) if part <= idea else idea for idea in self.kept]
            if all(rest) and await is_as_good(rest):
                self.kept, self.dropped = rest, [*self.dropped, part]

    def _largest_first(self, ideas: Sequence[Idea]) -> list[Idea]:
        """Of two ways to the same gain, the shorter then remains."""
        return sorted(ideas, key=lambda idea: -sum(self.ideas.size([idea])))


def is_clear(loss: Difference, allowed: float) -> bool:
    """Say whether more pairs of attempts are unlikely to move the estimate across `allowed`."""
    return abs(loss.delta - allowed) >= CLEAR * (loss.high - loss.delta)
