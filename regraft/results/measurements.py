"""The part of a pull request that says what was measured, where, and what that rests on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from regraft.archive.directory import RunDirectory
from regraft.gateway.transcript import fenced
from regraft.objectives.base import about_the_bounds
from regraft.progress.figures import counted, figure, per_task
from regraft.progress.markdown import as_code, as_text
from regraft.records import Generation
from regraft.records.metric import MEMORY, SECONDS, Form
from regraft.records.review import Basis, Source
from regraft.records.verdict import Verdict
from regraft.results.explanation import (
    about_the_accepted,
    about_the_review,
    edited_outside,
    repeated_looks,
)
from regraft.results.status import RunStatus
from regraft.review.probes import CHECK
from regraft.search.lookup import ancestry
from regraft.stats.intervals import Difference

MOST_CHANGES = 20


@dataclass
class Measurements:
    """The search's own numbers flatter its winner, so only a verdict's are given."""

    run: RunDirectory
    status: RunStatus
    generation: Generation

    @property
    def _verdict(self) -> Verdict | None:
        return self.status.verdict if self.status.best == self.generation.id else None

    def result(self) -> Iterator[str]:
        status, number, objective = self.status, self.generation.id, self.status.objective
        if not (verdict := self._verdict):
            yield "This code was not put to the final test, so no gain is demonstrated."
            remarks = self.generation.standing_objections
        elif verdict.measured and number and self.run.spec.objective != "record":
            yield self._in_percent(verdict)
            remarks = self._reservations(verdict)
        else:
            compared = " ".join(objective.comparison(verdict, number).split())
            yield f"{objective.title(in_full=True)}: {compared}"
            remarks = replace(status, pruning=None).beside_the_headline()
        if remarks:  # They quote rows' ids and providers' errors, which must stay text.
            yield fenced("\n".join(remarks))
        first, last = status.generations[0].summary, self.generation.summary
        if number and first and last and not first.metric:
            yield f"For each task, before: {per_task(first)}. After: {per_task(last)}."

    def worth_of_each_change(self) -> Iterator[str]:
        pruning = self.status.pruning
        if not pruning or (pruning.generation or pruning.winner) != self.generation.id:
            return
        weighed = [each for each in pruning.remaining if each.fate != "untried"][:MOST_CHANGES]
        if weighed and pruning.remaining[1:]:
            yield "On the inputs that guided the work, taking out one change alone loses:"
            yield "\n".join(f"- {as_code(each.name)}: {each.in_words()}" for each in weighed)

    def conditions(self) -> str:
        verdict, checks = self._verdict, "none were run"
        if command := self.run.spec.project.check:
            objections = [*self.generation.objections, *(verdict.objections if verdict else [])]
            is_sound = self.generation.summary and all(o.challenge != CHECK for o in objections)
            checks = f"{as_code(command)} {'passes' if is_sound else 'is not shown to pass'}"
        facts = {
            "Machine": verdict and as_text(self.run.store.note("machine", "not recorded")),
            "Checks": checks,
            "Verdict": verdict and verdict.in_words,
            "Basis": verdict and verdict.basis and _explained(verdict.basis),
        }
        return "\n".join(f"- {name}: {fact}." for name, fact in facts.items() if fact)

    def _in_percent(self, verdict: Verdict) -> str:
        assert verdict.measured
        name, share = verdict.measured.metric.name, verdict.measured.relative
        change = Difference(*(share or (verdict.delta, *verdict.ci95)))
        sign = -1 if change.delta < 0 else 1
        amounts = abs(change.delta), *sorted([sign * change.low, sign * change.high])
        size, low, high = (f"{each:.1%}" if share else figure(each, 4) for each in amounts)
        spread = (
            f"95% interval {low} to {high}" if verdict.measured.varied else "the same each time"
        )
        unit = {SECONDS: "s", MEMORY: "MB"}.get(name) or form_of(self.run).unit
        before, after = (f"{figure(x, 4)} {unit}".strip() for x in (verdict.baseline, verdict.best))
        new = "held-out inputs" if verdict.measured.held_out else "new seeds"
        doubt = "" if verdict.is_gain else f" But the verdict is: {verdict.in_words}."
        return (
            f"{as_code(name)} {'falls' if sign < 0 else 'rises'} by **{size}** ({spread}), from "
            f"{as_text(before)} to {as_text(after)}.{doubt} These come from "
            f"{counted(verdict.n, 'pair')} of runs on {new}, made once the code was final."
        )

    def _reservations(self, verdict: Verdict) -> list[str]:
        assert verdict.details
        status, number = self.status, self.generation.id
        return [
            *(f"Objection: {each.sentence}" for each in verdict.objections),
            *about_the_review(self.generation),
            *about_the_bounds(verdict.details, number),
            *(f"Pair {pair.id} is left out: {pair.reason}" for pair in verdict.details.left_out),
            *filter(None, [repeated_looks(verdict, status.tests_made)]),
            *about_the_accepted(ancestry(status.generations, number)),
            *(status.commands.caveats if status.commands else []),
            *filter(None, [edited_outside(status.generations)]),
        ]


def _explained(basis: Basis) -> str:
    could = "changed" if basis.source is Source.CHANGED_FILE else "could not change"
    return f"{as_text(basis.in_words())}. The author {could} what does the measuring"


def form_of(run: RunDirectory) -> Form:
    """Return how the verdict's commands print the metric."""
    forms = run.store.printed_forms("test") or run.store.printed_forms("search")
    return forms.get(run.spec.project.metric or "", Form(""))
