"""Name a search's winner, and take a look at the test split."""

import contextlib

from regraft.archive.store import Store
from regraft.engine.challenger import Challenger
from regraft.engine.measurer import Measurer
from regraft.engine.reserve import Reserve
from regraft.engine.timekeeper import InTime
from regraft.errors import OutOfBudget, TooManyUnscored
from regraft.records import Result
from regraft.records.verdict import HoldoutTest, next_comparison
from regraft.runtime.machine import describe_machine
from regraft.search.lookup import current_test
from regraft.search.state import SearchState
from regraft.stats.scores import latest_set


class Holdout:
    def __init__(
        self,
        store: Store,
        search: SearchState,
        reserve: Reserve,
        measurer: Measurer,
        challenger: Challenger,
    ) -> None:
        self.challenger = challenger
        self.store, self.search, self.reserve, self.measurer = store, search, reserve, measurer

    async def winner(self, in_time: InTime) -> tuple[int, bool]:
        """Return it, and whether there was budget to run the leaders again first."""
        if test := current_test(self.search.generations, self.store.holdout_tests()):
            return test.best, test.confirmed
        with contextlib.suppress(OutOfBudget):
            return await in_time(lambda: self.search.winner(self._run_again)), True
        return await self.search.winner(None), False

    async def name_the_winner(self, in_time: InTime) -> None:
        """Begin a new look, unless the last one has seen all of the search."""
        tests = self.store.holdout_tests()
        if current_test(self.search.generations, tests):
            return
        best, confirmed = await self.winner(in_time)
        if tests and tests[-1].superseded and tests[-1].best == best:
            # Only the scorer is new, and the answers that these two gave have been scored again.
            attempt_set = tests[-1].attempt_set
        else:
            stored = latest_set(self.store.results(0, "test"), self.search.spec.repeats)
            attempt_set = 1 + max([stored, *(test.attempt_set for test in tests)])
        test = HoldoutTest(sorted(self.search.nodes), best, confirmed, None, attempt_set)
        self.store.save_holdout_test(len(tests), test)

    async def test_the_winner(self) -> str | None:
        """Store the verdict, or return why there can be none."""
        *earlier, test = self.store.holdout_tests()
        if test.verdict:
            verdict = await self.challenger.with_a_reader(test.verdict, test.best, len(earlier))
            self.store.save_holdout_test(len(earlier), test._replace(verdict=verdict))
            return None
        sides = await self.measurer.test(test.best, test.attempt_set)
        rows = self.search.sampling.rows
        try:
            verdict = self.search.objective.verdict(rows, *sides, next_comparison(earlier))
        except TooManyUnscored as error:
            return str(error)
        self.store.set_notes(machine=describe_machine(self.search.spec))
        verdict = await self.challenger.with_its_basis(verdict, test.best, sides, len(earlier))
        self.store.save_holdout_test(len(earlier), test._replace(verdict=verdict))
        return None

    async def _run_again(self, finalist: int, count: int) -> list[Result]:
        self.reserve.may_win(finalist, self.store.results(finalist, "val"))
        return await self.measurer.measure(finalist, "val", count, attempt_set=1)
