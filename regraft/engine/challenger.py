"""Hold a child against generation 0: when it would take the lead, and again at the verdict."""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from regraft.archive.directory import RunDirectory
from regraft.domains.base import Provenance
from regraft.domains.loader import is_reviewed, suite_files_of
from regraft.editors.tool import CodingTool
from regraft.engine.measurer import Measurer
from regraft.engine.reader import Reader
from regraft.errors import OutOfBudget
from regraft.files.tree import Tree, text_at
from regraft.gateway.gateway import Gateway
from regraft.progress.figures import some_of
from regraft.progress.text import shortened
from regraft.records import Generation, Result, Split
from regraft.records.review import UNREAD, Basis, Objection, Review, Source
from regraft.records.verdict import GAINS, Verdict
from regraft.review import probes, reviewer
from regraft.review.case import Case, Party, objections_from
from regraft.runtime.parts import stored_domains
from regraft.search.lookup import ancestry
from regraft.search.state import SearchState
from regraft.stats.scores import in_set
from regraft.workspace.project import users_own_files

Sides = tuple[Sequence[Result], Sequence[Result]]


class Dossier:
    """All that the run's records alone tell. A replay works this out again."""

    def __init__(
        self, run: RunDirectory, search: SearchState, tree_of: Callable[[int], Tree]
    ) -> None:
        self.run, self.search, self.tree_of = run, search, tree_of
        self.specs = stored_domains(run.store)

    def on_validation(self, child: Generation) -> Case:
        """What a person has accepted in an ancestor is not held against its descendants again."""
        line = ancestry(self.search.generations, child.parent or 0)
        accepted = [g.id for g in line if g.acceptance and g.acceptance.generations <= child.id]
        numbers, store = [max(accepted, default=0), child.id], self.run.store
        old, new = (in_set(store.results(n, "val"), 0, self.run.spec.repeats) for n in numbers)
        slowdown = self._slowdown(child) / self._slowdown(self.search.generations[numbers[0]])
        return replace(self._case(numbers, (old, new), "val"), slowdown=slowdown)

    def _slowdown(self, generation: Generation) -> float:
        """Return how much slower the machine was for it than for generation 0."""
        summary = generation.summary
        if not (summary and summary.metric and summary.score and generation.val):
            return 1.0
        return math.pow(summary.score / generation.val, -self.search.objective.merit(1))

    def on_the_test(self, best: int, sides: Sides) -> Case:
        return self._case([0, best], sides, "test")

    def objections(self, case: Case) -> list[Objection]:
        forms = self.run.store.printed_forms("search")
        return objections_from(self.search.objective.challenges(forms), case)

    def objections_at_a_look(self, case: Case, look: int) -> list[Objection]:
        """The test has only generation 0 to compare with, and so shows an ancestor's change too."""
        ancestors = ancestry(self.search.generations, case.child.generation)[:-1]
        accepted = [g.acceptance for g in ancestors if g.acceptance and g.acceptance.looks <= look]
        overruled = {name for each in accepted for name in each.challenges}
        return [each for each in self.objections(case) if each.challenge not in overruled]

    def _case(self, numbers: list[int], sides: Sides, split: Split) -> Case:
        old, new = (
            Party(number, results, partial(self.tree_of, number))
            for number, results in zip(numbers, sides, strict=True)
        )
        judged = [spec.name for spec in self.specs if spec.scorer == "judge"]
        return Case(old, new, self.run.rows[split], self.run.rows["train"], judged)


class Challenger:
    def __init__(
        self,
        run: RunDirectory,
        search: SearchState,
        measurer: Measurer,
        gateway: Gateway,
        tool: CodingTool | None,
    ) -> None:
        """The `tool` reviews, unless the user has named a reviewer, or none."""
        self.run, self.search, self.measurer, self.gateway = run, search, measurer, gateway
        self.dossier = Dossier(run, search, measurer.tree_of)
        is_wanted = not run.spec.review_model and any(map(is_reviewed, self.dossier.specs))
        secret = suite_files_of(self.dossier.specs)
        self._reader = Reader(gateway, tool if is_wanted else None, secret)
        self._domains = list(measurer.evaluator.domains.values())

    async def challenge(self, child: Generation) -> Generation:
        """The cheapest challenges come first, and the others only if those have found nothing."""
        self.measurer.progress.stage(child.id, "challenge")
        case, review = self.dossier.on_validation(child), None
        found = self.dossier.objections(case) or await self._probe(case)
        if not found:
            review, found = await self._review(case, "review")
        return replace(child, review=review).with_objections(found)

    async def with_its_basis(self, verdict: Verdict, best: int, sides: Sides, look: int) -> Verdict:
        """Only a gain is challenged."""
        winner, found = self.search.generations[best], []
        if best and verdict.finding in GAINS:
            case = self.dossier.on_the_test(best, sides)
            found = self.dossier.objections_at_a_look(case, look)
            pairs = self.search.sampling.checks_for(verdict.n)
            found += await self._repeat_the_check(case, pairs, probes.CHECKS_TO_WIN)
        source = self._provenance(self.dossier.on_validation(winner)).source
        verdict = replace(verdict, basis=Basis(source, _read_by(winner.review)), objections=found)
        return await self.with_a_reader(verdict, best, look)

    async def with_a_reader(self, verdict: Verdict, best: int, look: int) -> Verdict:
        """Have the winner of a gain reviewed, if nobody has read it and nothing else objects."""
        winner, basis = self.search.generations[best], verdict.basis
        is_open = all(each.challenge == UNREAD for each in verdict.objections)
        if not (best and basis and is_open) or basis.reader or verdict.finding not in GAINS:
            return verdict
        case, review, found = self.dossier.on_validation(winner), winner.review, list[Objection]()
        if not winner.acceptance:
            self.gateway.record.set_aside(best, step := f"review/{look}")
            with contextlib.suppress(OutOfBudget):
                review, found = await self._review(case, step)
        if basis.source is Source.CHANGED_FILE and not (found or _read_by(review)):
            found = [_unread(self._provenance(case), review)]
        return replace(verdict, basis=Basis(basis.source, _read_by(review)), objections=found)

    def needs_a_reader(self, child: Generation) -> bool:
        source = self._provenance(self.dossier.on_validation(child)).source
        return source is Source.CHANGED_FILE and not (_read_by(child.review) or child.acceptance)

    def _provenance(self, case: Case) -> Provenance:
        """Of several domains, the one that is easiest to sway speaks for all."""
        found = [domain.provenance(case, self.run.spec.project) for domain in self._domains]
        return max(found, key=lambda each: list(Source).index(each.source))

    async def _probe(self, case: Case) -> list[Objection]:
        found = await self._repeat_the_check(case, 0, probes.CHECKS_TO_LEAD)
        if not found and self.search.sampling.is_a_time:
            found = await probes.state_between_repeats(case, self.measurer.watch_calls)
        return found

    async def _repeat_the_check(self, case: Case, least: int, wanted: int) -> list[Objection]:
        if not (command := self.run.spec.project.check):
            return []
        runs = probes.check_runs(least, wanted, self.run.store.note("check_seconds", 0.0))
        return await probes.unsteady_check(case, command, runs, self.measurer.passes_the_check)

    async def _review(self, case: Case, step: str) -> tuple[Review | None, list[Objection]]:
        if not (name := self._reader.name):
            return None, []
        for start in self._approved_before(case):
            old, new = self.measurer.tree_of(start), case.child.tree
            diff = reviewer.diff_of(users_own_files(old), users_own_files(new))
            if len(diff) <= reviewer.LONGEST_DIFF:
                break
        else:
            return None, [reviewer.too_long_to_review(diff)]
        code = self._provenance(case).code
        messages = reviewer.messages_for(case, self._job(case, start), diff, code)
        said = await self._reader.ask(case.child.generation, step, "review", messages, new)
        review, took = reviewer.review_in(name, said), sum(each.reply.seconds for each in said)
        self.run.store.set_notes(review_seconds=max(took, self.run.store.note("review_seconds", 0)))
        return review, reviewer.objections_in(review)

    def _approved_before(self, case: Case) -> Iterable[int]:
        """A long lineage's whole diff may not fit. Then what was found fair is left out."""
        yield case.reference.generation
        for each in ancestry(self.search.generations, case.child.generation)[:-1]:
            if each.id > case.reference.generation and each.review and each.review.is_fair:
                yield each.id

    def _job(self, case: Case, start: int) -> str:
        """Only the user wrote any of this."""
        project, first = self.run.spec.project, self.measurer.tree_of(0)
        lines = [
            *self.search.objective.aim(None)[:1],
            *(f"Goal: {spec.goal}" for spec in self.dossier.specs if spec.goal),
            *(domain.how_it_is_scored() for domain in self._domains),
        ]
        named = {
            "It is measured by": _in_code(project.eval),
            "It must keep": ", ".join(project.require),
            "The final measurement runs": _in_code(project.test_eval),
            "It passes": _in_code(filter(None, [project.check])),
            "Editable": ", ".join(project.editable),
            "Hidden from the editor, and from you": ", ".join(project.hidden),
            "The owner's directions": text_at(first, "program.md"),
        }
        lines += [f"{title}: {shortened(text, 2000)}" for title, text in named.items() if text]
        lines.append("The folder .regraft holds the editor's own tools. The job must not use it.")
        if self.search.generations[case.child.generation].is_pruned:
            lines.append(
                "A program took out the parts of this edit that did not move the number. "
                "It is unfair too if the rest is now wrong, as when a caller no longer fits."
            )
        if start != case.reference.generation:
            lines.append(
                "The diff starts from a version that was reviewed, and the numbers do not."
            )
        return "\n".join(lines)


def _in_code(lines: Iterable[str]) -> str:
    return ", then ".join(f"`{line}`" for line in lines)


def _read_by(review: Review | None) -> str | None:
    return review.model if review and review.is_fair is not None else None


def _unread(provenance: Provenance, review: Review | None) -> Objection:
    sentence = (
        f"The number may come from {some_of(provenance.changed)}, which the child changed, and no "
        "reviewer or person has read the diff."
    )
    return Objection(UNREAD, f"{sentence} {review.model}: {review.reason}" if review else sentence)
