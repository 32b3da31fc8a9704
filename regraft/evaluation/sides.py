"""Take one agent, or the two sides of a verdict, through a list of tasks."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from regraft.domains.base import EvaluationSettings
from regraft.execution.concurrency import gather_or_cancel
from regraft.execution.seeds import rng_for
from regraft.files.tree import Tree
from regraft.gateway.step import RecordedTime
from regraft.records import Result, Row, Split
from regraft.records.artifacts import KeptAttempt
from regraft.records.metric import Form

Place = tuple[int, int]  # a task's position, and the number of the repeat


class ResultStore(Protocol):
    """Where results are kept, so that an evaluation can be taken up again."""

    def results(self, generation: int, split: Split) -> list[Result]: ...

    def save_results(self, split: Split, results: Iterable[tuple[int, Result]]) -> None: ...

    def attachment(self, digest: str) -> bytes: ...

    def keep_if_best(self, attempt: KeptAttempt, files: Tree) -> None: ...

    def kept_attempts(self) -> dict[int, KeptAttempt]: ...

    def kept_files(self, generation: int) -> Tree: ...

    def kept_seeds(self) -> list[int] | None: ...

    def printed_forms(self, commands: str) -> dict[str, Form]: ...

    def save_printed_forms(self, commands: str, forms: dict[str, Form]) -> None: ...


class Attempt(NamedTuple):
    result: Result
    deserves_retry: bool


class Side(Protocol):
    """One generation, ready to attempt the tasks of a split."""

    generation: int
    split: Split
    rows: Sequence[Row]
    done: dict[Place, Result]
    settings: EvaluationSettings
    store: ResultStore | None
    task_slots: asyncio.Semaphore

    async def attempt(self, position: int, repeat: int, recorded_time: RecordedTime) -> Attempt: ...

    def forget_replies(self, position: int, repeat: int) -> None: ...

    def report(self, result: Result, done: int, planned: int, mean: float) -> None: ...


async def measure_together(
    sides: Sequence[Side],
    positions: Sequence[int],
    attempt_set: int = 0,
    retry_unscored: bool = False,
) -> list[list[Result]]:
    """Return each side's results on the tasks at these positions.

    The sides meet the same conditions. They attempt each task at the same time, and their results
    are stored as one. If either may have had bad luck, both try again once the others are done.
    """
    rows, settings = sides[0].rows, sides[0].settings
    repeats = 1 if sides[0].split == "train" else settings.repeats
    numbers = range(attempt_set * repeats, (attempt_set + 1) * repeats)
    wanted = [(p, r) for p in positions for r in numbers]
    planned = len(wanted) if sides[0].split == "train" else len(rows) * repeats
    missing = [place for place in wanted if any(place not in side.done for side in sides)]
    unscored = [place for place in wanted if retry_unscored and _is_unscored(sides, place)]
    measuring = _Measuring(sides, set(wanted).difference(missing, unscored), planned)
    # After a resume, one side's replies may be old ones, from a model that has changed since.
    unlucky = await measuring.attempt_all(missing, afresh=len(sides) > 1, is_last_try=False)
    await measuring.attempt_all(sorted(unlucky + unscored), afresh=True, is_last_try=True)
    return [[side.done[place] for place in wanted] for side in sides]


def _is_unscored(sides: Sequence[Side], place: Place) -> bool:
    """In a verdict, an attempt that the winner alone failed stands.

    Trying it until it works would hide that the winner can fail.
    """
    results = [side.done[place] for side in sides if place in side.done]
    if sides[0].split == "test" and any(result.gave_no_number for result in results):
        return results[0].gave_no_number
    return any(result.score is None for result in results)


class _Measuring:
    def __init__(self, sides: Sequence[Side], finished: set[Place], planned: int) -> None:
        self.sides, self.settings, self.split = sides, sides[0].settings, sides[0].split
        self.planned, self.finished = planned, len(finished)
        self.totals = [sum(side.done[place].score or 0 for place in finished) for side in sides]

    async def attempt_all(
        self, places: list[Place], *, afresh: bool, is_last_try: bool
    ) -> list[Place]:
        """Return the places that deserve another try, of which nothing is stored."""
        queue, unlucky = iter(places), []

        async def work() -> None:
            for place in queue:
                if afresh:
                    for side in self.sides:
                        side.forget_replies(*place)
                attempts = await self._attempt(place)
                if not is_last_try and any(attempt.deserves_retry for attempt in attempts):
                    unlucky.append(place)
                else:
                    self._keep(place, [attempt.result for attempt in attempts])

        await gather_or_cancel(work() for _ in places[: self.settings.parallel_tasks])
        return unlucky

    async def _attempt(self, place: Place) -> list[Attempt]:
        """Chance decides which side starts first, so that no drift or bad spell favours one."""
        order = list(self.sides)
        rng_for(self.settings.seed, place, "order").shuffle(order)

        async def attempt(side: Side) -> Attempt:
            async with side.task_slots:
                return await side.attempt(*place, "real" if len(order) > 1 else "counted")

        attempts = await gather_or_cancel(map(attempt, order))
        return [attempts[order.index(side)] for side in self.sides]

    def _keep(self, place: Place, results: list[Result]) -> None:
        if store := self.sides[0].store:
            generations = [side.generation for side in self.sides]
            store.save_results(self.split, zip(generations, results, strict=True))
        self.finished += 1
        for number, (side, result) in enumerate(zip(self.sides, results, strict=True)):
            side.done[place] = result
            self.totals[number] += result.score or 0
            side.report(result, self.finished, self.planned, self.totals[number] / self.finished)
