"""Hold back enough of each budget, during the search, to score a winner on the test split."""

import math
from typing import Any, NamedTuple

from regraft.evaluation import scores
from regraft.evaluation.lab import Lab
from regraft.gateway.budget import Amount
from regraft.loop.lineage import Lineage
from regraft.records import Result

MARGIN = 1.25
SPARE_SECONDS = 3  # to start sandboxes and write the report


class _Price(NamedTuple):
    """Of one task."""

    dollars: float
    tokens: float
    seconds: float


class Reserve:
    """Covers generation 0 and the dearest of the leader and the children now being scored."""

    def __init__(self, lab: Lab, lineage: Lineage) -> None:
        self.lab, self.lineage = lab, lineage
        self.seconds = 0.0
        self._running: dict[int, _Price] = {}
        self._released = False
        self._update()

    def may_win(self, generation: int, results: list[Result]) -> None:
        self._running[generation] = self._price(scores.report(self.lab.rows["val"], results))
        self._update()

    def finished(self, generation: int) -> None:
        self._running.pop(generation, None)
        self._update()

    def release(self) -> None:
        self._released = True
        self.seconds, self.lab.gateway.budget.held_back = 0.0, Amount()

    def _update(self) -> None:
        if self._released or 0 not in self.lineage.nodes:
            return
        settings, gateway = self.lab.settings, self.lab.gateway
        first, leader = (
            self._price(self.lineage.generations[n].facts) for n in (0, self.lineage.leader().id)
        )
        dearest = map(max, zip(leader, first, *self._running.values(), strict=True))
        each = _Price(*(MARGIN * (a + b) for a, b in zip(first, dearest, strict=True)))
        attempts = len(self.lab.rows["test"]) * settings.repeats
        judging = gateway.record.mean_cost("judge/")
        # The last call must fit at its worst case too.
        longest = max(self.lab.rows["test"], key=lambda row: len(row.input)).input
        request = {"messages": longest, "max_tokens": gateway.models["task"].max_tokens}
        tokens, dollars = gateway.worst_case(gateway.models["task"], request)
        gateway.budget.held_back = Amount(
            attempts * (each.dollars + 2 * MARGIN * judging.budget) + (dollars or 0),
            attempts * (each.tokens + 2 * MARGIN * judging.token_budget) + tokens,
        )
        at_once = min(settings.parallel_tasks, gateway.calls_at_once("task"))
        self.seconds = math.ceil(attempts / at_once) * each.seconds + SPARE_SECONDS

    @staticmethod
    def _price(facts: dict[str, Any]) -> _Price:
        return _Price(
            facts["cost_per_task"] or 0, facts["tokens_per_task"], facts["seconds_per_task"]
        )
