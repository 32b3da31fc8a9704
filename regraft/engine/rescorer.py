"""Give a run a mended scorer or another judge, and score its stored answers again.

The generations then go back to `pending`, and the ordinary loop races them on their new scores.
The parents that were chosen under the old scores stay as they are.
"""

import contextlib
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.archive.store import Store
from regraft.domains.base import DomainSpec
from regraft.domains.loader import build_domain, has_a_scorer
from regraft.domains.scorers.selection import with_scorer
from regraft.engine.lifecycle import Lifecycle
from regraft.errors import InputError
from regraft.evaluation.evaluator import Evaluator
from regraft.execution.concurrency import gather_or_cancel
from regraft.progress import Progress
from regraft.records import SPLITS, Generation, Json, Result, Split
from regraft.runtime.models import model_names, save_models
from regraft.runtime.parts import runtime_of_run, stored_domains
from regraft.sandbox.base import Sandbox
from regraft.settings.spec import RunSpec
from regraft.stats.breakdown import BREAKS
from regraft.stats.faults import too_many_unscored

SCORING = ("scorer", "judge_model")  # the settings that say how answers are scored


class Rescoring(NamedTuple):
    """The record of one change."""

    change: str  # in words
    scoring: Json  # the settings in SCORING, as they became
    domains_before: list[Json]
    generations: int  # how many there were
    answers: int  # how many were scored again
    changed: int  # and how many of those got another score

    def line(self) -> str:
        return (
            f"After generation {self.generations - 1}, {self.change}. Of {self.answers:,} answers "
            f"that were scored again, {self.changed:,} changed."
        )


class _Regraded(NamedTuple):
    generation: int
    split: Split
    before: Result
    after: Result


def rescorings(store: Store) -> list[Rescoring]:
    return [Rescoring(*fields) for fields in store.note("rescorings", [])]


def latest_scoring(store: Store) -> Json:
    """The database has the last word, since a kill can come before run.yaml is written."""
    return made[-1].scoring if (made := rescorings(store)) else {}


class Rescorer:
    def __init__(
        self,
        run: RunDirectory,
        run_spec: RunSpec,
        old_judge: str | None,
        scorer: str | None,
        progress: Progress,
    ) -> None:
        self.run, self.store, self.spec, self.progress = run, run.store, run_spec, progress
        self.before = stored_domains(run.store)
        outdated = run.store.note("outdated_scorers", [])
        self.after = (
            self._given(scorer)
            if scorer
            else [
                self._with(spec, spec.scorer) if spec.name in outdated else spec
                for spec in self.before
            ]
        )
        self.changes: dict[str, str] = {}  # in words, by domain
        for old, new in zip(self.before, self.after, strict=True):
            if new.scorer != old.scorer:
                self.changes[new.name] = f"the scorer changed from {old.scorer} to {new.scorer}"
            elif new.name in outdated and run_spec.judge_model == old_judge:
                self.changes[new.name] = f"the scorer {new.scorer} was corrected"
            elif (new.scorer_source, new.scorer_files) != (old.scorer_source, old.scorer_files):
                self.changes[new.name] = f"the scorer {new.scorer} was edited"
            elif new.scorer == "judge" and run_spec.judge_model != old_judge:
                self.changes[new.name] = (
                    f"the judge changed from {old_judge} to {run_spec.judge_model}"
                )

    def score_again(self, sandbox: Sandbox) -> None:
        """The run keeps its old scores until all the new ones are known."""
        run_spec, run, progress = self.spec, self.run, self.progress
        runtime = runtime_of_run(
            run, run_spec, model_names(run_spec, self.after), sandbox, progress
        )
        runtime.domains.update({spec.name: build_domain(spec) for spec in self.after})
        progress.say("Scoring the stored answers again.")
        lifecycle, record = Lifecycle(run), runtime.gateway.record
        with lifecycle.trying_a_change():
            self.store.set_notes(views_current=False, unfinished_change=self._change)
            last_call = record.last_call()
            regraded = runtime.run(lambda: self._grade_all(runtime.evaluator))
            if problem := self._why_refused(regraded):
                record.set_aside_after(last_call)  # The judge may yet be put right.
                self.store.set_notes(unfinished_change=None)
                raise InputError(problem)
        with self.store.transaction():
            save_models(self.store, runtime.gateway.models)
            lifecycle.reopen_search()
            progress.say(self._save(regraded).line())

    def say_what_stays(self) -> None:
        """Point out a change that the user may think is in force."""
        if change := self.store.note("unfinished_change"):
            self.progress.say(
                f"Scoring again was interrupted after {change}, so the old scores stand. To "
                "finish it, resume with that --scorer or --judge-model."
            )
            self.store.set_notes(unfinished_change=None)
        elif ".py" in (scorer := self.spec.scorer or ""):
            with contextlib.suppress(InputError):  # The file may be gone, or on another machine.
                if self._given(scorer) != self.before:
                    self.progress.say(
                        "The scorer's file has changed, and the run keeps its own copy. To use "
                        f"the new one, resume with --scorer {shlex.quote(scorer)}"
                    )

    @property
    def _change(self) -> str:
        return ", and ".join(dict.fromkeys(self.changes.values()))

    def _given(self, scorer: str) -> list[DomainSpec]:
        """A file replaces the scorers of that name, or if there are none, every text domain's."""
        text = list(filter(has_a_scorer, self.before))
        file = Path(scorer.partition(":")[0]).name
        chosen = [spec for spec in text if spec.scorer.partition(":")[0] == file] or text
        return [self._with(spec, scorer) if spec in chosen else spec for spec in self.before]

    def _with(self, spec: DomainSpec, scorer: str) -> DomainSpec:
        rows = [row for s in SPLITS for row in self.run.rows[s] if row.domain == spec.name]
        return with_scorer(spec, scorer, Path(), rows)

    async def _grade_all(self, evaluator: Evaluator) -> list[_Regraded]:
        regraded = []
        for generation in self.store.generations():
            self.progress.stage(generation.id, "scoring again")
            for split in SPLITS:
                regraded += await self._grade_split(evaluator, generation.id, split)
            self.progress.leave(generation.id)
        return regraded

    async def _grade_split(
        self, evaluator: Evaluator, number: int, split: Split
    ) -> list[_Regraded]:
        rows = self.run.rows[split]
        async with evaluator.open({}, rows, split, number) as evaluation:

            async def grade(result: Result) -> _Regraded:
                async with evaluator.task_slots:
                    new = await evaluation.grade_again(result)
                assert new
                after = result._replace(**new._asdict())
                return _Regraded(number, split, result, after)

            return await gather_or_cancel(
                grade(result)
                for result in evaluation.done.values()
                if rows[result.position].domain in self.changes and not result.error
            )

    def _why_refused(self, regraded: list[_Regraded]) -> str | None:
        """One that leaves too many answers unscored is taken only if the old one left more."""
        unscored = [each for each in regraded if each.after.score is None]
        unscored_before = sum(each.before.score is None for each in regraded)
        is_no_better = len(unscored) >= unscored_before
        if unscored and is_no_better and too_many_unscored(len(unscored), len(regraded)):
            first = unscored[0]
            return (
                f"The scores stay as they were, since {len(unscored):,} of {len(regraded):,} "
                "answers could not be scored this way. The first is row "
                f"{self.run.rows[first.split][first.after.position].id}: {first.after.feedback}"
            )
        return None

    def _save(self, regraded: list[_Regraded]) -> Rescoring:
        store, generations = self.store, self.store.generations()
        for split in SPLITS:
            store.save_results(
                split, [(r.generation, r.after) for r in regraded if r.split == split]
            )
        for generation in generations:
            if generation.summary:
                store.save_generation(_pending_again(generation))
        for number, test in enumerate(store.holdout_tests()):
            store.save_holdout_test(number, test._replace(superseded=True))
        rescoring = Rescoring(
            change=self._change,
            scoring=self.spec.model_dump(include=set(SCORING)),
            domains_before=[spec.model_dump() for spec in self.before],
            generations=len(generations),
            answers=len(regraded),
            changed=sum(each.before.score != each.after.score for each in regraded),
        )
        store.set_notes(
            domains=[spec.model_dump() for spec in self.after],
            rescorings=[*rescorings(store), rescoring],
            outdated_scorers=[],
            unchallenged=[],
            unfinished_change=None,
        )
        return rescoring


def _pending_again(generation: Generation) -> Generation:
    is_about_scores = generation.status != "evaluated" or BREAKS in (generation.reason or "")
    reason = None if is_about_scores else generation.reason
    return replace(
        generation,
        status="pending",
        reason=reason,
        val=None,
        val_n=0,
        summary=None,
        estimate=None,
        training_gain=None,
        objections=[],
        review=None,
    )
