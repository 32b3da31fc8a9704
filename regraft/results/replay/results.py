"""Check a run's scores, and the choices that followed from them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from regraft.archive.directory import RunDirectory
from regraft.engine.challenger import Dossier
from regraft.engine.rescorer import rescorings
from regraft.errors import TooManyUnscored
from regraft.evaluation.evaluator import Evaluation
from regraft.execution.concurrency import gather_or_cancel
from regraft.execution.seeds import rng_for
from regraft.files.tree import Tree
from regraft.gateway.gateway import NotRecorded
from regraft.records import SPLITS, Generation, Result, Split
from regraft.records.review import REVIEW, UNREAD, Objection
from regraft.records.verdict import GAINS, HoldoutTest, next_comparison
from regraft.results.replay.mismatch import Mismatch, same
from regraft.review.probes import CHECK, STATE
from regraft.review.reviewer import objections_in, review_in
from regraft.runtime.parts import Runtime, stored_sampling
from regraft.sandbox.session import TIMED_OUT
from regraft.search.lookup import current_test
from regraft.search.selection import policy_for
from regraft.search.state import SearchState
from regraft.search.training_rows import TrainingRows
from regraft.stats.scores import in_set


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
        self, run: RunDirectory, runtime: Runtime, tree_of: Callable[[int], Tree], rerun: bool
    ) -> None:
        self.store, self.spec, self.rows = run.store, run.spec, run.rows
        self.evaluator, self.progress = runtime.evaluator, runtime.progress
        self.tree_of, self.rerun = tree_of, rerun
        self.search = SearchState(run.spec, stored_sampling(run), run.store.note("reopenings", []))
        self.dossier, self.record = Dossier(run, self.search, tree_of), runtime.gateway.record
        self.unchallenged = run.store.note("unchallenged", [])
        self.policy = policy_for(run.spec.select, runtime.launcher, self.progress, tree_of)
        self.checked = Checked()
        # So many generations and verdicts came about under rules that are no longer defined.
        self.older = run.store.note("older_rules", {"generations": 0, "verdicts": 0})
        self.outdated_scorers = run.store.note("outdated_scorers", [])
        if self.older["generations"]:
            self.checked.remark(
                f"Up to generation {self.older['generations'] - 1}, this run followed older rules. "
                "The predictions, races and verdicts until then were taken as recorded"
                + (", and so were their scores." if self.outdated_scorers else ".")
            )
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
        if child.is_submitted:
            chosen_by = (
                "Pruning takes the winner"
                if child.is_pruned
                else "An outside editor chooses its own parents"
            )
            self.checked.remark(f"{chosen_by}: taken as recorded.")
        elif child.id >= max(1, self.rescored_until):
            rng = rng_for(self.spec.seed, child.id, "parent")
            chosen = await self.policy.choose(self.search.history(child.id), rng)
            due = self.search.new_child(child.id, chosen, may_have_a_turn=child.is_own_turn)
            same(f"Generation {child.id}", "the parent", child.parent, due.parent)
            same(f"Generation {child.id}", "the improver", child.improver, due.improver)
            same(f"Generation {child.id}", "its own turn", child.is_own_turn, due.is_own_turn)
        self.search.generations.append(child)

    async def _check_split(self, generation: int, split: Split) -> None:
        results, size = self.store.results(generation, split), self.spec.parallel_tasks
        tree = self.tree_of(generation) if self.rerun and results else {}
        async with self.evaluator.open(tree, self.rows[split], split, generation) as evaluation:
            for start in range(0, len(results), size):
                await gather_or_cancel(
                    self._check_result(evaluation, r) for r in results[start : start + size]
                )

    async def _check_result(self, evaluation: Evaluation, result: Result) -> None:
        row = evaluation.rows[result.position]
        where = f"Generation {evaluation.generation}, {evaluation.split} row {row.id}"
        if not result.can_be_graded or row.domain in self.outdated_scorers:
            return
        try:
            if not (grade := await evaluation.grade_again(result)):
                self.checked.taken_on_trust += 1
                return
            same(where, "the score", result.score, grade.score)
            is_current = evaluation.generation >= self.older["generations"]
            if is_current:
                same(where, "the metrics", result.metrics, grade.metrics)
            # Whether a task runs out of time depends on the machine.
            if self.rerun and is_current and not str(result.error).startswith(TIMED_OUT):
                same(where, "the prediction", result.prediction, await _rerun(evaluation, result))
        except NotRecorded:
            if not result.error:  # A task that was killed has calls with no reply.
                raise Mismatch(where, "it makes a call that is not in the record") from None
        self.checked.predictions += 1

    async def _check_status(self, child: Generation) -> None:
        where, results = f"Generation {child.id}", self.store.results(child.id, "val")
        if self.search.sampling.has_judged(child, results):
            if child.id >= self.older["generations"]:
                blank = replace(child, summary=None, estimate=None, objections=[])
                judged = await self.search.validate(
                    blank, partial(self._stored, child.id), self._stored_beside
                )
                same(where, "the record", asdict(child), asdict(self._challenged(judged, child)))
        elif child.val is not None or (results and child.status not in ("pending", "over_budget")):
            raise Mismatch(where, f"it is {child.status}, and yet it has scores")
        if child.training_gain is not None:
            training = TrainingRows(self.spec, len(self.rows["train"]), self._stored_training)
            gain = (
                await training.gain_of(child) if self.search.ties_with_its_parent(child) else None
            )
            same(where, "the gain on training rows", child.training_gain, gain)
        if child.status == "unchanged" and self.store.first_with_tree(child.tree_id) == child.id:
            raise Mismatch(where, "it is marked unchanged, but its tree is new")
        if child.status == "self_edit" and not self.search.is_only_a_self_edit(child):
            raise Mismatch(where, "it is marked as a self-edit alone, and is none")
        if child.status != "pending":
            self.search.finish(child, results)

    def _challenged(self, judged: Generation, stored: Generation) -> Generation:
        if not self.search.is_to_be_challenged(judged) or judged.id in self.unchallenged:
            return judged
        if review := stored.review:
            read = review_in(review.model, self.record.exchanges(stored.id, "review"))
            same(f"Generation {stored.id}", "the review", review.is_fair, read.is_fair)
        found = self.dossier.objections(self.dossier.on_validation(judged))
        found += objections_in(review) or self._on_trust(stored.objections)
        return judged.with_objections(found)

    def _on_trust(self, objections: Sequence[Objection]) -> list[Objection]:
        """Return those that came from running code again, or from a reviewer's being there."""
        found = [each for each in objections if each.challenge in (CHECK, STATE, REVIEW, UNREAD)]
        if any(each.challenge in (CHECK, STATE) for each in found):
            self.checked.remark("Objections that came from further runs were taken as recorded.")
        return found

    async def _check_headlines(self) -> None:
        tests = self.store.holdout_tests()
        for number, test in enumerate(tests):
            if (test.superseded and self.rescored_until) or number < self.older["verdicts"]:
                continue
            again = partial(self._stored, attempt_set=1) if test.confirmed else None
            same(
                "The winner",
                "the generation",
                test.best,
                await self.search.winner(again, test.searched, number),
            )
            await self._check_verdict(test, number, next_comparison(tests[:number]))
        tested = {g.id for g in self.search.generations if self.store.results(g.id, "test")}
        if unreported := tested - {0, *(test.best for test in tests)}:
            raise Mismatch(f"Generation {min(unreported)}", "it has test scores, but never won")
        last = current_test(self.search.generations, tests)
        if self.store.note("state") == "finished" and not (last and await self._has_ended(last)):
            raise Mismatch("The headline", "it does not cover all the generations")

    async def _check_verdict(self, test: HoldoutTest, look: int, comparison: int) -> None:
        if not (recorded := test.verdict):
            return
        sides = await self._sides(test)
        headline = self.search.sampling.verdict(sides, test, comparison)
        if not recorded.basis:
            self.checked.remark("A verdict from before challenges: only its scores were checked.")
            scores = [(each.baseline, each.best, each.n) for each in (recorded, headline)]
            return same("The headline", "the result", *scores)
        found = []
        if test.best and headline.finding in GAINS:
            case = self.dossier.on_the_test(test.best, sides)
            found = self.dossier.objections_at_a_look(case, look)
        found += self._on_trust(recorded.objections)
        headline = replace(headline, basis=recorded.basis, objections=found)
        same("The headline", "the result", recorded.as_json(), headline.as_json())

    async def _has_ended(self, test: HoldoutTest) -> bool:
        """A test ends with a verdict, or with too many tasks that could not be scored."""
        try:
            sides = await self._sides(test)
            return bool(test.verdict) or not self.search.sampling.verdict(sides, test, 1)
        except TooManyUnscored:
            return True

    async def _sides(self, test: HoldoutTest) -> tuple[list[Result], list[Result]]:
        attempt_set = test.attempt_set
        made = in_set(self.store.results(0, "test"), attempt_set, self.spec.repeats)
        count = self.search.sampling.tested(made, test)
        stored = partial(self._stored, count=count, split="test", attempt_set=attempt_set)
        return await stored(0), await stored(test.best)

    async def _stored_beside(self, generation: int, count: int, attempt_set: int) -> list[Result]:
        return await self._stored(generation, count, attempt_set=attempt_set)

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
        count, repeats = count or len(self.rows[split]), self.spec.repeats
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
