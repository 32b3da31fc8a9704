"""Name a search's winner, and take a look at the test split."""

import contextlib
from collections.abc import Callable

from regraft.archive.directory import RunDirectory
from regraft.archive.store import Store
from regraft.engine.challenger import Challenger
from regraft.engine.measurer import Measurer
from regraft.engine.reserve import Reserve
from regraft.engine.timekeeper import InTime
from regraft.errors import InputError, OutOfBudget, TooManyUnscored
from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.planning.command_options import LARGEST_SIZE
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
        sizes = self.search.sampling.sizes_of_a_test(self.search.generations[0])
        test = HoldoutTest(
            sorted(self.search.nodes), best, confirmed, None, attempt_set, sizes=sizes
        )
        self.store.save_holdout_test(len(tests), test)

    async def test_the_winner(self) -> str | None:
        """Store the verdict, or return why there can be none."""
        *earlier, test = self.store.holdout_tests()
        if test.verdict and not test.is_owed_pairs:
            verdict = await self.challenger.with_a_reader(test.verdict, test.best, len(earlier))
            self.store.save_holdout_test(len(earlier), test._replace(verdict=verdict))
            return None
        sides = await self.measurer.test(test, comparison := next_comparison(earlier))
        try:
            verdict = self.search.sampling.verdict(sides, test, comparison)
        except TooManyUnscored as error:
            self.store.save_holdout_test(len(earlier), test._replace(verdict=None))
            return str(error)
        self.store.set_notes(machine=describe_machine(self.search.spec))
        verdict = await self.challenger.with_its_basis(verdict, test.best, sides, len(earlier))
        self.store.save_holdout_test(len(earlier), test._replace(verdict=verdict))
        return None

    async def _run_again(self, finalist: int, count: int) -> list[Result]:
        self.reserve.may_win(finalist, self.store.results(finalist, "val"))
        return await self.measurer.measure(finalist, "val", count, attempt_set=1)


def allow_more_pairs(run: RunDirectory, pairs: int, say: Callable[[str], None]) -> None:
    """Apply `resume --test-size`. Raises InputError."""
    if not run.spec.project.metric:
        raise InputError("A run's test rows are fixed when it starts. Drop --test-size.")
    if not FEWEST_PAIRS <= pairs <= LARGEST_SIZE:
        raise InputError(f"--test-size counts pairs: give {FEWEST_PAIRS} to {LARGEST_SIZE}.")
    store, rows = run.store, run.rows["test"]
    with store.transaction():
        if test := current_test(store.generations(), tests := store.holdout_tests()):
            verdict = test.verdict
            sizes = test.sizes or [len(rows)]
            if not test.best or (verdict and not verdict.is_unclear):
                say("More pairs would not change this verdict, so none are added to it.")
            elif pairs > sizes[-1]:
                store.save_holdout_test(len(tests) - 1, test._replace(sizes=[*sizes, pairs]))
            elif verdict and not test.is_owed_pairs:
                say(f"--test-size is a total, and this verdict has {sizes[-1]} pairs. Give more.")
        more = [rows[0]._replace(id=str(number + 1)) for number in range(len(rows), pairs)]
        store.add_rows("test", more, len(rows))
    rows += more
