"""A whole run: search until the generations or a budget are used up, then test the winner."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from regraft.archive.directory import RunDirectory
from regraft.errors import OutOfBudget, Stopped, TooManyUnscored
from regraft.evaluation.evaluator import Evaluator
from regraft.evaluation.scores import latest_set
from regraft.execution.concurrency import gather_or_cancel
from regraft.loop.affordability import Affordability
from regraft.loop.commands.first_attempt import try_the_commands
from regraft.loop.first_tasks import greet_the_meta_model, try_generation_0
from regraft.loop.generation import GenerationBuilder
from regraft.loop.reserve import Reserve
from regraft.proposers.base import Proposer
from regraft.records import Result
from regraft.records.verdict import HoldoutTest
from regraft.search.lookup import current_test
from regraft.search.metric import search_for
from regraft.search.verdict import next_comparison

T = TypeVar("T")
TICK = 0.25  # seconds
FAILED_EDITS = 5


class Runner:
    def __init__(
        self, run: RunDirectory, proposer: Proposer, evaluator: Evaluator, began: float
    ) -> None:
        self.store, self.settings, self.rows = run.store, run.settings, run.rows
        self.gateway, self.progress = evaluator.gateway, evaluator.progress
        self.affordability = Affordability(run, self.gateway)
        self.search = search_for(run.settings, run.rows, began_in_format_1=run.began_in_format_1)
        self.search.generations = self.store.generations()
        for generation in self.search.generations:
            if generation.status != "pending":
                self.search.finish(generation, self.store.results(generation.id, "val"))
        self._began = began - self.store.note("seconds", 0.0)
        self.reserve = Reserve(run, self.gateway, self.search, self._began)
        self.builder = GenerationBuilder(run, self.search, proposer, evaluator, self.reserve)
        self.measurer = self.builder.measurer
        self._test_ends: float | None = None  # by estimate
        self._pace = (time.monotonic(), len(self.search.nodes))  # when, and with how many done

    async def run(self) -> None:
        """A manual run's search does not end here, but with `regraft finish`."""
        if 0 not in self.search.nodes and len(self.search.generations) == 1:
            await self.in_time(self.try_things_out)
        if not self.store.note("search_ended_by"):
            if self.settings.manual:
                return await self.in_time(self._search)
            try:
                await self.in_time(self._search)
                if setting := self.builder.ended_by:
                    value = getattr(self.settings, setting)
                    self.progress.say(f"--{setting} {value:g} is reached. The search ends here.")
                self.store.set_notes(search_ended_by=setting or "generations")
            except OutOfBudget as spent:
                if 0 not in self.search.nodes:
                    raise
                self.progress.say(f"{spent} The search ends here.")
                for generation in self.search.generations:
                    if generation.status == "pending":
                        self.progress.say(
                            f"Generation {generation.id} is unfinished. To go on with it, resume "
                            f"the run with a higher {spent.flag}."
                        )
                self.store.set_notes(search_ended_by=spent.cap)
        number = await self._name_the_winner()
        self._test_ends = time.monotonic() + self.reserve.seconds
        self.reserve.release()
        if not self.store.holdout_tests()[number].verdict:
            await self.in_time(lambda: self._test(number))

    async def try_things_out(self) -> None:
        self.affordability.check_before_spending(self.progress)
        first_try = try_the_commands if self.settings.optimized_metric else try_generation_0
        results = await first_try(self.measurer)
        self.affordability.check_after_trial(results)
        if self.settings.generations:
            await greet_the_meta_model(self.gateway, results)

    async def _search(self) -> None:
        numbers = range((self.settings.generations or 0) + 1)
        queue = (number for number in numbers if number not in self.search.nodes)

        async def work() -> None:
            for number in queue:
                try:
                    await self.builder.make_generation(number)
                except OutOfBudget as error:
                    return await self.builder.abandon(number, error)
                self._stop_if_the_editor_is_broken(number)
                if number not in self.search.nodes:  # The search has ended before it.
                    return

        await gather_or_cancel(work() for _ in range(self.settings.parallel_children))
        if self.builder.abandoned:
            raise next(iter(self.builder.abandoned.values()))

    def _stop_if_the_editor_is_broken(self, number: int) -> None:
        """A long run would otherwise spend all its generations or its time on the same error."""
        if not 0 < number < (self.settings.generations or 0) or number % FAILED_EDITS:
            return
        children = self.search.generations[1 : number + 1]
        if len(children) == number and all(child.status == "failed" for child in children):
            raise Stopped(
                f"All {number} edits so far have failed. In the last, {children[-1].reason}\n"
                "Check --meta-command or the meta agent."
            )

    async def _name_the_winner(self) -> int:
        """Return the number of the winner's test, which is a new one if the search went on."""
        tests, searched = self.store.holdout_tests(), sorted(self.search.nodes)
        if current_test(self.search.generations, tests):
            return len(tests) - 1
        best, confirmed = await self.search.winner(None), False

        async def run_again(finalist: int, count: int) -> list[Result]:
            self.reserve.may_win(finalist, self.store.results(finalist, "val"))
            return await self.measurer.measure(finalist, "val", count, attempt_set=1)

        async def confirm() -> None:
            nonlocal best, confirmed
            best = await self.search.winner(run_again)
            confirmed = True

        with contextlib.suppress(OutOfBudget):
            await self.in_time(confirm)
        test = HoldoutTest(searched, best, confirmed, None, self._unused_attempt_set())
        if (
            tests
            and tests[-1].superseded
            and tests[-1].best == best
            and tests[-1].attempt_set is not None
        ):
            # Only the scorer is new, and the answers that these two gave have been scored again.
            test = test._replace(attempt_set=tests[-1].attempt_set)
        self.store.save_holdout_test(len(tests), test)
        return len(tests)

    async def _test(self, number: int) -> None:
        *earlier, test = self.store.holdout_tests()
        if (attempt_set := test.attempt_set) is None:  # Format 1 began it, one side at a time.
            attempt_set = self._unused_attempt_set()
            self.store.save_holdout_test(number, test := test._replace(attempt_set=attempt_set))
        baseline, best = await self.measurer.test(test.best, attempt_set)
        try:
            verdict = self.search.verdict(self.rows, baseline, best, next_comparison(earlier))
        except TooManyUnscored as error:  # The run has its winner, and ends with this reason.
            self.store.set_notes(no_verdict=str(error))
        else:
            self.store.save_holdout_test(number, test._replace(verdict=verdict))

    def _unused_attempt_set(self) -> int:
        tests = self.store.holdout_tests()
        taken = [test.attempt_set for test in tests if test.attempt_set is not None]
        return 1 + max([latest_set(self.store.results(0, "test"), self.settings.repeats), *taken])

    async def in_time(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do the work, and meanwhile keep the clock, the display and the time budget."""
        task = asyncio.ensure_future(work())
        try:
            while not task.done():
                self.store.set_notes(seconds=time.monotonic() - self._began)
                left = self.reserve.seconds_left()
                if left is not None and left <= self.reserve.seconds:
                    raise OutOfBudget("time_budget")
                gateway = self.gateway
                self.progress.totals(
                    gateway.spent, self._seconds_left(left), gateway.waiting_because
                )
                await asyncio.wait([task], timeout=TICK)
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def _seconds_left(self, allowed: float | None) -> float | None:
        if self._test_ends:
            return max(self._test_ends - time.monotonic(), 1)
        (since, before), done = self._pace, len(self.search.nodes)
        if done == before:
            return None
        to_do = (
            0 if self.store.note("search_ended_by") else (self.settings.generations or 0) + 1 - done
        )
        estimate = to_do * (time.monotonic() - since) / (done - before) + self.reserve.seconds
        return min(estimate, allowed or estimate) or None
