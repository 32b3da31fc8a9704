"""A whole run: search until the generations or a budget are used up, then test the winner."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError, OutOfBudget
from regraft.evaluation import scores
from regraft.evaluation.exam import CUT, open_exam
from regraft.evaluation.lab import Lab
from regraft.gateway.request import Refusal
from regraft.gateway.step import Step
from regraft.loop import affordability
from regraft.loop.generation import Breeder
from regraft.loop.lineage import Lineage
from regraft.loop.reserve import Reserve
from regraft.records import Look, Result
from regraft.together import together

TRIAL_ROWS = 3
TICK = 0.25  # seconds


class Runner:
    def __init__(self, run: RunDirectory, lab: Lab, began: float) -> None:
        self.lab, self.store, self.settings = lab, run.store, run.settings
        self.lineage = Lineage(run.settings, lab.rows["val"])
        self.lineage.generations = self.store.generations()
        for generation in self.lineage.generations:
            if generation.status != "pending":
                self.lineage.finish(generation, self.store.results(generation.id, "val"))
        self._began = began - self.store.note("seconds", 0.0)
        self.reserve = Reserve(lab, self.lineage, self._began)
        self.breeder = Breeder(run, lab, self.lineage, self.reserve)
        self._test_ends: float | None = None  # by estimate
        self._pace = (time.monotonic(), len(self.lineage.nodes))  # when, and with how many done

    async def run(self) -> None:
        if 0 not in self.lineage.nodes:
            await self._in_time(self._try_things_out)
        if not self.store.note("search_ended_by"):
            try:
                await self._in_time(self._search)
                self.store.set_notes(search_ended_by="generations")
            except OutOfBudget as spent:
                if 0 not in self.lineage.nodes:
                    raise
                self.lab.progress.say(f"{spent} The search ends here.")
                for generation in self.lineage.generations:
                    if generation.status == "pending":
                        self.lab.progress.say(
                            f"Generation {generation.id} is unfinished. To go on with it, resume "
                            f"the run with a higher --{spent.cap.replace('_', '-')}."
                        )
                self.store.set_notes(search_ended_by=spent.cap)
        look = await self._name_the_winner()
        self._test_ends = time.monotonic() + self.reserve.seconds
        self.reserve.release()
        if not self.store.looks()[look].test:
            await self._in_time(lambda: self._test(look))

    def write_views(self, *, everything: bool) -> None:
        for generation in self.lineage.generations:
            if everything or generation.status == "pending" or generation.id in self.breeder.stale:
                self.breeder.views.write(generation)

    async def _try_things_out(self) -> None:
        """A wrong key, an unknown model or a broken agent should show now, not in an hour."""
        affordability.check_before_spending(self.lab)
        results = await self.breeder.measure(0, "train", TRIAL_ROWS)
        if all(result.error and not result.error.startswith(CUT) for result in results):
            raise InputError(
                f"Generation 0 crashed on all {len(results)} rows that it was tried on. Fix the "
                f"agent or its settings, and start again. The first error:\n{results[0].error}"
            )
        async with open_exam(self.lab, 0, self.breeder.tree_of(0), "train") as exam:
            if fault := await exam.why_invalid():
                raise InputError(f"Generation 0 is invalid, so every child would be: {fault}")
        affordability.check_after_trial(self.lab, results)
        models = self.lab.gateway.models
        unheard = models["meta"].name != models["task"].name or not any(r.calls for r in results)
        if unheard and not models["meta"].is_local and self.settings.generations:
            hello = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 16}
            with contextlib.suppress(Refusal):  # It is there, and it took the key.
                step = Step(self.lab.gateway, "meta", 0, "hello", 0)
                await step.complete({"model": models["meta"].name, **hello}, may_be_cut=True)

    async def _search(self) -> None:
        numbers = range((self.settings.generations or 0) + 1)
        queue = (number for number in numbers if number not in self.lineage.nodes)

        async def work() -> None:
            for number in queue:
                try:
                    await self.breeder.make_generation(number)
                except OutOfBudget as error:
                    return await self.breeder.abandon(number, error)

        await together(work() for _ in range(self.settings.parallel_children))
        if self.breeder.abandoned:
            raise next(iter(self.breeder.abandoned.values()))

    async def _name_the_winner(self) -> int:
        """Returns the number of the look at the test split, which is new if the search went on."""
        looks, searched = self.store.looks(), sorted(self.lineage.nodes)
        if looks and looks[-1].searched == searched:
            return len(looks) - 1
        best, confirmed = await self.lineage.winner(None), False

        async def run_again(finalist: int) -> list[Result]:
            self.reserve.may_win(finalist, self.store.results(finalist, "val"))
            return await self.breeder.measure(finalist, "val", again=True)

        async def confirm() -> None:
            nonlocal best, confirmed
            best = await self.lineage.winner(run_again)
            confirmed = True

        with contextlib.suppress(OutOfBudget):
            await self._in_time(confirm)
        self.store.save_look(len(looks), Look(searched, best, confirmed, None))
        return len(looks)

    async def _test(self, number: int) -> None:
        look = self.store.looks()[number]
        baseline, best = [await self.breeder.measure(n, "test") for n in (0, look.best)]
        test = scores.headline(self.lab.rows["test"], baseline, best)
        self.store.save_look(number, look._replace(test=test))

    async def _in_time(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do the work, and meanwhile keep the clock, the display and the time budget."""
        task = asyncio.ensure_future(work())
        try:
            while not task.done():
                self.store.set_notes(seconds=time.monotonic() - self._began)
                left = self.reserve.seconds_left()
                if left is not None and left <= self.reserve.seconds:
                    raise OutOfBudget("time_budget")
                gateway = self.lab.gateway
                self.lab.progress.totals(
                    gateway.spent, self._seconds_left(left), gateway.waiting_because
                )
                await asyncio.wait([task], timeout=TICK)
            task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def _seconds_left(self, allowed: float | None) -> float | None:
        if self._test_ends:
            return max(self._test_ends - time.monotonic(), 1)
        (since, before), done = self._pace, len(self.lineage.nodes)
        if done == before:
            return None
        to_do = (
            0 if self.store.note("search_ended_by") else (self.settings.generations or 0) + 1 - done
        )
        estimate = to_do * (time.monotonic() - since) / (done - before) + self.reserve.seconds
        return min(estimate, allowed or estimate) or None
