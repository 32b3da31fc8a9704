"""Check a run's scores, and the choices that followed from them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from regraft.archive.directory import RunDirectory
from regraft.errors import TooManyUnscored
from regraft.evaluation.evaluator import Evaluation, Evaluator, step_name
from regraft.evaluation.scorers import keeps_old_rules, scorer_for
from regraft.evaluation.scores import in_set
from regraft.evaluation.stats import TANGO
from regraft.execution.concurrency import gather_or_cancel
from regraft.execution.seeds import rng_for
from regraft.files.tree import Tree
from regraft.gateway.gateway import NotRecorded
from regraft.loop.rescoring import rescorings
from regraft.records import SPLITS, Generation, Result, Split
from regraft.records.verdict import HoldoutTest
from regraft.results.replay.mismatch import Mismatch, same
from regraft.sandbox.session import TIMED_OUT
from regraft.search import format_1
from regraft.search.lookup import current_test
from regraft.search.metric import search_for
from regraft.search.selection import policy_for
from regraft.search.training import TrainingRows
from regraft.search.verdict import next_comparison, verdict_of


@dataclass
class Checked:
    """How much a replay has checked, and what it has to say besides."""

    generations: int = 0
    predictions: int = 0
    taken_on_trust: int = 0
    remarks: list[str] = field(default_factory=list)

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


class ResultCheck:
    def __init__(
        self, run: RunDirectory, evaluator: Evaluator, tree_of: Callable[[int], Tree], rerun: bool
    ) -> None:
        self.store, self.settings, self.rows = run.store, run.settings, run.rows
        self.evaluator, self.progress = evaluator, evaluator.progress
        self.tree_of, self.rerun = tree_of, rerun
        self.search = search_for(run.settings, run.rows, began_in_format_1=run.began_in_format_1)
        self.policy = policy_for(run.settings.select, evaluator.launcher, self.progress, tree_of)
        self.began_in_format_1, self.checked = run.began_in_format_1, Checked()
        self.rescored_until = 0  # The generations before this one were made under other scores.
        for rescoring in rescorings(run.store):
            self.rescored_until = rescoring.generations
            self.checked.remark(
                f"{rescoring.line()} The parents and verdicts before then were taken as recorded."
            )

    async def check(self) -> None:
        for generation in self.store.generations():
            self.progress.stage(generation.id, "replay")
            await self._check_parent(generation)
            for split in SPLITS:
                await self._check_split(generation.id, split)
            await self._check_status(generation)
            self.progress.leave(generation.id)
            self.checked.generations += 1
        await self._check_headlines()

    async def _check_parent(self, child: Generation) -> None:
        if child.edited_outside:
            self.checked.remark("An outside editor chooses its own parents: taken as recorded.")
        elif child.id >= max(1, self.rescored_until):
            rng = rng_for(self.settings.seed, child.id, "parent")
            chosen = await self.policy.choose(self.search.history(child.id), rng)
            same(f"Generation {child.id}", "the parent", child.parent, chosen)
        self.search.generations.append(child)

    async def _check_split(self, generation: int, split: Split) -> None:
        results, size = self.store.results(generation, split), self.settings.parallel_tasks
        tree = self.tree_of(generation) if self.rerun and results else {}
        async with self.evaluator.open(tree, self.rows[split], split, generation) as evaluation:
            for start in range(0, len(results), size):
                await gather_or_cancel(
                    self._check_result(evaluation, r) for r in results[start : start + size]
                )

    async def _check_result(self, evaluation: Evaluation, result: Result) -> None:
        row = evaluation.rows[result.position]
        where = f"Generation {evaluation.generation}, {evaluation.split} row {row.id}"
        if not result.can_be_graded:
            return
        step = step_name(evaluation.split, result.position, result.repeat)
        spec = self.evaluator.domains[row.domain].spec
        by_old_judge = self.began_in_format_1 and spec.scorer == "judge"
        if by_old_judge:
            replies = self.evaluator.gateway.record.exchanges(
                evaluation.generation, f"judge/{step}"
            )
            by_old_judge = format_1.judged_otherwise(result, len(replies))
        with self._corrected(format_1.JUDGE, by_old_judge):
            try:
                if not (grade := await evaluation.grade_again(result)):
                    self.checked.taken_on_trust += 1
                    return
                same(where, "the score", result.score, grade.score)
                if not spec.marks_as_in_format_1:
                    same(where, "the metrics", result.metrics, grade.metrics)
                elif keeps_old_rules(spec) and not result.error:
                    today = scorer_for(spec.model_copy(update={"marks_as_in_format_1": False}))
                    now = await today(spec, row, result.prediction, evaluation.scoring(step))
                    if now.score != result.score:
                        self.checked.remark(
                            format_1.CORRECTED + format_1.SCORER.format(spec.scorer)
                        )
                # Whether a task runs out of time depends on the machine.
                if self.rerun and not str(result.error).startswith(TIMED_OUT):
                    same(
                        where, "the prediction", result.prediction, await _rerun(evaluation, result)
                    )
            except NotRecorded:
                if not result.error:  # A task that was killed has calls with no reply.
                    raise Mismatch(where, "it makes a call that is not in the record") from None
        self.checked.predictions += 1

    async def _check_status(self, child: Generation) -> None:
        where, results = f"Generation {child.id}", self.store.results(child.id, "val")
        if self.search.has_judged(child, results):
            blank = replace(child, summary=None, estimate=None)
            with self._corrected(format_1.COSTS, self._had_mixed_units()):
                judged = await self.search.validate(blank, partial(self._stored, child.id))
                same(where, "the record", asdict(child), asdict(judged))
        elif child.val is not None or (results and child.status not in ("pending", "over_budget")):
            raise Mismatch(where, f"it is {child.status}, and yet it has scores")
        if child.training_gain is not None:
            training = TrainingRows(self.settings, len(self.rows["train"]), self._stored_training)
            gain = (
                await training.gain_of(child) if self.search.ties_with_its_parent(child) else None
            )
            same(where, "the gain on training rows", child.training_gain, gain)
        if child.status == "unchanged" and self.store.first_with_tree(child.tree_id) == child.id:
            raise Mismatch(where, "it is marked unchanged, but its tree is new")
        if child.status != "pending":
            self.search.finish(child, results)

    async def _check_headlines(self) -> None:
        tests = self.store.holdout_tests()
        for number, test in enumerate(tests):
            if test.superseded and self.rescored_until:
                continue
            again = partial(self._stored, attempt_set=1) if test.confirmed else None
            with self._corrected(format_1.COSTS, self._had_mixed_units()):
                winner = await self.search.winner(again, test.searched)
                same("The winner", "the generation", test.best, winner)
            await self._check_verdict(test, next_comparison(tests[:number]))
        tested = {g.id for g in self.search.generations if self.store.results(g.id, "test")}
        if unreported := tested - {0, *(test.best for test in tests)}:
            raise Mismatch(f"Generation {min(unreported)}", "it has test scores, but never won")
        last = current_test(self.search.generations, tests)
        if self.store.note("state") == "finished" and not (last and await self._has_ended(last)):
            raise Mismatch("The headline", "it does not cover all the generations")

    async def _check_verdict(self, test: HoldoutTest, comparison: int) -> None:
        if not (recorded := test.verdict):
            return
        pair = await self._sides(test)
        if recorded.details or not self.began_in_format_1:
            headline = self.search.verdict(self.rows, *pair, comparison)
        else:
            self.checked.remark(format_1.CORRECTED + format_1.LOOKS)
            headline = verdict_of(self.rows, *pair)
            if headline.details and headline.details.method != TANGO:
                self.checked.remark(format_1.CORRECTED + format_1.GRADED)
                recorded, headline = map(format_1.without_interval, (recorded, headline))
            headline = replace(headline, details=None)
        same("The headline", "the result", recorded.as_json(), headline.as_json())

    async def _has_ended(self, test: HoldoutTest) -> bool:
        """A test ends with a verdict, or with too many tasks that could not be scored."""
        try:
            baseline, best = await self._sides(test)
            return bool(test.verdict) or not self.search.verdict(self.rows, baseline, best, 1)
        except TooManyUnscored:
            return True

    async def _sides(self, test: HoldoutTest) -> tuple[list[Result], list[Result]]:
        attempt_set = test.attempt_set or 0
        made = in_set(self.store.results(0, "test"), attempt_set, self.settings.repeats)
        count = self.search.tested(made, self.rows)
        stored = partial(self._stored, count=count, split="test", attempt_set=attempt_set)
        return await stored(0), await stored(test.best)

    def _had_mixed_units(self) -> bool:
        return self.began_in_format_1 and format_1.mixed_units(list(self.search.nodes.values()))

    @contextmanager
    def _corrected(self, correction: str, applies: bool) -> Iterator[None]:
        """A difference that a corrected rule explains is reported, and is no inconsistency."""
        try:
            yield
        except Mismatch:
            if not applies:
                raise
            self.checked.remark(format_1.CORRECTED + correction)

    async def _stored_training(self, generation: int, positions: Sequence[int]) -> list[Result]:
        results = {result.position: result for result in self.store.results(generation, "train")}
        if not results.keys() >= set(positions):
            raise Mismatch(f"Generation {generation}", "it lacks some of its train results")
        return [results[position] for position in positions]

    async def _stored(
        self,
        generation: int,
        count: int | None = None,
        *,
        split: Split = "val",
        attempt_set: int = 0,
    ) -> list[Result]:
        """Stand in for `Evaluation.measure`."""
        count, repeats = count or len(self.rows[split]), self.settings.repeats
        results = in_set(self.store.results(generation, split), attempt_set, repeats)
        wanted = [result for result in results if result.position < count]
        if len(wanted) != count * repeats:
            raise Mismatch(f"Generation {generation}", f"it lacks some of its {split} results")
        return wanted


async def _rerun(evaluation: Evaluation, result: Result) -> str:
    """An agent that gave up on a slow call does so again only if the reply is as slow as it was."""
    place = result.position, result.repeat
    with suppress(NotRecorded):
        if (await evaluation.attempt(*place, "free")).result.prediction == result.prediction:
            return result.prediction
    return (await evaluation.attempt(*place, "real")).result.prediction
